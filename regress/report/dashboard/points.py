"""Every value, in files that the page reads on demand: once by series for charts, once by commit for comparing."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from regress.judge.history.series import Point, Series, Timeline
from regress.model.notes import Note
from regress.report.dashboard.overview import Json, reason, rounded

SERIES_PER_FILE: Final = 8
COMMITS_PER_FILE: Final = 16

#: A commit's or a series' place, and what was measured there.
_Entries = Iterable[tuple[int, Point | Note]]


def series_files(timeline: Timeline) -> Iterator[Json]:
    for start in range(0, len(timeline.series), SERIES_PER_FILE):
        yield _file(
            [(timeline.commit_of[job], found) for job, found in _between(series, 0, len(timeline.jobs))]
            for series in timeline.series[start : start + SERIES_PER_FILE]
        )


def commit_files(timeline: Timeline) -> Iterator[Json]:
    """Each series by its newest job of a commit."""
    jobs_of: list[list[int]] = [[] for _ in range(max(timeline.commit_of) + 1)]
    for job, commit in enumerate(timeline.commit_of):
        jobs_of[commit].append(job)
    for start in range(0, len(jobs_of), COMMITS_PER_FILE):
        commits = jobs_of[start : start + COMMITS_PER_FILE]
        lists: dict[int, dict[int, Point | Note]] = {start + offset: {} for offset in range(len(commits))}
        for place, series in enumerate(timeline.series):
            for job, found in _between(series, commits[0][0], max(jobs[-1] for jobs in commits) + 1):
                lists.get(timeline.commit_of[job], {})[place] = found
        yield _file(entries.items() for entries in lists.values())


def _between(series: Series, start: int, stop: int) -> list[tuple[int, Point | Note]]:
    """The values and refusals of those jobs, in order."""
    values = [(point.job, point) for point in series.points[_slice(series.points, start, stop)]]
    return sorted([*values, *series.refusals[_slice(series.refusals, start, stop)]], key=lambda entry: entry[0])


def _slice(by_job: Sequence[Point] | Sequence[tuple[int, Note]], start: int, stop: int) -> slice:
    return slice(bisect_left(by_job, (start,)), bisect_left(by_job, (stop,)))


def _file(lists: Iterable[_Entries]) -> Json:
    notes: dict[Note, int] = {}
    written = [[_written(place, found, notes) for place, found in entries] for entries in lists]
    return {"lists": written, "reasons": [reason(note) for note in notes]}


def _written(place: int, found: Point | Note, notes: dict[Note, int]) -> tuple[object, ...]:
    if isinstance(found, Note):
        return place, None, None, 0, notes.setdefault(found, len(notes))
    return place, rounded(found.value), found.margin and round(found.margin, 4), found.n
