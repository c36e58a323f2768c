"""Which series are no longer measured, and since when.

Nothing in a job says which rows it should have held, so that is inferred. A job is expected to hold a series if it
has the same key, ran on the same machine and holds a suite that the series' last job held too. A machine that is a
commit behind, or a workflow that runs other suites, therefore ends no series.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise
from typing import Final, NamedTuple

from regress.judge.history.series import Series, Timeline
from regress.model.key import CaseId, Key, Selection

#: A machine has stopped once it is this many commits behind, and twice as many as ever before.
FAR_BEHIND: Final = 20
#: Jobs that share only a suite with a series' last job may be another workflow's, which can be ahead by fewer commits.
_AHEAD: Final = 3


class Absence(NamedTuple):
    jobs: Sequence[int]  #: Those that lack the series, oldest first.
    replaced: bool  #: Its row goes on in another series: a new workload, protocol, machine or job key.


def absences(timeline: Timeline) -> dict[int, Absence]:
    """By the place of the series."""
    roster, found = _Roster(timeline), {}
    for rotation in timeline.rotations:
        members = {place: timeline.series[place] for place in rotation}
        own = {place: roster.absence(series, list(members.values())) for place, series in members.items()}
        gone = [absence for absence in own.values() if absence and not absence.replaced]
        for place, series in members.items():
            # What one machine of a rotation no longer reports, the others would not report either.
            later = (absence for absence in gone if absence.jobs[-1] > series.jobs[-1])
            if absence := own[place] or next(later, None):
                found[place] = absence
    return found


class _Roster:
    """Which jobs held what."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._by_key: dict[Key, list[Series]] = {}
        self._by_suite: dict[Hashable, dict[str, set[int]]] = {}
        self._keys: dict[int, set[Key]] = {}
        self._refused: dict[CaseId, set[int]] = {}
        for series in timeline.series:
            self._by_key.setdefault(series.key, []).append(series)
            self._by_suite.setdefault(series.machine, {}).setdefault(series.key.suite, set()).update(series.jobs)
            self._refused.setdefault(series.key.case, set()).update(job for job, _ in series.refusals)
        held = {job for suites in self._by_suite.values() for jobs in suites.values() for job in jobs}
        self._empty = {place for place, job in enumerate(timeline.jobs) if job.problems and place not in held}
        self._selections = [Selection(job.selection, job.excluded, self._by_key) for job in timeline.jobs]

    def absence(self, series: Series, rotation: Sequence[Series]) -> Absence | None:
        timeline = self._timeline
        last = timeline.last_commit(series)
        if last == timeline.commit_of[-1]:
            return None
        successors = [other for other in self._by_key[series.key] if self._succeeds(other, series)]
        later = range(bisect_right(timeline.commit_of, last), len(timeline.jobs))
        if successors:
            return Absence(later, replaced=True)
        if (lacking := self._lacking(series)) and self._is_telling(lacking, series):
            return Absence(lacking, replaced=False)
        gaps = [timeline.commit_of[after] - timeline.commit_of[before] for before, after in pairwise(series.jobs)]
        if later and timeline.commit_of[-1] - last > max(FAR_BEHIND, 2 * max(gaps, default=0)):
            return Absence(later, replaced=any(timeline.last_commit(other) > last for other in rotation))
        return None

    def _succeeds(self, other: Series, series: Series) -> bool:
        """Whether the row of `series` goes on in `other`."""
        timeline = self._timeline
        if other.job_key != series.job_key:
            return series.job_key is None and timeline.commit_of[other.jobs[0]] > timeline.last_commit(series)
        if other.machine == series.machine and timeline.last_commit(other) > timeline.last_commit(series):
            return True
        return other.jobs[0] > series.jobs[-1] and _workload(other) != _workload(series)

    def _lacking(self, series: Series) -> list[int]:
        """The newest jobs that should hold the row and do not, unless it often sits out as many, as if run nightly."""
        jobs, commit_of = self._timeline.jobs, self._timeline.commit_of
        expected = {job for job in self._empty if jobs[job].origin.key == series.job_key}.union(
            *(each for each in self._by_suite[series.machine].values() if series.jobs[-1] in each)
        )
        # A shard may have run on another machine, and the other metrics of a case that failed are not news.
        held = self._refused[series.key.case].union(*(other.jobs for other in self._by_key[series.key]))
        reported = {commit_of[job] for job in series.jobs} | {commit_of[job] for job in expected & held}
        asked = [job for job in sorted(expected) if job >= series.jobs[0] and self._selections[job].match(series.key)]
        gaps = [list(gap) for holds, gap in groupby(asked, key=lambda job: commit_of[job] in reported) if not holds]
        if not gaps or commit_of[gaps[-1][0]] < max(reported):
            return []
        earlier = sorted(map(len, gaps[:-1]))
        return gaps[-1] if len(earlier) < 2 or len(gaps[-1]) > earlier[-2] else []

    def _is_telling(self, lacking: Sequence[int], series: Series) -> bool:
        if len({self._timeline.commit_of[job] for job in lacking}) >= _AHEAD:
            return True
        companions = self._held_by(series.jobs[-1])
        return any(self._timeline.jobs[job].problems or companions & self._held_by(job) for job in lacking)

    def _held_by(self, job: int) -> set[Key]:
        if job not in self._keys:
            self._keys[job] = {series.key for series in self._timeline.series if job in series.jobs}
        return self._keys[job]


def _workload(series: Series) -> tuple[str | None, str | None]:
    return series.newest.workload.version, series.newest.workload.digest
