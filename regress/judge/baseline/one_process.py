"""The drift that files of one process per side show of their own machine.

Iterations of one process say little of where the next process lands, and more of them do not help. But a machine that
disturbs processes leaves marks in the files: the iterations spread, their level wanders, rows are steady in one file
and not in the other, and rows that nobody touched shift by different amounts. The drift is taken to be no less than any
of these. All sizes are deviations of logarithms.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import hypot, sqrt
from statistics import median, median_low, quantiles
from typing import Final

from regress.judge.baseline.suite_drift import FEWEST_ROWS
from regress.judge.publishability import count, estimate_of, samples
from regress.model.run import Row
from regress.stats.estimates import Estimate, mean_of
from regress.stats.scale import LOG, Scale

#: However noisy the files or the runner, drift is never taken to be more, so that a gross slowdown still fails.
MOST_DRIFT: Final = 0.3
#: A spread that the rest of the suite lacks is mostly the benchmark's own jitter, which averages out.
_OWN_SHARE: Final = 1 / 3
#: Scatter counts for one to two spreads. A suite that is too small to show it gets the middle.
_WITHOUT_SCATTER: Final = 1.5
#: A slow spell that covers part of a row spreads it by at most half the spell's size. It may cover all of another row.
_SPELL_PER_SPREAD: Final = 2
_STRETCHES: Final = 5
_SHORTEST_STRETCH: Final = 4
_MAD_TO_SIGMA: Final = 1.4826
_MAD_ERROR: Final = 1.166  # The relative standard error of a median absolute deviation of n values, times sqrt(n).


def is_one_process(row: Row) -> bool:
    return _iterations(row) > 1


def shown_by_row(row: Row, level: Estimate, scale: Scale) -> float:
    """How far one process of this row may lie from the usual one. `level` is the row's estimate."""
    own = _OWN_SHARE * _spread(row, level)
    can_wander = own and len(row.values) >= _STRETCHES * _SHORTEST_STRETCH
    return max(own, _wander(row, scale)) if can_wander else own


def shown_by_suite(pairs: Sequence[tuple[Row, Row]]) -> float:
    """How far two processes may differ, from the sound rows of base and head."""
    spreads, spells, worsenings = [], [], []
    for base, head in pairs:
        if min(*samples(base), *samples(head)) > 0:
            before, after = estimate_of(base, LOG), estimate_of(head, LOG)
            first, second = _spread(base, before), _spread(head, after)
            spreads.append(hypot(first, second))
            spells.append(_SPELL_PER_SPREAD * abs(second - first))
            worsenings.append((after.mean - before.mean) * (-1 if head.better == "higher" else 1))
    if not spreads:
        return 0.0
    spread = median(spreads)
    if len(spreads) < FEWEST_ROWS:
        return _WITHOUT_SCATTER * spread
    # A real change can slow every row by another amount. Scatter is the machine's only as far as something else
    # points there: iterations that spread, or a row that got faster.
    scatter = min(_scatter(worsenings), max(2 * spread, -min(worsenings)))
    return max(spread, scatter, quantiles(spells, method="inclusive")[-1])


def _iterations(row: Row) -> int:
    return (len(row.values) or count(row)) if row.evidence == "iteration" else 0


def _spread(row: Row, level: Estimate) -> float:
    """The deviation of single iterations. Where the variance is mostly that of rounding, it is taken for zero."""
    n = _iterations(row)
    return sqrt(level.variance * n) if level.df < 2 * n else 0.0


def _wander(row: Row, scale: Scale) -> float:
    """The deviation between the levels of consecutive stretches of the iterations."""
    n = len(row.values)
    values, edges = scale.all(row.values), [n * part // _STRETCHES for part in range(_STRETCHES + 1)]
    levels = [sum(values[start:stop]) / (stop - start) for start, stop in pairwise(edges)]
    return sqrt(mean_of(levels).variance * _STRETCHES)


def _scatter(shifts: Sequence[float]) -> float:
    """An upper bound, two standard errors up. It stays small where half the rows agree, whatever the others do."""
    centre = median_low(shifts)
    deviation = _MAD_TO_SIGMA * median_low([abs(shift - centre) for shift in shifts])
    return deviation * (1 + 2 * _MAD_ERROR / sqrt(len(shifts)))
