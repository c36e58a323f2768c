"""Every row of a history over time, with its steps and its creep."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import exp
from typing import NamedTuple

from regress.judge.history.steps import Creep, Step, find_creep, find_steps
from regress.judge.publishability import count, estimate_of, is_usable_lone, noise_of, refusal_of, samples, value_of
from regress.judge.row_settings import RowSettings, limits_of
from regress.model.context import Environment
from regress.model.key import Key, glob_matches
from regress.model.notes import Note
from regress.model.run import Direction, Row, Run
from regress.model.settings import Settings
from regress.stats.scale import LOG


class Point(NamedTuple):
    job: int  #: Its place among the jobs.
    value: float
    interval: tuple[float, float] | None  #: 95%, from the job's own trials.
    n: int


@dataclass(frozen=True, slots=True)
class Series:
    """The comparable values of one row. Another environment, workload or protocol is another series."""

    key: Key
    unit: str
    better: Direction | None
    gated: bool
    environment: Environment  #: Of the newest job.
    points: tuple[Point, ...]
    steps: tuple[Step, ...]  #: Their places are among `points`.
    accepted: tuple[int, ...]  #: The places among `points` of levels that were declared intended.
    creep: Creep | None
    refusals: tuple[tuple[int, Note], ...]  #: By job.

    def is_worse(self, move: Step | Creep) -> bool:
        rose = move.change is None or move.change > 0
        return self.better == ("lower" if rose else "higher")


@dataclass(slots=True)
class _Track:
    limits: RowSettings
    newest: Row
    rows: list[Row] = field(default_factory=list)
    jobs: list[int] = field(default_factory=list)
    refusals: list[tuple[int, Note]] = field(default_factory=list)


def series(jobs: Sequence[Run], settings: Settings, since: int = 0) -> list[Series]:
    """`jobs` are oldest first. Creep is measured from the job at `since`."""
    accepting = [(place, job.accepted) for place, job in enumerate(jobs) if job.accepted]
    return [_series(track, accepting, since) for track in _tracks(jobs, settings)]


def _tracks(jobs: Sequence[Run], settings: Settings) -> Iterable[_Track]:
    tracks: dict[Hashable, _Track] = {}
    latest: dict[Key, _Track] = {}
    for place, job in enumerate(jobs):
        for row in job.rows:
            track = latest.get(row.key)
            # A failed row may not know its machine, and then stays with the series that it interrupts.
            if track is None or not (_is_like(row, track.newest) or (row.refusal and not row.environment.hardware)):
                fresh = _Track(limits_of(row, settings), row)
                track = latest[row.key] = tracks.setdefault(_identity(row, settings), fresh)
            limits = track.limits if row.required_n == track.newest.required_n else limits_of(row, settings)
            refusal = refusal_of(row, limits)
            if refusal and not is_usable_lone(row, refusal):
                track.refusals.append((place, refusal))
            else:
                track.newest, track.limits = row, limits
                track.rows.append(row)
                track.jobs.append(place)
    return tracks.values()


def _is_like(row: Row, other: Row) -> bool:
    these = (row.unit, row.environment, row.protocol, row.workload)
    return these == (other.unit, other.environment, other.protocol, other.workload)


def _identity(row: Row, settings: Settings) -> Hashable:
    environment, protocol, ignored = row.environment, row.protocol, settings.ignore_environment
    hardware = frozenset(
        item for item in environment.hardware.items() if not any(glob_matches(each, item[0]) for each in ignored)
    )
    machine = hardware if environment.hardware or "*" in ignored else environment.digest
    method = frozenset(protocol.fields.items()) or protocol.digest
    return row.key, row.unit, machine, method, row.workload.version, row.workload.digest


def _series(track: _Track, accepting: Sequence[tuple[int, Sequence[str]]], since: int) -> Series:
    row, limits = track.newest, track.limits
    points = tuple(map(_point, track.jobs, track.rows))
    values = [point.value for point in points]
    noise = noise_of(track.rows) if points else 0.0
    start = max(0, bisect_right(track.jobs, since) - 1)
    accepted = {bisect_left(track.jobs, job) for job, patterns in accepting if any(map(row.key.matches, patterns))}
    return Series(
        row.key,
        row.unit,
        limits.better,
        limits.gated,
        row.environment,
        points,
        tuple(find_steps(values, limits.threshold, noise)),
        tuple(sorted(accepted - {0, len(points)})),
        find_creep(values, limits.threshold, noise, start),
        tuple(track.refusals),
    )


def _point(job: int, row: Row) -> Point:
    value, n = value_of(row), count(row)
    if n < 2 or min(samples(row)) <= 0:
        return Point(job, value, None, n)
    factor = exp(min(estimate_of(row, LOG).margin(), 100))
    return Point(job, value, (value / factor, value * factor), n)
