"""The outcome of one row's test, and the one rule that makes a verdict of it."""

from __future__ import annotations

from collections.abc import Sequence
from math import expm1, log, log1p
from typing import Final, NamedTuple

from regress.judge.row_settings import RowSettings
from regress.model.notes import Note
from regress.model.report import Method, Verdict
from regress.model.run import Evidence
from regress.stats.estimates import Estimate, holm
from regress.stats.scale import LOG, Scale

#: Keeps a change of exactly the threshold on one side of it, whatever the unit.
_ROUNDING: Final = 1e-12
#: A change by this factor is too large for the luck of a few processes, or of one job.
GROSS: Final = log(1.5)
_POWER_80: Final = 0.8416  # The normal deviate that is exceeded one time in five.
#: Sizes in percent are rounded up to these, so that many rows share one note.
_RUNGS: Final = (0.1, 0.2, 0.5, 1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100, 200, 400, 900)

_NO_DIRECTION: Final = Note(
    "no_direction", "It is not known whether lower or higher is better. Set 'better' in a rule to gate this metric."
)
_UNCONFIRMED: Final = Note(
    "unconfirmed",
    "Too few trials with new hash seeds confirm this change. Measure again, with more --trials or a larger --budget.",
)


class TestResult(NamedTuple):
    method: Method
    base: float  #: On `scale`.
    shift: Estimate  #: From base to head, on `scale`.
    p: float  #: One-sided, in the direction of the shift.
    n_base: int
    n_head: int
    evidence: Evidence
    advice: str = ""  #: What would sharpen the test.
    caveats: tuple[Note, ...] = ()
    scale: Scale = LOG
    analyses: int = 1  #: How many times the trials may have been tested.
    p_guard: float = 0.0  #: Of a second test that a change must pass too.
    may_change: bool = True  #: False where a caveat rules out `regressed` and `improved`.
    may_pass: bool = True  #: False where a caveat rules out `unchanged`.

    def noting(self, note: Note, **changes: object) -> TestResult:
        return self._replace(caveats=(*self.caveats, note), **changes)  # type: ignore[arg-type]


class Decision(NamedTuple):
    """A verdict, with the test that it rests on."""

    test: TestResult
    verdict: Verdict
    notes: tuple[Note, ...] = ()

    def noting(self, *notes: Note) -> Decision:
        return self._replace(notes=(*self.notes, *notes)) if notes else self


def worsening(shift: float, limits: RowSettings) -> float:
    if limits.better is None:
        return abs(shift)
    return shift if limits.better == "lower" else -shift


def verdicts(tests: Sequence[tuple[TestResult, RowSettings]], alpha: float, family: int) -> list[Verdict]:
    """Holm's correction over a `family` of gated rows, in each direction. Rows that are not gated are their own."""
    groups: dict[tuple[bool, bool], tuple[list[int], list[float]]] = {}
    for index, (test, limits) in enumerate(tests):
        indices, p_values = groups.setdefault((limits.gated, worsening(test.shift.mean, limits) > 0), ([], []))
        indices.append(index)
        p_values.append(_p_overall(test))
    sizes = {True: family, False: sum(not limits.gated for _, limits in tests)}
    significant = [False] * len(tests)
    for (gated, _), (indices, p_values) in groups.items():
        for index, holds in zip(indices, holm(p_values, alpha, sizes[gated]), strict=True):
            significant[index] = holds
    return [_verdict(test, limits, holds) for (test, limits), holds in zip(tests, significant, strict=True)]


def verdict_alone(test: TestResult, limits: RowSettings, alpha: float, family: int) -> Verdict:
    """With the strictest step of the correction, which no other row's result can undo."""
    return _verdict(test, limits, _p_overall(test) <= alpha / max(1, family))


def rules_out(shift: Estimate, limits: RowSettings, size: float) -> bool:
    return worsening(shift.mean, limits) + shift.margin() < log1p(size)


def ends_suspect(test: TestResult, limits: RowSettings, family: int = 1) -> bool:
    """Whether an undecided row must not pass: it is worse than the resolution, and its interval excludes no change.

    Against stored jobs or files no fresh trials can clear a row that is off by chance, so there the interval allows
    for the `family` of rows. A lone value cannot show a change by itself. Neither limit holds for a gross change.
    """
    worse = worsening(test.shift.mean, limits)
    by_chance = test.shift.margin(0.025 / max(1, family)) if test.analyses == 1 else 0.0
    least = max(log1p(limits.resolution), test.shift.margin(), min(by_chance, GROSS) if test.may_change else GROSS)
    return limits.gated and worse > least


def is_unconfirmed(test: TestResult, limits: RowSettings, alpha: float, family: int) -> bool:
    """Whether trials that were taken in batches show a change, and only its confirmation is lacking."""
    unguarded = verdict_alone(test._replace(p_guard=0.0), limits, alpha, family)
    return test.analyses > 1 and unguarded != verdict_alone(test, limits, alpha, family)


def _p_overall(test: TestResult) -> float:
    # An exact result is no test, and must not loosen the correction of the others.
    return max(test.p, test.p_guard) * test.analyses if test.may_change and test.method != "exact" else 1.0


def _verdict(test: TestResult, limits: RowSettings, significant: bool) -> Verdict:
    worse, least = worsening(test.shift.mean, limits), limits.log_threshold + _ROUNDING
    exact = test.method == "exact"
    if (significant or exact) and limits.better and abs(worse) > least:
        return "regressed" if worse > 0 else "improved"
    if test.may_pass and worse <= least and (exact or rules_out(test.shift, limits, limits.resolution)):
        return "unchanged"
    return "inconclusive"


def why_undecided(test: TestResult, limits: RowSettings, alpha: float, family: int) -> tuple[Note, ...]:
    """The size that this evidence would show four times in five, and what would help."""
    if limits.better is None:
        return (_NO_DIRECTION,)
    if is_unconfirmed(test, limits, alpha, family):
        return (_UNCONFIRMED,)
    p = alpha / (max(1, family) * test.analyses)
    seen = test.shift.margin(p) + _POWER_80 * test.shift.error
    size = max(limits.threshold, expm1(min(seen, 10)))
    rough = next((rung for rung in _RUNGS if size * 100 <= rung + 1e-9), None)
    reach = f"A change of {rough:g}%" if rough else "Not even a tenfold change"
    return (Note("undecided", f"{reach} could have been seen. {test.advice}".strip()),)
