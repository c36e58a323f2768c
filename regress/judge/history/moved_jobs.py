"""Newest jobs in which nearly every time got worse alike.

That is one event, and may be the machine's doing. If it lasts, the next job makes steps of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import expm1, log, log1p
from typing import Final

from regress.judge.history.series import Series, Timeline
from regress.model.trends import Move, MovedJob
from regress.stats.estimates import median

#: Fewer rows than this may well be the cases of one kernel.
_FEWEST_ROWS: Final = 10
#: The share of a job's timed rows that must have moved with it.
_MOST: Final = 0.8
#: A row moved with its job if its change is within this factor of the job's.
_ALIKE: Final = 1.5
#: A row's level is the median of this many values before the job.
_LEVEL: Final = 5


def moved_jobs(timeline: Timeline, moves: Sequence[Move]) -> list[MovedJob]:
    """Newest first, each with those of the unconfirmed `moves` that it accounts for."""
    by_job: dict[int, list[Move]] = {}
    for move in moves:
        if move.status == "unconfirmed" and len(move.parts) == 1:  # A second machine would confirm it.
            by_job.setdefault(move.parts[0].jobs[1], []).append(move)
    found = (_moved_job(timeline, job, by_job[job]) for job in sorted(by_job, reverse=True))
    return [each for each in found if each]


def _moved_job(timeline: Timeline, job: int, moves: Sequence[Move]) -> MovedJob | None:
    slowdowns = {place: _slowdown(series) for place, series in enumerate(timeline.series) if _is_timed(series, job)}
    if len(slowdowns) < _FEWEST_ROWS:
        return None
    typical = median(slowdowns.values())
    alike = [place for place, size in slowdowns.items() if size > typical / _ALIKE > 0]
    if len(alike) < _MOST * len(slowdowns):
        return None
    own = tuple(move for move in moves if move.parts[0].series in slowdowns and _least_size(move) <= _ALIKE * typical)
    origin, commit = timeline.jobs[job].origin, timeline.commit_of[job]
    return MovedJob(origin, commit, expm1(typical), len(alike), len(slowdowns), own) if own else None


def _is_timed(series: Series, job: int) -> bool:
    """Whether `job` is the newest of a series of times or rates, and has earlier ones to be held against."""
    recent = series.points[-_LEVEL - 1 :]
    is_time = series.newest.unit == "s" or series.newest.unit.endswith("/s")
    return is_time and len(recent) > 1 and recent[-1].job == job and min(point.value for point in recent) > 0


def _slowdown(series: Series) -> float:
    """Of the newest value, in logarithms of time."""
    *earlier, newest = series.values[-_LEVEL - 1 :]
    return log(newest / median(earlier)) * (1 if series.newest.unit == "s" else -1)


def _least_size(move: Move) -> float:
    """The end of its interval that is nearer to no change, in logarithms."""
    return min(abs(log1p(max(each, -0.999))) for each in move.interval or (move.change or 0.0,))
