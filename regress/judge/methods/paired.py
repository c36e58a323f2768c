"""The tests of trials in which base and head took turns."""

from __future__ import annotations

from math import log
from typing import Final

from regress.judge.baseline.window import Window
from regress.judge.methods.rare_slow_calls import with_totals
from regress.judge.methods.sequential import shift_of, untrimmed_p, with_confirmation
from regress.judge.methods.welch import stored_finding
from regress.judge.publishability import samples
from regress.judge.row_settings import RowSettings
from regress.judge.verdict import TestResult
from regress.model.run import Pairs, Row
from regress.stats.estimates import mean_of, median, over_seeds

_ADVICE: Final = "More trials (--trials) or a quieter machine would reveal smaller ones."


def paired_test(pairs: Pairs, limits: RowSettings) -> TestResult:
    changes, totals = pairs.log_ratios, pairs.log_total_ratios
    shift, n = shift_of(changes, pairs.seeds), len(changes)
    # The ratio is known far better than either side's level, so base is derived from it.
    base = log(median(pairs.head)) - shift.mean
    test = TestResult("paired", base, shift, shift.p_value(), n, n, "process", _ADVICE)
    if len(totals) > 1:
        # Untrimmed: a slow call that only some trials meet is what this looks for.
        test = with_totals(test, over_seeds(mean_of(totals), totals, pairs.seeds), limits)
    # Whichever series gave the p-value must confirm it.
    if test.p != shift.p_value():
        return with_confirmation(test, totals, pairs.seeds, limits)
    test = test._replace(p_guard=max(test.p_guard, untrimmed_p(changes, pairs.seeds)))
    return with_confirmation(test, changes, pairs.seeds, limits)


def unpaired_test(base: Row, head: Row, limits: RowSettings) -> TestResult:
    """Of sides that ran in one job, but not in lockstep. There is no drift between them."""
    test = stored_finding(Window([base]), head, limits._replace(drift=0.0, drift_is_set=True), shared=False)
    # Head may have had trials alone before base joined it.
    n = min(len(samples(base)), len(samples(head)))
    old, new = (test.scale.all(samples(row)[-n:]) for row in (base, head))
    changes = [after - before for before, after in zip(old, new, strict=True)]
    return with_confirmation(test, changes, head.seeds[-n:], limits)
