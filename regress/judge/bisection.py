"""The decisions of a bisection: which rows to follow, which part of a range to search, and what it all amounts to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import hypot, log1p, nan
from statistics import median
from typing import Final, NamedTuple

from regress.judge.outcome import JUDGED, is_uncompared
from regress.judge.row_settings import limits, limits_of
from regress.model.bisection import Conclusion, Culprit
from regress.model.key import Key
from regress.model.report import Result
from regress.model.run import Row
from regress.model.settings import Settings

#: A difference of two logarithms is not exactly zero where it should be.
_ROUNDING: Final = 1e-9


class Worsening(NamedTuple):
    """Of one row over a range of commits, as the logarithm of a ratio. NaN for a change from or to zero."""

    size: float
    margin: float  #: Half of the 95% interval.
    result: Result | None = None  #: None where it was inferred, and not measured.


def is_compared(result: Result) -> bool:
    return result.verdict in JUDGED


def worsening_of(result: Result) -> Worsening:
    low, high = result.interval or (0.0, 0.0)
    if result.change is None or min(result.change, low) <= -1:
        return Worsening(nan, nan, result)
    sign = -1 if result.better == "higher" else 1
    return Worsening(sign * log1p(result.change), (log1p(high) - log1p(low)) / 2, result)


def remainder(whole: Worsening, part: Worsening) -> Worsening:
    return Worsening(whole.size - part.size, hypot(whole.margin, part.margin))


def may_hold_culprit(key: Key, worsening: Worsening, settings: Settings) -> bool | None:
    """None where an inferred size is too close to the threshold, so that the range must be measured.

    An undecided range is searched only if it looks worse than the threshold. Else a noisy machine would have every
    commit measured.
    """
    size, margin, result = worsening
    least = limits(key, settings).log_threshold + _ROUNDING
    if result is not None:
        return result.verdict == "regressed" or (result.verdict == "inconclusive" and size > least)
    return True if size - margin > least else False if size + margin < least else None


def to_follow(results: Iterable[Result]) -> list[Result]:
    """The gated regressions. Rows that gate nothing are followed only where there is none."""
    regressed = [result for result in results if result.verdict == "regressed"]
    return [result for result in regressed if result.gated] or regressed


def needs_own_suites(shared: Result | None, own: Result, row: Row, settings: Settings) -> bool:
    """Whether a row must be followed with each commit's own suite, since one suite for all commits misses its change.

    `shared` is its result with that one suite. `own` and `row` are from the comparison that also runs each commit's.
    """
    if shared is None or not is_compared(shared):
        return is_compared(own)
    if shared.verdict != "regressed":
        return own.verdict == "regressed" or (own.verdict == "inconclusive" and row.own_suites is not None)
    edit = row.own_suites.pairs.log_ratios if row.own_suites and row.own_suites.gates else ()
    whole = median(edit) if edit else worsening_of(own).size
    return whole - worsening_of(shared).size > limits_of(row, settings).log_threshold + worsening_of(shared).margin


def conclude(results: Sequence[Result], culprits: Sequence[Culprit], has_problems: bool) -> Conclusion:
    """`results` are those of the whole range. That nothing regressed needs a verdict on every gated row."""
    if culprits:
        return "found"
    gated = [result for result in results if result.gated]
    is_open = any(each.verdict in ("inconclusive", "new") or each.lost or is_uncompared(each) for each in gated)
    is_clear = any(map(is_compared, gated)) and not (has_problems or is_open or to_follow(results))
    return "no_regression" if is_clear else "undecided"
