"""Regressions and lost evidence that a maintainer has declared intended."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isfinite, log, log1p
from typing import Final, NamedTuple

from regress.judge.outcome import conclude
from regress.judge.row_settings import limits
from regress.model.key import Key, Patterns
from regress.model.notes import MEND_BASE, Note
from regress.model.report import Report, Result
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings

#: Two machines do not agree on the size of a slowdown, and differ more on a large one. So an accepted regression may
#: read this share larger, and a threshold on top: at the defaults +10% covers up to +13%, and 2 times up to 2.2.
_LEEWAY: Final = 0.1

_ACCEPTED: Final = "accepted"
_ENLARGED: Final = Note("beyond_acceptance", "This is clearly larger than the change that was accepted.")


class Finding(NamedTuple):
    """A regression or a loss, as a report showed it."""

    key: Key
    kind: str  #: `regressed`, or what was lost: a refusal's code, else the verdict.
    size: float  #: The far end of its interval, as the logarithm of a ratio. Zero where nothing was compared.


class Grant(NamedTuple):
    """What the label of one pull request accepts."""

    asked: Sequence[Acceptance]
    findings: Sequence[Finding] | None  #: None accepts any finding that is asked for, at any size.


def apply_acceptances(results: Iterable[Result], head: Run, settings: Settings) -> list[Result]:
    """An accepted regression gets the verdict `accepted`. An accepted loss keeps its verdict, and is no longer lost."""
    levels = Patterns(head.accepted, (row.key for row in head.rows))

    def judge(result: Result) -> Result:
        level = None if result.lost else levels.find(result.key)  # A new level says nothing of a loss.
        return _accept(result, (*settings.accept, Acceptance(level)) if level else settings.accept)

    return [judge(each) if _is_open(each) else each for each in results]


def findings(report: Report) -> list[Finding]:
    """The report's regressions and losses, accepted or not."""
    found = (each for each in report.results if _is_open(each) or is_accepted(each))
    return [Finding(each.key, _kind(each), max(_sizes(each))) for each in found]


def narrow(found: Iterable[Finding], asked: Sequence[Acceptance]) -> list[Finding]:
    return [finding for finding in found if _note(finding.key, asked)]


def is_accepted(result: Result) -> bool:
    return any(note.code == _ACCEPTED for note in result.caveats)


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
        kinds = ("inconclusive", "regressed") if result.method else (_kind(result),)
        sizes = [finding.size for finding in shown[result.key] if finding.kind in kinds]
        if not sizes or _note(result.key, unlimited):
            return _accept(result, unlimited)
        least = min(_sizes(result)) if result.verdict == "regressed" else _sizes(result)[0]
        # Several pull requests that land together may each slow the same case, so their sizes add up.
        if least <= sum(sizes) * (1 + _LEEWAY) + limits(result.key, settings).log_threshold:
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


def _is_open(result: Result) -> bool:
    return result.verdict == "regressed" or result.lost


def _accept(result: Result, acceptances: Sequence[Acceptance]) -> Result:
    if not (note := _note(result.key, acceptances)):
        return result
    verdict = "accepted" if result.verdict == "regressed" else result.verdict
    caveats = (each for each in result.caveats if each.code != MEND_BASE)
    return replace(result, verdict=verdict, lost=False, caveats=(*caveats, note))


def _note(key: Key, acceptances: Sequence[Acceptance]) -> Note | None:
    for pattern, reason in acceptances:
        if key.matches(pattern):
            return Note(_ACCEPTED, f"Declared intended: {reason}" if reason else f"Declared intended by '{pattern}'.")
    return None


def _kind(result: Result) -> str:
    if result.verdict in ("regressed", "accepted"):
        return "regressed"
    return result.refusal.code if result.refusal else result.verdict


def _sizes(result: Result) -> list[float]:
    """The change, then the ends of its interval. Each is the logarithm of a ratio, without its sign."""
    if result.method is None:
        return [0.0]
    if result.change is None or result.change <= -1:  # There is no ratio from or to zero, so take the difference.
        return [log1p(abs((result.head or 0) - (result.base or 0)))]
    return [abs(log(1 + each)) for each in (result.change, *(result.interval or ())) if each > -1 and isfinite(each)]
