"""The check on total time. A median of blocks hides a slow call that comes rarely."""

from __future__ import annotations

from math import expm1, log1p
from typing import Final

from regress.judge.row_settings import RowSettings
from regress.judge.verdict import TestResult, rules_out, worsening
from regress.model.notes import Note
from regress.stats.estimates import Estimate

#: Totals carry every interruption, and are about this many times noisier than medians. `unchanged` asks that
#: they rule out as many times the resolution.
_COARSER: Final = 4.0
_CLEAR: Final = 0.01

_TOO_NOISY: Final = Note("noisy_totals", "Total time varies too much to rule out a slow call that comes rarely.")


def totals_pass(totals: Estimate, limits: RowSettings, p: float = 0.025) -> bool:
    return rules_out(totals, limits, _COARSER * limits.resolution, p)


def with_totals(finding: TestResult, totals: Estimate, limits: RowSettings) -> TestResult:
    """Where the typical call is no worse, the totals decide if they are clearly worse, and else may withhold a pass."""
    least, worse = log1p(limits.threshold), worsening(totals.mean, limits)
    if worsening(finding.shift.mean, limits) > least:
        return finding
    clear, large = worse > least and totals.p_value() < _CLEAR, worse > log1p(limits.resolution)
    if not clear and not large:
        return finding if totals_pass(totals, limits) else finding.noting(_TOO_NOISY, may_pass=False)
    both = f"The typical call changed by {expm1(finding.shift.mean):+.1%}, but total time by {expm1(totals.mean):+.1%}"
    if clear and large:
        note = Note("rare_slow_calls", f"{both}, which is the change shown: some calls became much slower.")
        return finding.noting(note, shift=totals, p=totals.p_value(), may_pass=False)
    note = Note("rare_slow_calls", f"{both}: some calls may have become much slower.")
    return finding.noting(note, may_pass=False, may_change=False)
