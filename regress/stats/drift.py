"""How far a new job lands from earlier jobs of the same code, beyond the noise of its own trials."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from regress.stats.estimates import Estimate, combine

#: The assumed drift counts as much as this many jobs. A raw estimate from two or three jobs leaves no power.
_PRIOR_WEIGHT: Final = 4.0
#: Jobs that scatter by more than this multiple of the expected variance begin to refute the assumption.
_REFUTED_FROM: Final = 2.0


class Scatter(NamedTuple):
    """The variance of jobs around their own level."""

    total: float = 0.0
    within: float = 0.0  #: The part that the jobs' own trials explain.
    df: int = 0

    @property
    def between(self) -> float:
        return max(0.0, self.total - self.within)


def scatter(levels: Sequence[Sequence[Estimate]]) -> Scatter:
    """Pooled over the levels, so that a step does not discard what earlier jobs showed of the machine.

    Deliberately not robust: a machine that is usually steady and sometimes far off must not pass for steady.
    """
    squares, within, df = 0.0, 0.0, 0
    for jobs in levels:
        if len(jobs) > 1:
            centre = sum(job.mean for job in jobs) / len(jobs)
            squares += sum((job.mean - centre) ** 2 for job in jobs)
            within += sum(job.variance for job in jobs) * (1 - 1 / len(jobs))
            df += len(jobs) - 1
    return Scatter(squares / df, within / df, df) if df else Scatter()


def drift_of(seen: Scatter, jobs: int, assumed: float) -> Estimate:
    """The variance that drift adds to the difference between a new job and the mean of `jobs` others."""
    prior = assumed * assumed
    if not seen.df:
        return Estimate(0.0, prior)
    expected = prior + seen.within
    weight = _PRIOR_WEIGHT * min(1.0, _REFUTED_FROM * expected / seen.total) if seen.total else _PRIOR_WEIGHT
    share = seen.df / (seen.df + weight)
    measured = Estimate(0.0, share * seen.between * (1 + 1 / jobs), seen.df)
    return combine(0.0, Estimate(0.0, (1 - share) * prior), measured)


def level_of(jobs: Sequence[Estimate]) -> Estimate:
    """The mean of jobs, each counting once, with the noise of their trials alone."""
    if len(jobs) == 1:
        return jobs[0]
    mean, variance, df = combine(sum(job.mean for job in jobs), *jobs)
    return Estimate(mean / len(jobs), variance / len(jobs) ** 2, df)
