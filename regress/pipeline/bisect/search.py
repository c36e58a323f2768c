"""Narrows a range of commits down to its culprits.

A range is halved, and its first half is measured. What the second half did is the rest of the whole change, and is
measured only where that is too close to call. Every half that may hold a culprit is searched, so there can be several.
A single commit is then measured against its parent afresh: the trials that led to it were chosen for looking bad, and
prove nothing. Where neither half gives a culprit, the range itself is reported, with the reason.

Rows are followed separately, and those that are in the same range share their trials.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Protocol

from regress.judge.bisection import Worsening, is_compared, may_hold_culprit, remainder, worsening_of
from regress.model.bisection import Culprit, Range
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.report import Report, Result
from regress.model.settings import Settings
from regress.pipeline.bisect.commits import Commits

GRADUAL: Final = Note("gradual", "The change is spread over several commits, and none passes the threshold alone.")
NOISY: Final = Note("undecided", "The trials were too noisy to decide. Give more --trials, or use a quieter machine.")
UNMEASURED: Final = Note("unmeasured", "The commits within could not be built or measured.")
STOPPED: Final = Note("stopped", "The job ended first. Bisect this range to go on.")
DIVERGED: Final = Note("diverged", "GOOD is on another branch, which got better after it left this one.")

Suspects = Mapping[Key, Worsening]


class Measurer(Protocol):
    @property
    def has_stopped(self) -> bool: ...

    def compare(self, base: str, head: str, keys: Collection[Key], *, explains: bool = False) -> Report | None:
        """None if the two cannot be measured, or the job has stopped."""


@dataclass
class Findings:
    culprits: list[Culprit] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)

    def add(self, other: Findings) -> None:
        self.culprits += other.culprits
        self.ranges += other.ranges

    def blames(self, key: Key) -> bool:
        return any(result.key == key for culprit in self.culprits for result in culprit.report.results)

    def ranges_of(self, key: Key) -> list[Range]:
        return [each for each in self.ranges if each.result.key == key]


class Search:
    def __init__(self, measurer: Measurer, commits: Commits, settings: Settings) -> None:
        self._measurer, self._commits, self._settings = measurer, commits, settings
        self._skipped: set[tuple[str, Key]] = set()  #: A commit at which a row cannot be measured.

    def narrow(self, line: Sequence[str], suspects: Suspects) -> Findings:
        """The `suspects` got worse from the first commit of `line` to the last."""
        if suspects and len(line) == 2:
            return self._confirm(line, suspects)
        found, waiting = Findings(), dict(suspects)
        for middle in _middles(len(line)):
            if not waiting or self._measurer.has_stopped:
                break
            asked = [key for key in waiting if (line[middle], key) not in self._skipped]
            first = self._measured(line[: middle + 1], asked)
            self._skipped.update((line[middle], key) for key in asked if key not in first)
            found.add(self._halves(line, middle, {key: waiting.pop(key) for key in first}, first))
        found.ranges += self._ranges(line, waiting, dict.fromkeys(waiting, UNMEASURED))
        return found

    def _halves(self, line: Sequence[str], middle: int, whole: Suspects, first: Suspects) -> Findings:
        found, rest = self.narrow(line[: middle + 1], self._suspected(first)), line[middle:]
        second = {key: remainder(whole[key], first[key]) for key in whole}
        # An inference clears the second half only where the first has accounted for the change.
        doubtful = [
            key
            for key, worsening in second.items()
            if (verdict := may_hold_culprit(key, worsening, self._settings)) is None
            or not (verdict or found.blames(key) or found.ranges_of(key))
        ]
        second |= self._measured(rest, doubtful)
        found.add(self.narrow(rest, self._suspected(second)))
        reasons = {}
        for key in (key for key in whole if not found.blames(key)):
            inner = found.ranges_of(key)
            if not inner:
                is_noisy = any(_verdict(part[key]) == "inconclusive" for part in (whole, first, second))
                reasons[key] = NOISY if is_noisy else GRADUAL
            elif len(inner) > 1 and all(each.reason == GRADUAL for each in inner):
                found.ranges = [each for each in found.ranges if each not in inner]
                reasons[key] = GRADUAL
        found.ranges += self._ranges(line, whole, reasons)
        return found

    def _confirm(self, line: Sequence[str], suspects: Suspects) -> Findings:
        parent, commit = line
        if parent not in self._commits.parents(commit):
            return Findings(ranges=self._ranges(line, suspects, dict.fromkeys(suspects, DIVERGED)))
        report = self._measurer.compare(parent, commit, suspects.keys(), explains=True)
        fresh, found = _worsenings(report, suspects), Findings()
        regressed = [key for key in fresh if _verdict(fresh[key]) == "regressed"]
        # A merge is to blame only if no commit of the branch is, as when the two sides of it clash.
        if regressed:
            for branch in self._commits.merged(parent, commit):
                found.culprits += self.narrow(branch, self._suspected(self._measured(branch, regressed))).culprits
        if report and (own := tuple(r for r in report.results if r.key in regressed and not found.blames(r.key))):
            found.culprits.append(Culprit(commit, parent, self._commits.subject(commit), replace(report, results=own)))
        for key, earlier in suspects.items():
            if key not in fresh:
                found.ranges.append(self._range(line, key, earlier, UNMEASURED))
            elif _verdict(fresh[key]) == "inconclusive":
                found.ranges.append(self._range(line, key, fresh[key], NOISY))
        return found

    def _ranges(self, line: Sequence[str], whole: Suspects, reasons: Mapping[Key, Note]) -> list[Range]:
        """A change that was only inferred is measured before it is reported."""
        known = {key: whole[key] for key in reasons}
        known |= self._measured(line, [key for key in known if known[key].result is None])
        return [self._range(line, key, each, reasons[key]) for key, each in self._suspected(known).items()]

    def _range(self, line: Sequence[str], key: Key, worsening: Worsening, reason: Note) -> Range:
        result = worsening.result or Result(key, "inconclusive")
        return Range(line[0], line[-1], len(line) - 1, result, STOPPED if self._measurer.has_stopped else reason)

    def _measured(self, line: Sequence[str], keys: Collection[Key]) -> dict[Key, Worsening]:
        return _worsenings(self._measurer.compare(line[0], line[-1], keys), keys) if keys else {}

    def _suspected(self, parts: Suspects) -> Suspects:
        return {key: each for key, each in parts.items() if may_hold_culprit(key, each, self._settings) is not False}


def _worsenings(report: Report | None, keys: Collection[Key]) -> dict[Key, Worsening]:
    results = report.results if report else ()
    return {result.key: worsening_of(result) for result in results if result.key in keys and is_compared(result)}


def _verdict(worsening: Worsening) -> str | None:
    return worsening.result.verdict if worsening.result else None


def _middles(length: int) -> Iterator[int]:
    """Every inner place of a line: the middle, then the quarters, and so on. Broken commits tend to be neighbours."""
    spans = deque([(0, length - 1)])
    while spans:
        low, high = spans.popleft()
        if high - low > 1:
            yield (middle := (low + high) // 2)
            spans += [(low, middle), (middle, high)]
