"""The drift that a whole suite shows. Two or three jobs say little of one row, but much of the machine."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import sqrt
from typing import Final

from regress.judge.publishability import estimate_of, samples
from regress.model.run import Row
from regress.stats.drift import Scatter, scatter
from regress.stats.estimates import TRIM_FROM, median, trimmed_mean_of
from regress.stats.scale import LOG

#: With fewer rows, a real change in one or two would pass for the machine's.
FEWEST_ROWS: Final = 4
#: More rows than this add cost and no precision.
MOST_ROWS: Final = 64


def row_scatter(rows: Sequence[Row], steps: Sequence[int]) -> Scatter:
    if any(min(samples(row)) <= 0 for row in rows):
        return Scatter()
    jobs = [estimate_of(row, LOG) for row in rows]
    if len(jobs) > 3:  # The newest may be a step that has not yet been confirmed.
        jobs.pop()
    return scatter([jobs[start:stop] for start, stop in pairwise((0, *steps, len(jobs)))])


def typical_drift(scatters: Sequence[Scatter]) -> float:
    """How far two jobs differ for a typical row. Rows that really changed are outvoted."""
    seen = [each for each in scatters if each.df]
    if len(seen) < FEWEST_ROWS:
        return 0.0
    # Wilson and Hilferty's median of a sample variance, as a share of the true one.
    deviations = [sqrt(each.total / (1 - 2 / (9 * each.df)) ** 3) for each in seen]
    typical = trimmed_mean_of(deviations).mean if len(seen) >= TRIM_FROM else median(deviations)
    return sqrt(2 * max(0.0, typical**2 - median([each.within for each in seen])))
