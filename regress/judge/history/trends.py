"""The conclusions about a history, which `regress history` and the dashboard both show.

Each series is searched on its own. Where machines take turns, one slowdown shows in each machine's series at that
machine's next job. These sightings are joined into one move, whose cause lies in the commits that all of them allow.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from math import inf, log1p
from typing import Final, NamedTuple, get_args

from regress.judge.history.absence import absences
from regress.judge.history.chain import chains_of
from regress.judge.history.chain_moves import with_chains
from regress.judge.history.moved_jobs import moved_jobs
from regress.judge.history.outages import outages
from regress.judge.history.recovery import recovered_at
from regress.judge.history.series import Series, Timeline
from regress.judge.history.steps import SHORTEST_SERIES, Step, find_creep
from regress.judge.history.unconfirmed import unconfirmed
from regress.model.settings import Settings
from regress.model.trends import CommitLog, Move, MovePart, Status, Trends
from regress.stats.edges import Places

_NO_LOG: Final = CommitLog()
#: Two machines saw the same move only if neither saw more than this many times as much of it.
_ALIKE: Final = 3.0


class _Sighting(NamedTuple):
    """A move in one series, before it is joined with those of other machines."""

    series: int
    step: Step
    jobs: tuple[int, int]  #: The last before it, and the first after.
    leeway: tuple[int, int]  #: The same, had noise misplaced it by one value.
    status: Status
    recovery: int | None  #: The job from which it was undone.


def trends_of(timeline: Timeline, settings: Settings, log: CommitLog = _NO_LOG, since: int = 0) -> Trends:
    """What changed after the job at `since`, and what is broken now."""
    absent = absences(timeline)
    newest = dict(unconfirmed(timeline, absent, settings))
    steps: list[Move] = []
    creep: list[Move] = []
    for rotation in timeline.rotations:
        sudden: list[_Sighting] = []
        slow: list[_Sighting] = []
        for place in rotation:
            series, fresh, ended = timeline.series[place], newest.get(place), place in absent
            if fresh and _is_creep(series, fresh):
                fresh = None
            sudden += [_sighting(place, series, step, *_around(timeline, series, step), ended) for step in series.steps]
            if fresh:
                sudden.append(
                    _sighting(place, series, fresh, *_around(timeline, series, fresh))._replace(status="unconfirmed")
                )
            slow += _creep(place, series, since, fresh.places.first if fresh else len(series.points), ended)
        steps += [_move(timeline, each, jobs, log) for each in _joined(sudden) if (jobs := _cause(each))[1] > since]
        creep += [_move(timeline, each, _extent(each), log) for each in _joined(slow)]
    absolute = list(steps)
    steps, creep = with_chains(timeline, chains_of(timeline), (steps, creep), absent, log, since)
    steps.sort(key=lambda move: (-move.span[1], not move.worse, -abs(move.change or 0)))
    creep.sort(key=lambda move: (not move.worse, -abs(move.change or 0)))
    of_values = set(map(id, absolute))  # A slow machine cannot account for what lockstep found.
    moved = moved_jobs(timeline, [move for move in steps if id(move) in of_values])
    with_their_job = {id(move) for job in moved for move in job.moves}
    failed, missing = outages(timeline, absent)
    return Trends(
        jobs=len(timeline.jobs),
        series=len(timeline.series),
        too_short=sum(len(series.points) < SHORTEST_SERIES for series in timeline.series),
        refused=sum(len(series.refusals) for series in timeline.series),
        steps=tuple(move for move in steps if move.status != "unconfirmed"),
        unconfirmed=tuple(move for move in steps if move.status == "unconfirmed" and id(move) not in with_their_job),
        creep=tuple(creep),
        outages=tuple(failed),
        missing=tuple(each for each in missing if each.span[0] > timeline.commit_of[since]),
        moved_jobs=tuple(moved),
        uncommitted=timeline.uncommitted,
    )


def _around(timeline: Timeline, series: Series, step: Step) -> tuple[int, int]:
    """The places of the last point that is surely before a step, and of the first that is surely after it.

    What uncommitted edits show may be their own doing, so the next commit is a suspect too.
    """
    last = step.places.last
    origins = [timeline.jobs[point.job].origin for point in series.points[last:]]
    later = next((at for at, each in enumerate(origins) if not each.dirty or each.commit != origins[0].commit), 0)
    return step.places.first - 1, last if origins[later].dirty else last + later


def _is_creep(series: Series, step: Step) -> bool:
    """Whether the newest values only go on with a slope, which is reported as creep."""
    values, threshold = series.values, series.limits.threshold
    jump = abs(values[step.place] - values[step.place - 1])
    creep = find_creep(values, threshold, series.noise) if jump < abs(step.after - step.before) / 2 else None
    return creep is not None and bool(series.is_worse(creep.change))


def _creep(place: int, series: Series, since: int, stop: int, ended: bool) -> Iterator[_Sighting]:
    """Among the points before `stop`."""
    values = series.values[:stop]
    first = max(0, bisect_right(series.points, since, key=lambda point: point.job) - 1)
    if creep := find_creep(values, series.limits.threshold, series.noise, first):
        step = Step(Places(stop - 1, stop - 1, stop - 1), values[first], values[first] * (1 + creep.change), *creep)
        found = _sighting(place, series, step, first, stop - 1, ended)
        # The way up a slope is no recovery from it: only the end counts.
        undone = recovered_at(series, max(first, stop - 2), step.before, step.after) is not None
        status: Status = "recovered" if undone and series.is_worse(creep.change) else "ended" if ended else "standing"
        yield found._replace(step=step._replace(after=values[-1]), status=status, recovery=None)


def _sighting(place: int, series: Series, step: Step, first: int, last: int, ended: bool = False) -> _Sighting:
    points = series.points
    undone = recovered_at(series, last, step.before, step.after) if series.is_worse(step.change) else None
    status: Status = "ended" if ended else "standing"
    if any(each == last or step.places.first <= each <= step.places.last for each in series.accepted):
        status = "accepted"
    elif undone is not None:
        status = "recovered"
    leeway = points[max(0, first - 1)].job, points[min(len(points) - 1, last + 1)].job
    recovery = None if undone is None else points[undone].job
    return _Sighting(place, step, (points[first].job, points[last].job), leeway, status, recovery)


def _joined(sightings: Sequence[_Sighting]) -> list[list[_Sighting]]:
    groups: list[list[_Sighting]] = []
    for sighting in sorted(sightings, key=lambda each: each.jobs[1]):
        fitting = (group for group in groups if all(_may_be_one(sighting, other) for other in group))
        if group := next(fitting, None):
            group.append(sighting)
        else:
            groups.append([sighting])
    return groups


def _may_be_one(one: _Sighting, other: _Sighting) -> bool:
    sizes = [inf if each.step.change is None else log1p(max(each.step.change, -0.999)) for each in (one, other)]
    alike = sizes[0] == sizes[1] or (sizes[1] != 0 and 1 / _ALIKE <= sizes[0] / sizes[1] <= _ALIKE)
    near = any(a.leeway[0] < b.jobs[1] and b.jobs[0] < a.leeway[1] for a, b in ((one, other), (other, one)))
    return one.series != other.series and alike and near


def _cause(group: Sequence[_Sighting]) -> tuple[int, int]:
    """The jobs between which a step came. Where the machines contradict each other, all that any of them allows."""
    start, end = max(each.jobs[0] for each in group), min(each.jobs[1] for each in group)
    return (start, end) if start < end else _extent(group)


def _extent(group: Sequence[_Sighting]) -> tuple[int, int]:
    return min(each.jobs[0] for each in group), max(each.jobs[1] for each in group)


def _status(timeline: Timeline, group: Sequence[_Sighting]) -> Status:
    """A recovery on one machine holds for those that have not run since. Otherwise the first `Status` of any wins."""
    recovery = max((each.recovery for each in group if each.recovery is not None), default=-1)
    statuses: list[Status] = [
        "recovered" if each.status != "accepted" and timeline.series[each.series].jobs[-1] < recovery else each.status
        for each in group
    ]
    return min(statuses, key=get_args(Status).index)


def _move(timeline: Timeline, group: Sequence[_Sighting], jobs: tuple[int, int], log: CommitLog) -> Move:
    group = sorted(group, key=lambda each: (each.status == "unconfirmed", each.step.p_value))
    series, step = timeline.series[group[0].series], group[0].step
    start, end = (timeline.jobs[job].origin for job in jobs)
    return Move(
        key=series.key,
        job_key=series.job_key,
        unit=series.newest.unit,
        better=series.limits.better,
        gated=series.limits.gated,
        parts=tuple(_part(timeline, each) for each in group),
        start=start,
        end=end,
        span=(timeline.commit_of[jobs[0]], timeline.commit_of[jobs[1]]),
        commits=_distance(log.depths, start.commit or "", end.commit or ""),
        before=step.before,
        after=step.after,
        change=step.change,
        interval=step.interval,
        p_value=step.p_value,
        worse=series.is_worse(step.change),
        status=_status(timeline, group),
    )


def _part(timeline: Timeline, sighting: _Sighting) -> MovePart:
    place, step = sighting.series, sighting.step
    return MovePart(place, timeline.series[place].environment, sighting.jobs, step.before, step.after, step.change)


def _distance(depths: Mapping[str, int], start: str, end: str) -> int | None:
    return depths[end] - depths[start] if start in depths and depths.get(end, -1) >= depths[start] else None
