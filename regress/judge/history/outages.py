"""What gave no value, from which job to which, and whether that still holds."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final, NamedTuple

from regress.judge.history.absence import FAR_BEHIND, Absence
from regress.judge.history.reasons import Reasons
from regress.judge.history.series import Timeline, take_turns
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.trends import Outage

_MISSING: Final = Note("missing", "It was deleted or renamed, or it no longer runs.")
#: The machines of an outage are those of its newest events, up to this many.
_RECENT: Final = 20


class _Event(NamedTuple):
    job: int
    note: Note
    series: int = -1  #: The place of the series that was refused. A problem of a whole job has none.


_Events = list[_Event]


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


def _outage(timeline: Timeline, key: Key | None, places: Sequence[int], events: _Events, stands: bool) -> Outage:
    (first, *_), (last, note, _) = min(events), max(events)
    return Outage(
        key=key,
        job_key=timeline.series[places[0]].job_key if places else timeline.jobs[last].origin.key,
        series=tuple(places),
        environments=tuple(timeline.series[place].environment for place in places),
        note=note,
        first=timeline.jobs[first].origin,
        last=timeline.jobs[last].origin,
        span=(timeline.commit_of[first], timeline.commit_of[last]),
        jobs=len({event.job for event in events}),
        stands=stands,
    )


def _missing(timeline: Timeline, absent: Mapping[int, Absence]) -> Iterator[Outage]:
    for rotation in timeline.rotations:
        gone = [place for place in rotation if place in absent and not absent[place].replaced]
        newest = max(timeline.series[place].jobs[-1] for place in rotation)
        if events := [_Event(job, _MISSING) for place in gone for job in absent[place].jobs if job > newest]:
            yield _outage(timeline, timeline.series[gone[0]].key, gone, events, stands=True)


def _spells(events: _Events, has_ended: Callable[[_Events, _Event], bool]) -> list[_Events]:
    """Sorts events into unbroken spells of one reason. `has_ended` tells whether a spell was over before an event."""
    reasons, spells = Reasons(event.note for event in events), list[_Events]()
    first_seen = {event.note: event.job for event in sorted(events, reverse=True)}
    # Among the problems of one job, a known message goes on with its spell before a new one can take that.
    for event in sorted(events, key=lambda event: (event.job, first_seen[event.note])):
        going_on = [
            (likeness, index)
            for index, spell in enumerate(spells)
            if (spell[-1].job, spell[-1].series) != (event.job, event.series)
            if (likeness := reasons.likeness(spell[-1].note, event.note)) and not has_ended(spell, event)
        ]
        if going_on:
            spells[max(going_on)[1]].append(event)
        else:
            spells.append([event])
    return spells


def _refusals(timeline: Timeline, absent: Mapping[int, Absence]) -> Iterator[Outage]:
    def has_ended(spell: _Events, event: _Event) -> bool:
        """Whether a machine that fails this way had another outcome in between."""
        for place in {event.series, *(each.series for each in spell[-_RECENT:])}:
            jobs = timeline.series[place].jobs
            if bisect_right(jobs, spell[-1].job) < bisect_right(jobs, event.job - 1):
                return True
        return False

    for rotation in timeline.rotations:
        events = [_Event(job, note, place) for place in rotation for job, note in timeline.series[place].refusals]
        for spell in _spells(events, has_ended):
            places = sorted({event.series for event in spell})
            stands = _stands(timeline, rotation, spell, absent)
            yield _outage(timeline, timeline.series[places[0]].key, places, spell, stands)


def _stands(timeline: Timeline, rotation: Sequence[int], spell: _Events, absent: Mapping[int, Absence]) -> bool:
    if not any(each.series not in absent and each.job == timeline.series[each.series].jobs[-1] for each in spell):
        return False
    sound = [point.job for place in rotation for point in timeline.series[place].points if point.job > spell[0].job]
    # A later value on another machine shows a mend, unless the others had values all along.
    return not sound or min(sound) <= spell[-1].job


def _problems(timeline: Timeline) -> Iterator[Outage]:
    by_key: dict[str | None, _Events] = {}
    for place, job in enumerate(timeline.jobs):
        for note in dict.fromkeys(job.problems):
            by_key.setdefault(job.origin.key, []).append(_Event(place, note))
    if not by_key:
        return
    repeats, commit_of = _Repeats(timeline), timeline.commit_of

    def is_mended(spell: _Events, stop: int) -> bool:
        """Whether the jobs before `stop` did again, without the problem, all that met it at its last commit."""
        last = spell[-1].job
        failed = [each.job for each in spell if commit_of[each.job] == commit_of[last]]
        return all(any(repeats(later, job) for later in range(last + 1, stop)) for job in failed)

    for events in by_key.values():
        for spell in _spells(events, lambda spell, event: is_mended(spell, event.job)):
            is_recent = commit_of[-1] - commit_of[spell[-1].job] <= FAR_BEHIND
            yield _outage(timeline, None, (), spell, is_recent and not is_mended(spell, len(timeline.jobs)))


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
