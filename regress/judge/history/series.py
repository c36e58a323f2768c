"""Sorts the rows of many jobs into series of comparable values.

The jobs are read one at a time, and only the last few rows of each series are kept whole, so a long history need not
fit in memory.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import exp
from typing import Final, NamedTuple

from regress.judge.baseline.matrix import is_one_series
from regress.judge.comparability import series_identity
from regress.judge.history.ratios import with_ratios
from regress.judge.history.steps import Step, find_steps
from regress.judge.publishability import count, estimate_of, is_usable_lone, refusal_of, samples, value_of
from regress.judge.row_settings import RowSettings, limits_of
from regress.model import renames
from regress.model.context import Environment, Origin
from regress.model.key import Key, Patterns, select
from regress.model.notes import Note
from regress.model.run import Ratio, Row, Run
from regress.model.settings import Settings
from regress.stats.estimates import median
from regress.stats.scale import LOG

#: The rows of a series that are kept whole: a baseline's 20 jobs, and the newest few that are judged against them.
_RECENT: Final = 24
#: Machines that each measure every commit share nearly all of them. Those that share less than this take turns.
_SHARED: Final = 0.8


class Point(NamedTuple):
    job: int  #: Its place among the jobs.
    value: float
    margin: float | None  #: Half the 95% interval, in logarithms, from the job's own trials.
    n: int

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.value / exp(self.margin), self.value * exp(self.margin))


@dataclass(frozen=True, slots=True)
class Series:
    """The comparable values of one row. Another job key, environment, workload or protocol is another series."""

    newest: Row  #: The newest sound row, or without any a refused one.
    limits: RowSettings
    job_key: str | None  #: The `Origin.key` of its newest job. Its first jobs may have none.
    machine: Hashable  #: Equal for series of one job key on the same hardware.
    jobs: Sequence[int]  #: Those that hold the row, sound or refused.
    points: Sequence[Point]
    noise: float  #: The relative variance that the trials of a typical job show.
    steps: Sequence[Step]  #: Their places are among `points`.
    accepted: Sequence[int]  #: The places among `points` of levels that were declared intended.
    refusals: Sequence[tuple[int, Note]]  #: By job.
    recent: Sequence[Row]  #: Those of the last points.
    conditions: Sequence[tuple[int, Row]]  #: The first job and row of each way in which its rows describe themselves.
    ratios: Sequence[tuple[int, Ratio]] = ()  #: By job.

    @property
    def key(self) -> Key:
        return self.newest.key

    @property
    def environment(self) -> Environment:
        return self.newest.environment

    @property
    def values(self) -> list[float]:
        return [point.value for point in self.points]

    def is_worse(self, change: float | None) -> bool | None:
        """`change` is None for a rise from zero. The answer is None where the direction is not known."""
        rose = change is None or change > 0
        return self.limits.better == ("lower" if rose else "higher") if self.limits.better else None


@dataclass(frozen=True, slots=True)
class Timeline:
    jobs: Sequence[Run]  #: Oldest first, without their rows.
    commit_of: Sequence[int]  #: The place of each job's commit. A job without a commit stands for one of its own.
    series: Sequence[Series]
    #: The places of series of one row on machines that take turns, as hosted runners do. Each is in one rotation.
    rotations: Sequence[Sequence[int]]
    uncommitted: int = 0  #: The jobs that were left out for their uncommitted changes.

    def last_commit(self, series: Series) -> int:
        return self.commit_of[series.jobs[-1]]


def timeline_of(jobs: Iterable[Run], settings: Settings, k: Sequence[str] = ()) -> Timeline:
    """`jobs` are oldest first, and those of one commit come together. Only the cases that match `k` are kept."""
    by_job_key = defaultdict[str | None, _Tracks](lambda: _Tracks(settings))
    bare: list[Run] = []
    accepting: list[tuple[int, str | None, Patterns]] = []
    left_out: list[Origin] = []
    jobs = _without_edits(jobs, left_out)
    for place, job in enumerate(renames.as_history(map(with_ratios, jobs))):
        bare.append(replace(job, rows=(), base=None))
        if job.accepted:
            accepting.append((place, job.origin.key, Patterns(job.accepted, job.by_key())))
        for row in job.rows:
            if not k or select([row.key], k):
                by_job_key[job.origin.key].add(place, row)
    commits: dict[object, int] = {}
    commit_of = [commits.setdefault(job.origin.commit or place, len(commits)) for place, job in enumerate(bare)]
    origins = [job.origin for job in bare]
    tracks = _join_unkeyed([track for each in by_job_key.values() for track in each.every], origins, settings)
    every = [_series(track, origins, accepting, settings) for track in tracks]
    return Timeline(bare, commit_of, every, _rotations(every, commit_of), len(left_out))


def _without_edits(jobs: Iterable[Run], left_out: list[Origin]) -> Iterator[Run]:
    """A run of uncommitted changes stays only where it ran a suite that its commit has no run of its own for."""
    for _, group in groupby(jobs, key=lambda job: job.origin.commit or object()):
        siblings = list(group)
        clean = [job for job in siblings if not job.origin.dirty] if len(siblings) > 1 else []
        own = {(job.origin.key, row.key.suite) for job in clean for row in job.rows}
        for job in siblings:
            if job.origin.dirty and own and all((job.origin.key, row.key.suite) in own for row in job.rows):
                left_out.append(job.origin)
            else:
                yield job


def take_turns(these: Set[int], those: Set[int]) -> bool:
    """Whether two machines, which measured these commits and those, stand in for each other."""
    return len(these & those) < _SHARED * min(len(these), len(those))


@dataclass(slots=True)
class _Track:
    limits: RowSettings
    newest: Row
    jobs: list[int] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    variances: list[float] = field(default_factory=list)
    refusals: list[tuple[int, Note]] = field(default_factory=list)
    ratios: list[tuple[int, Ratio]] = field(default_factory=list)
    recent: deque[Row] = field(default_factory=lambda: deque(maxlen=_RECENT))
    conditions: dict[Hashable, tuple[int, Row]] = field(default_factory=dict)

    def extend(self, later: _Track) -> None:
        if later.points:
            self.limits, self.newest = later.limits, later.newest
        self.jobs += later.jobs
        self.points += later.points
        self.variances += later.variances
        self.refusals += later.refusals
        self.ratios += later.ratios
        self.recent += later.recent
        for described, first in later.conditions.items():
            self.conditions.setdefault(described, first)


class _Tracks:
    """A case that fails early may not know its device, protocol or version. It joins the series that it interrupts."""

    def __init__(self, settings: Settings) -> None:
        self.every: list[_Track] = []
        self._settings = settings
        self._by_identity: dict[Hashable, _Track] = {}
        self._by_key: dict[Key, list[_Track]] = {}

    def add(self, job: int, row: Row) -> None:
        identity = series_identity(row, self._settings.ignore_environment)
        track = self._track(row, identity)
        if (
            described := series_identity(row) if self._settings.ignore_environment else identity
        ) not in track.conditions:
            track.conditions[described] = job, row
        is_alike = (row.required_n, row.better) == (track.newest.required_n, track.newest.better)
        limits = track.limits if is_alike else limits_of(row, self._settings)
        track.jobs.append(job)
        track.ratios += [(job, row.ratio)] if row.ratio else []
        refusal = refusal_of(row, limits)
        if refusal and not is_usable_lone(row, refusal):
            track.refusals.append((job, refusal))
            return
        estimate = estimate_of(row, LOG) if min(samples(row)) > 0 else None
        margin = min(estimate.margin(), 100) if estimate and count(row) > 1 else None
        track.newest, track.limits = row, limits
        track.points.append(Point(job, value_of(row), margin, count(row)))
        track.variances.append(estimate.variance if estimate else 0.0)
        track.recent.append(row)

    def _track(self, row: Row, identity: Hashable) -> _Track:
        if track := self._by_identity.get(identity):
            return track
        tracks = self._by_key.setdefault(row.key, [])
        if _is_failure(row) and (fitting := [each for each in tracks if _may_be_of(row, each.newest)]):
            hardware = row.environment.hardware
            return max(fitting, key=lambda each: (each.newest.environment.hardware == hardware, each.jobs[-1]))
        failed = (each for each in tracks if _is_failure(each.newest) and _may_be_of(each.newest, row))
        if track := next(failed, None):
            del self._by_identity[series_identity(track.newest, self._settings.ignore_environment)]
            track.newest, track.limits = row, limits_of(row, self._settings)
        else:
            tracks.append(track := _Track(limits_of(row, self._settings), row))
            self.every.append(track)
        self._by_identity[identity] = track
        return track


def _is_failure(row: Row) -> bool:
    return row.refusal is not None and not samples(row)


def _may_be_of(failed: Row, other: Row) -> bool:
    """Whether all that a failed row knows of its machine and workload agrees with `other`."""
    return (
        failed.environment.hardware.items() <= other.environment.hardware.items()
        and failed.workload.version in (None, other.workload.version)
        and failed.workload.digest in (None, other.workload.digest)
    )


def _join_unkeyed(tracks: Sequence[_Track], origins: Sequence[Origin], settings: Settings) -> list[_Track]:
    """A job that gained a key goes on with the series that it had without one."""
    alike: dict[Hashable, list[_Track]] = {}
    for track in sorted(tracks, key=lambda track: track.jobs[0]):
        alike.setdefault(series_identity(track.newest, settings.ignore_environment), []).append(track)
    for group in alike.values():
        if len(group) == 2 and is_one_series([origins[job] for job in sorted(group[0].jobs + group[1].jobs)]):
            group[0].extend(group.pop())
    return [track for group in alike.values() for track in group]


def _series(
    track: _Track, origins: Sequence[Origin], accepting: Sequence[tuple[int, str | None, Patterns]], settings: Settings
) -> Series:
    row, points = track.newest, track.points
    noise = median(track.variances) if points else 0.0
    first_key, job_key = origins[track.jobs[0]].key, origins[track.jobs[-1]].key
    hardware = series_identity(Row(Key.of("", ""), environment=row.environment), settings.ignore_environment)
    accepted = {
        bisect_left(points, job, key=lambda point: point.job)
        for job, key, patterns in accepting
        if key in (first_key, job_key) and patterns.match(row.key)
    }
    return Series(
        newest=row,
        limits=track.limits,
        job_key=job_key,
        machine=(job_key, hardware),
        jobs=track.jobs,
        points=points,
        noise=noise,
        steps=find_steps([point.value for point in points], track.limits.threshold, noise),
        accepted=sorted(accepted - {0, len(points)}),
        refusals=track.refusals,
        ratios=track.ratios,
        recent=list(track.recent),
        conditions=list(track.conditions.values()),
    )


def _rotations(every: Sequence[Series], commit_of: Sequence[int]) -> list[list[int]]:
    alike: dict[Hashable, list[int]] = {}
    for place, series in enumerate(every):  # A machine without a GPU never stands in for one with.
        alike.setdefault((series.key, series.job_key, "gpu" in series.environment.hardware), []).append(place)
    found: list[list[int]] = []
    for places in alike.values():
        commits = {place: {commit_of[job] for job in every[place].jobs} for place in places}
        rotations: list[list[int]] = []
        for place in places:
            for rotation in rotations:
                if all(take_turns(commits[place], commits[other]) for other in rotation):
                    rotation.append(place)
                    break
            else:
                rotations.append([place])
        found += rotations
    return found
