"""Every value, in files that the page reads on demand: once by series for charts, once by commit for comparing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import log
from typing import Final

from regress.judge.history.series import Series
from regress.model.notes import Note
from regress.report.dashboard.overview import Json, reason, rounded

SERIES_PER_FILE: Final = 8
COMMITS_PER_FILE: Final = 16

#: A commit's or a series' place, the value, half its interval in logarithms, and its count; or that place and a Note.
_Entry = tuple[int, float | None, float | None, int] | tuple[int, Note]


def point_files(every: Sequence[Series], commit_of: Sequence[int]) -> tuple[Iterator[Json], Iterator[Json]]:
    by_series = [_entries(series, commit_of) for series in every]
    by_commit: list[list[_Entry]] = [[] for _ in range(max(commit_of) + 1)]
    for place, entries in enumerate(by_series):
        for commit, entry in {entry[0]: entry for entry in entries}.items():  # The newest job of a commit.
            by_commit[commit].append((place, *entry[1:]))  # type: ignore[arg-type]
    return _files(by_series, SERIES_PER_FILE), _files(by_commit, COMMITS_PER_FILE)


def _entries(series: Series, commit_of: Sequence[int]) -> list[_Entry]:
    entries: dict[int, _Entry] = {job: (commit_of[job], note) for job, note in series.refusals}
    for job, value, interval, n in series.points:
        entries[job] = (commit_of[job], rounded(value), interval and round(log(interval[1] / value), 4), n)
    return [entries[job] for job in sorted(entries)]


def _files(lists: Sequence[Sequence[_Entry]], size: int) -> Iterator[Json]:
    for start in range(0, len(lists), size):
        notes: dict[Note, int] = {}
        written = [list(_written(entries, notes)) for entries in lists[start : start + size]]
        yield {"lists": written, "reasons": [reason(note) for note in notes]}


def _written(entries: Iterable[_Entry], notes: dict[Note, int]) -> Iterator[tuple[object, ...]]:
    for entry in entries:
        yield entry if len(entry) == 4 else (entry[0], None, None, 0, notes.setdefault(entry[1], len(notes)))
