"""What a window of jobs says of the next one: its level, and how far it may drift."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import hypot, log1p
from typing import Final, NamedTuple

from regress.judge.baseline.one_process import MOST_DRIFT, shown_by_row
from regress.judge.baseline.window import Window
from regress.judge.publishability import estimate_of, is_lone
from regress.judge.row_settings import RowSettings
from regress.stats.drift import Scatter, drift_of, level_of, scatter
from regress.stats.estimates import Estimate, combine, median
from regress.stats.scale import Scale

#: From this many jobs on, a history speaks for its machine.
ENOUGH_JOBS: Final = 5
#: A lone value comes from an unknown harness on an unknown machine; hosted runners differ by this in the median.
LONE_DRIFT: Final = 0.05
#: Assumed of a shared runner with two to four jobs: about the deviation between consecutive hosted-runner jobs.
SHARED_DRIFT: Final = 0.10
_APART: Final = 0.01  # The one-sided p-value at which the newest job stands apart.
_STRAY: Final = 1e-4  # And that at which an earlier one is left out.


class Baseline(NamedTuple):
    jobs: Sequence[Estimate]  #: Of one level, oldest first.
    earlier: Sequence[Sequence[Estimate]] = ()  #: Other levels, which still tell how jobs scatter.
    assumed: float = 0.0
    least: float = 0.0  #: A floor under the drift.

    def scatter(self) -> Scatter:
        return scatter([*self.earlier, self.jobs])

    def drift(self) -> Estimate:
        if len(self.jobs) == 1 and not self.earlier:
            return Estimate(0.0, self.assumed**2)
        found = drift_of(self.scatter(), len(self.jobs), self.assumed)
        return found.at_least(self.least**2) if self.least else found

    def shift_to(self, job: Estimate) -> Estimate:
        level = level_of(self.jobs)
        if len(self.jobs) > 1:
            job = job.at_least(self.usual_variance(job))
        return combine(job.mean - level.mean, level, job, self.drift())

    def usual_variance(self, job: Estimate) -> float:
        """A floor for `job`: a few trials that happen to miss the machine's slow spells look both fast and precise."""
        return median([each.variance * min(1.0, _trials(each) / _trials(job)) for each in self.jobs])

    def without(self, place: int) -> Baseline:
        return self._replace(jobs=[*self.jobs[:place], *self.jobs[place + 1 :]])


def _trials(job: Estimate) -> float:
    return min(job.df + 1, 1e6)


def baseline_of(
    window: Window,
    scale: Scale,
    limits: RowSettings,
    lone: bool = False,
    shared: bool = False,
    head_drift: float = 0.0,
) -> Baseline:
    """The level since the last step. `head_drift` is what head's own iterations show."""
    jobs = [estimate_of(row, scale) for row in window.rows]
    assumed, least = limits.drift, 0.0
    if not limits.drift_is_set:
        if lone or is_lone(window.rows[-1]):
            assumed = least = LONE_DRIFT
        if len(jobs) < ENOUGH_JOBS:
            shown = max(window.files_drift, hypot(head_drift, shown_by_row(window.rows[-1], jobs[-1], scale)))
            assumed = max(assumed, min(shown, MOST_DRIFT))
            if shared:
                assumed = max(assumed, SHARED_DRIFT if len(jobs) > 1 else MOST_DRIFT)
        assumed = max(assumed, window.suite_drift)
    if not window.steps:
        return Baseline(jobs, (), assumed, least)
    *earlier, current = (jobs[start:stop] for start, stop in pairwise((0, *window.steps, len(jobs))))
    return Baseline(current, earlier, assumed, least)


def newest_apart(baseline: Baseline, limits: RowSettings) -> Estimate | None:
    """How far the newest job is from the others, if it stands apart: a change that just landed, or a bad job."""
    if len(baseline.jobs) < 2:
        return None
    gap = baseline.without(len(baseline.jobs) - 1).shift_to(baseline.jobs[-1])
    return gap if abs(gap.mean) > log1p(limits.threshold) and gap.p_value() < _APART else None


def stray(baseline: Baseline, limits: RowSettings) -> int | None:
    """The place of one earlier job that is far from all the others, as after a change that was taken back."""
    jobs = baseline.jobs
    if len(jobs) < 3:
        return None
    centre = sum(job.mean for job in jobs) / len(jobs)
    place = max(range(len(jobs)), key=lambda at: abs(jobs[at].mean - centre))
    if place == len(jobs) - 1 or (place and len(jobs) < ENOUGH_JOBS):
        return None
    gap = baseline.without(place).shift_to(jobs[place])
    return place if abs(gap.mean) > log1p(limits.resolution) and gap.p_value() < _STRAY else None
