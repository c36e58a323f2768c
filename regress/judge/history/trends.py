"""The steps and creep of all series, placed between commits."""

from __future__ import annotations

from collections.abc import Sequence

from regress.judge.history.series import Series, series
from regress.judge.history.steps import SHORTEST_SERIES, Creep, Step
from regress.model.run import Run
from regress.model.settings import Settings
from regress.model.trends import Move, Trends


def trends(jobs: Sequence[Run], settings: Settings, since: int = 0) -> Trends:
    """What changed after the job at `since`."""
    found = series(jobs, settings, since)
    steps = [(each.points[step.place].job, each, step) for each in found for step in each.steps]
    steps.sort(key=lambda item: (-item[0], not item[1].is_worse(item[2]), -abs(item[2].change or 0)))
    creep = [_move(each, each.creep, jobs, _start(each, since), -1) for each in found if each.creep]
    return Trends(
        len(jobs),
        len(found),
        sum(len(each.points) < SHORTEST_SERIES for each in found),
        sum(len(each.refusals) for each in found),
        tuple(_move(each, step, jobs, step.place - 1, step.place) for job, each, step in steps if job > since),
        tuple(sorted(creep, key=lambda move: (not move.worse, -abs(move.change or 0)))),
    )


def _start(found: Series, since: int) -> int:
    return max(0, sum(point.job <= since for point in found.points) - 1)


def _move(found: Series, move: Step | Creep, jobs: Sequence[Run], first: int, last: int) -> Move:
    start, end = found.points[first], found.points[last]
    before, after = (move.before, move.after) if isinstance(move, Step) else (start.value, end.value)
    return Move(
        found.key,
        found.unit,
        found.better,
        found.environment,
        jobs[start.job].origin,
        jobs[end.job].origin,
        before,
        after,
        move.change,
        move.interval,
        move.p_value,
        found.is_worse(move) if found.better else None,
        accepted=last in found.accepted,
    )
