"""The test of trials in which base and head took turns."""

from __future__ import annotations

from math import log
from typing import Final

from regress.judge.methods.rare_slow_calls import with_totals
from regress.judge.row_settings import RowSettings
from regress.judge.verdict import TestResult
from regress.model.run import Pairs
from regress.stats.estimates import mean_of, median, trimmed_mean_of

#: The trials are tested at these multiples of `required_n`.
LOOKS: Final = (1, 2, 4, 8)

_ADVICE: Final = "More trials (--trials) or a quieter machine would reveal smaller ones."


def paired_test(pairs: Pairs, limits: RowSettings) -> TestResult:
    shift = trimmed_mean_of(pairs.log_ratios)
    n = len(pairs.log_ratios)
    # The ratio is known far better than either side's level, so base is derived from it.
    base = log(median(pairs.head)) - shift.mean
    test = TestResult("paired", base, shift, shift.p_value(), n, n, "process", _ADVICE, looks=len(LOOKS))
    if len(pairs.log_total_ratios) < 2:
        return test
    # Untrimmed: a slow call that only some trials meet is what this looks for.
    return with_totals(test, mean_of(pairs.log_total_ratios), limits)
