"""Regressions and lost evidence that a maintainer has declared intended."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import hypot, isfinite, log1p
from typing import Final, NamedTuple

from regress.judge.outcome import conclude
from regress.judge.row_settings import limits
from regress.model.key import Key, Patterns
from regress.model.notes import ACCEPTED, MEND_BASE, OUTPUT_CHANGED, PROBABLY_WORSE, Note
from regress.model.report import Report, Result
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings

#: Two machines do not agree on the size of a slowdown, and differ more on a large one. So an accepted regression may
#: read this share larger, and a threshold on top: at the defaults +10% covers up to +13%, and 2 times up to 2.2.
_LEEWAY: Final = 0.1

_ENLARGED: Final = Note("beyond_acceptance", "This is clearly larger than the change that was accepted.")


class Finding(NamedTuple):
    """A regression or a loss, as a report showed it."""

    key: Key
    kind: str  #: `regressed`, `output_changed`, or what was lost: a refusal's code, else the verdict.
    size: float  #: The logarithm of a ratio, without its sign. Zero where nothing was compared.
    margin: float  #: How much further its interval reaches.


class Grant(NamedTuple):
    """What the label of one pull request accepts."""

    asked: Sequence[Acceptance]
    findings: Sequence[Finding] | None  #: None accepts any finding that is asked for, at any size.


def apply_acceptances(results: Iterable[Result], head: Run, settings: Settings) -> list[Result]:
    """An accepted regression gets the verdict `accepted`. An accepted loss keeps its verdict, and is no longer lost."""
    levels = Patterns(head.accepted, (row.key for row in head.rows))

    def judge(result: Result) -> Result:
        level = None if result.lost else levels.find(result.key)  # It does not excuse lost evidence.
        return _accept(result, (*settings.accept, Acceptance(level)) if level else settings.accept)

    return [judge(each) if _is_open(each) else each for each in results]


def findings(report: Report) -> list[Finding]:
    """The report's regressions and losses, accepted or not."""
    found = (each for each in report.results if _is_open(each) or is_accepted(each))
    return [Finding(each.key, _kind(each), *_size(each)) for each in found]


def narrow(found: Iterable[Finding], asked: Sequence[Acceptance]) -> list[Finding]:
    return [finding for finding in found if _note(finding.key, asked)]


def is_accepted(result: Result) -> bool:
    return any(note.code == ACCEPTED for note in result.caveats)


def apply_grants(report: Report, grants: Sequence[Grant], settings: Settings) -> Report:
    """Accept what labels cover, in a report that is judged already."""
    if not grants:
        return report
    unlimited = [each for grant in grants if grant.findings is None for each in grant.asked]
    shown: dict[Key, list[Finding]] = defaultdict(list)
    for grant in grants:
        for finding in narrow(grant.findings or (), grant.asked):
            shown[finding.key].append(finding)
    asked = [each for grant in grants for each in grant.asked]

    def judge(result: Result) -> Result:
        # A worsening is covered by its size, however sure either job was of it. A loss covers only a loss of its kind.
        kinds = ("inconclusive", "regressed") if result.method and not _is_only_output(result) else (_kind(result),)
        earlier = [finding for finding in shown[result.key] if finding.kind in kinds]
        if not earlier or _note(result.key, unlimited):
            return _accept(result, unlimited)
        # Several pull requests that land together may each slow the same case, so their sizes add up.
        allowed = sum(each.size for each in earlier) * (1 + _LEEWAY) + limits(result.key, settings).log_threshold
        (size, margin), margins = _size(result), [each.margin for each in earlier]
        if result.verdict != "regressed":  # Its interval may be so wide that it would excuse any size.
            margin = min(margin, max(margins))
        if size <= allowed + hypot(margin, *margins):  # Independent errors add in squares.
            return _accept(result, asked)
        return replace(result, caveats=(*result.caveats, _ENLARGED))

    results = tuple(judge(each) if _is_open(each) else each for each in report.results)
    if results == report.results:
        return report
    outcome, gate = conclude(results, bool(report.problems), settings, may_lack_baseline=False)
    return replace(report, outcome=outcome, gate=gate, results=results)


def new_levels(report: Report, grants: Sequence[Grant]) -> tuple[str, ...]:
    """The cases whose baseline starts afresh at this run. The others keep their history.

    The job after a merge may lack the power that the pull request's had, so there an undecided worsening counts.
    """
    shown = {finding.key for grant in grants for finding in grant.findings or () if finding.size}
    unlimited = [each for grant in grants if grant.findings is None for each in grant.asked]

    def has_moved(result: Result) -> bool:
        worse = (result.change or 0) * (-1 if result.better == "higher" else 1) > 0
        if result.verdict == "inconclusive" and worse:
            return is_accepted(result) or result.key in shown or _note(result.key, unlimited) is not None
        return result.verdict == "accepted"

    return tuple(dict.fromkeys(each.key.full_id for each in report.results if has_moved(each)))


def unspent(report: Report, settings: Settings) -> tuple[str, ...]:
    """The `accept` patterns that excused nothing. A job after a merge may lack power, so a likely worsening counts."""
    worse = [each.key for each in report.results if {ACCEPTED, PROBABLY_WORSE} & {note.code for note in each.caveats}]
    entries = () if report.outcome == "no_baseline" or report.problems else settings.accept
    return tuple(pattern for pattern, _ in entries if not any(key.matches(pattern) for key in worse))


def _is_open(result: Result) -> bool:
    return result.verdict == "regressed" or result.lost or result.has_changed_output


def _is_only_output(result: Result) -> bool:
    """Whether its changed output is all that there is to accept."""
    is_worse = result.verdict in ("regressed", "accepted") or any(n.code == PROBABLY_WORSE for n in result.caveats)
    return result.has_changed_output and not is_worse


def _accept(result: Result, acceptances: Sequence[Acceptance]) -> Result:
    if not (note := _note(result.key, acceptances)):
        return result
    verdict = "accepted" if result.verdict == "regressed" else result.verdict
    caveats = (each for each in result.caveats if each.code != MEND_BASE)
    return replace(result, verdict=verdict, lost=False, caveats=(*caveats, note))


def _note(key: Key, acceptances: Sequence[Acceptance]) -> Note | None:
    for pattern, reason in acceptances:
        if key.matches(pattern):
            return Note(ACCEPTED, f"Declared intended: {reason}" if reason else f"Declared intended by '{pattern}'.")
    return None


def _kind(result: Result) -> str:
    if result.verdict in ("regressed", "accepted"):
        return "regressed"
    if _is_only_output(result):
        return OUTPUT_CHANGED
    return result.refusal.code if result.refusal else result.verdict


def _size(result: Result) -> tuple[float, float]:
    """A finding's size and margin."""
    if result.method is None or _is_only_output(result):
        return 0.0, 0.0
    if result.change is None or result.change <= -1:  # There is no ratio from or to zero, so take the difference.
        return log1p(abs((result.head or 0) - (result.base or 0))), 0.0
    sizes = [abs(log1p(each)) for each in (result.change, *(result.interval or ())) if each > -1 and isfinite(each)]
    return sizes[0], max(sizes) - sizes[0]
