"""Slowdowns too new to be steps.

A step needs later jobs to confirm it. Until they come, the newest job of each series gets the gate's own verdict
against the jobs before the slowdown began.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from math import log1p, sqrt
from typing import Final

from regress.judge.compare import compare
from regress.judge.history.series import Series, Timeline
from regress.judge.history.steps import SHORTEST_SERIES, Step
from regress.model.report import Result
from regress.model.run import Row
from regress.model.settings import Settings
from regress.stats.changepoints import deviation
from regress.stats.edges import Places, locate
from regress.stats.estimates import median
from regress.stats.scale import scale_for

#: A level of more jobs than this is the step detector's to find.
_LONGEST: Final = 4


def unconfirmed(timeline: Timeline, ended: Collection[int], settings: Settings) -> Iterator[tuple[int, Step]]:
    """The place of each series whose newest value is a regression, and that regression in the form of a step."""
    by_job: dict[int, dict[int, Series]] = {}
    for place, series in enumerate(timeline.series):
        if len(series.points) > 1 and series.limits.gated and place not in ended:
            by_job.setdefault(series.points[-1].job, {})[place] = series
    for job, members in by_job.items():
        starts = {place: start for place, series in members.items() if (start := _start(series))}
        results = _judged(timeline, job, members, starts, settings) if starts else {}
        for place, start in starts.items():
            result = results[place]
            if result.base is None or result.head is None or not members[place].is_worse(result.change):
                continue
            if result.verdict == "regressed" or _awaits_second_job(result, settings.alpha / len(members)):
                places = _places(members[place], start, result.base, result.head)
                yield place, Step(places, result.base, result.head, result.change, result.interval, result.p_value or 0)


def _level_start(series: Series) -> int:
    return max([0, *series.accepted[-1:], *(step.place for step in series.steps[-1:])])


def _places(series: Series, start: int, before: float, after: float) -> Places:
    """The newest values may have left the level by stages, and then any of their commits may have a part in it."""
    values = [*series.values, before, after]
    *scaled, old, new = scale_for(values).all(values)
    sigma = max(sqrt(series.noise), deviation(scaled[-len(series.recent) :]), log1p(series.limits.threshold) / 8)
    return locate(scaled, (max(_level_start(series), start - _LONGEST), len(scaled)), old, new, sigma)


def _start(series: Series) -> int | None:
    """Where the newest values leave the current level for a worse one, if they do."""
    first, values = _level_start(series), series.values
    if len(values) - first < 2:
        return None
    level = median(values[max(first, len(values) - len(series.recent)) : -1])
    sign, least = (1 if series.limits.better == "lower" else -1), level * series.limits.threshold
    rise = sign * (values[-1] - level)
    if rise <= least:
        return None
    start = len(values) - 1
    while start > max(first + 1, len(values) - _LONGEST) and sign * (values[start - 1] - level) > max(least, rise / 2):
        start -= 1
    # Just after a step its level is not known well, and a value somewhat beyond it is the same slowdown.
    young = [step for step in series.steps[-1:] if start - step.place < SHORTEST_SERIES]
    return None if any(sign * (step.after - step.before) * 2 / 3 > rise for step in young) else start


def _judged(
    timeline: Timeline, job: int, members: Mapping[int, Series], starts: Mapping[int, int], settings: Settings
) -> dict[int, Result]:
    """All of the job's rows are judged together, since the gate corrects for their number."""
    earlier: dict[int, list[Row]] = {}
    for place, series in members.items():
        offset = len(series.points) - len(series.recent)
        for index in range(max([offset, *series.accepted[-1:]]), starts.get(place, len(series.points) - 1)):
            earlier.setdefault(series.points[index].job, []).append(series.recent[index - offset])
    base = [replace(timeline.jobs[each], rows=tuple(rows), accepted=()) for each, rows in sorted(earlier.items())]
    head = replace(timeline.jobs[job], rows=tuple(series.newest for series in members.values()), accepted=())
    results = {result.key: result for result in compare(base, head, settings, stored=True).results}
    return {place: results[members[place].key] for place in starts}


def _awaits_second_job(result: Result, alpha: float) -> bool:
    """The gate never fails on one lone value, however far out, but it is worth showing."""
    return any(note.code == "unconfirmed" for note in result.caveats) and (result.p_value or 0) / 2 <= alpha
