"""What gave no value, from which job to which, and whether that still holds."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final

from regress.judge.history.absence import FAR_BEHIND, Absence
from regress.judge.history.series import Series, Timeline, take_turns
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.trends import Outage

_MISSING: Final = Note("missing", "It was deleted or renamed, or it no longer runs.")
#: What differs between two jobs that fail alike: addresses, measurements, process ids, lines and temporary folders.
_INCIDENTAL: Final = re.compile(r"0x[0-9a-f]+|\d+\.\d+(e[-+]?\d+)?|\d{5,}|(?<=\.py:)\d+|(?<=line )\d+|/tmp/[^/\s]+")

_Events = list[tuple[int, Note]]


def outages(timeline: Timeline, absent: Mapping[int, Absence]) -> tuple[list[Outage], list[Outage]]:
    """The problems of jobs and the refusals of rows; and the rows that stopped reporting for no known reason."""
    problems, missing = _newest_first(_problems(timeline)), []
    taken: dict[int, list[int]] = {}
    for lost in _missing(timeline, absent):
        assert lost.key is not None
        suite = lost.key.suite
        causes = [
            index
            for index, each in enumerate(problems)
            if each.stands and (each.span[0], each.job_key) == (lost.span[0], lost.job_key)
        ]
        if causes:
            taken.setdefault(max(causes, key=lambda at: suite in problems[at].note.message), []).extend(lost.series)
        else:
            missing.append(lost)
    problems = [replace(each, series=tuple(taken.get(index, ()))) for index, each in enumerate(problems)]
    return [*problems, *_newest_first(_refusals(timeline, absent))], _newest_first(iter(missing))


def _newest_first(found: Iterator[Outage]) -> list[Outage]:
    return sorted(found, key=lambda outage: outage.span, reverse=True)


def _reason(note: Note) -> Hashable:
    return note.code, _INCIDENTAL.sub("", note.message)


def _outage(timeline: Timeline, key: Key | None, places: Sequence[int], events: _Events, stands: bool) -> Outage:
    (first, _), (last, note) = min(events), max(events)
    return Outage(
        key=key,
        job_key=timeline.series[places[0]].job_key if places else timeline.jobs[last].origin.key,
        series=tuple(places),
        environments=tuple(timeline.series[place].environment for place in places),
        note=note,
        first=timeline.jobs[first].origin,
        last=timeline.jobs[last].origin,
        span=(timeline.commit_of[first], timeline.commit_of[last]),
        jobs=len({job for job, _ in events}),
        stands=stands,
    )


def _missing(timeline: Timeline, absent: Mapping[int, Absence]) -> Iterator[Outage]:
    for rotation in timeline.rotations:
        gone = [place for place in rotation if place in absent and not absent[place].replaced]
        newest = max(timeline.series[place].jobs[-1] for place in rotation)
        if events := [(job, _MISSING) for place in gone for job in absent[place].jobs if job > newest]:
            yield _outage(timeline, timeline.series[gone[0]].key, gone, events, stands=True)


def _refusals(timeline: Timeline, absent: Mapping[int, Absence]) -> Iterator[Outage]:
    for rotation in timeline.rotations:
        members = [timeline.series[place] for place in rotation]
        groups: dict[tuple[Hashable, bool], dict[int, _Events]] = {}
        for place, series in zip(rotation, members, strict=True):
            start = len(series.refusals) - (0 if place in absent else _standing(series, members))
            for index, (job, note) in enumerate(series.refusals):
                groups.setdefault((_reason(note), index >= start), {}).setdefault(place, []).append((job, note))
        for (_, stands), by_place in groups.items():
            events = [event for some in by_place.values() for event in some]
            yield _outage(timeline, members[0].key, list(by_place), events, stands)


def _standing(series: Series, rotation: Sequence[Series]) -> int:
    """How many of its newest jobs in a row were refused for one reason that still holds."""
    length = 0
    for newest, (job, note) in zip(reversed(series.jobs), reversed(series.refusals), strict=False):
        if job != newest or _reason(note) != _reason(series.refusals[-1][1]):
            break
        length += 1
    if not length:
        return 0
    first, last = series.jobs[-length], series.jobs[-1]
    sound = [point.job for other in rotation for point in other.points if point.job > first]
    # A later value on another machine shows a mend, unless the others had values all along.
    return 0 if sound and min(sound) > last else length


def _problems(timeline: Timeline) -> Iterator[Outage]:
    reasons: dict[Hashable, _Events] = {}
    for place, job in enumerate(timeline.jobs):
        for note in job.problems:
            reasons.setdefault((_reason(note), job.origin.key), []).append((place, note))
    repeats = _Repeats(timeline) if reasons else None
    for events in reasons.values():
        assert repeats is not None
        clear = sorted(set(range(len(timeline.jobs))).difference(job for job, _ in events))
        stands = {job: not any(later > job and repeats(later, job) for later in clear) for job, _ in events}
        is_recent = timeline.commit_of[-1] - timeline.commit_of[events[-1][0]] <= FAR_BEHIND
        for now in (True, False):
            if some := [event for event in events if (is_recent and stands[event[0]]) == now]:
                yield _outage(timeline, None, (), some, now)


class _Repeats:
    """Tells whether a later job did the work of an earlier one again, and so would have met the same problem."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._work: list[set[tuple[Hashable, str]]] = [set() for _ in timeline.jobs]
        commits: dict[Hashable, set[int]] = {}
        for series in timeline.series:
            work = series.machine, series.key.suite
            commits.setdefault(series.machine, set()).update(timeline.commit_of[job] for job in series.jobs)
            for job in series.jobs:
                self._work[job].add(work)
        self._stand_ins = {
            machine: {other for other in commits if other == machine or take_turns(commits[machine], commits[other])}
            for machine in commits
        }

    def __call__(self, later: int, earlier: int) -> bool:
        jobs, commit_of = self._timeline.jobs, self._timeline.commit_of
        if jobs[later].selection not in ((), jobs[earlier].selection):
            return False
        if jobs[earlier].origin.key not in (None, jobs[later].origin.key):
            return False
        if not (self._work[earlier] and self._work[later]):  # A job without rows does not say where it ran.
            return commit_of[later] > commit_of[earlier]
        return any(
            (other, suite) in self._work[later]
            for machine, suite in self._work[earlier]
            for other in self._stand_ins[machine]
        )
