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
#: A second test is a second chance of a false alarm, so the totals get only this share of the significance level.
_SHARE: Final = 0.25

_TOO_NOISY: Final = Note("noisy_totals", "Total time varies too much to rule out a slow call that comes rarely.")


def with_totals(test: TestResult, totals: Estimate, limits: RowSettings) -> TestResult:
    """The test of the typical call, made graver where total time is worse.

    Either test can find a regression, and a pass needs both. So a head that is slower in one of them never gets a
    milder verdict. The totals are noisier, so they find a regression only where it is both clear and large.
    """
    typical, total = worsening(test.shift.mean, limits), worsening(totals.mean, limits)
    typical_is_worse, resolution = typical > limits.log_threshold, log1p(limits.resolution)
    clear, large = total > limits.log_threshold and totals.p_value() < _CLEAR, total > resolution
    if not clear and not large:
        passes = typical_is_worse or rules_out(totals, limits, _COARSER * limits.resolution)
        return test if passes else test.noting(_TOO_NOISY, may_pass=False)
    apart = not typical_is_worse or total - typical > resolution
    both = f"The typical call changed by {expm1(test.shift.mean):+.1%}, but total time by {expm1(totals.mean):+.1%}"
    if clear and large:
        p = min(test.p if typical_is_worse else 1.0, totals.p_value() / _SHARE)
        if not apart and test.p < _CLEAR:  # Both tell of one slowdown, and the typical call measures it better.
            return test._replace(p=p)
        why = "some calls became much slower" if apart else "it is the clearer of the two"
        note = Note("rare_slow_calls", f"{both}, which is the change shown: {why}.")
        return test.noting(note, shift=totals, p=p, may_pass=False)
    if not apart:
        return test
    note = Note("rare_slow_calls", f"{both}: some calls may have become much slower.")
    return test.noting(note, may_pass=False, may_change=test.may_change and typical_is_worse)
