"""The earlier jobs that one row is set against."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from regress.judge.baseline.one_process import is_one_process, shown_by_suite
from regress.judge.baseline.suite_drift import MOST_ROWS, row_scatter, typical_drift
from regress.judge.comparability import mismatch
from regress.judge.history.steps import find_steps
from regress.judge.publishability import is_usable_lone, noise_of, refusal_of, value_of
from regress.judge.row_settings import RowSettings, limits_of
from regress.model.key import Key, Patterns, Selection
from regress.model.notes import Note
from regress.model.run import Row, Run
from regress.model.settings import Settings


class Window(NamedTuple):
    rows: Sequence[Row] = ()  #: Sound and comparable, one a job, oldest first.
    steps: tuple[int, ...] = ()  #: The places in `rows` where a real or accepted level begins.
    shared: bool = False  #: A job ran on a machine known to be shared.
    newest: Row | None = None  #: The newest row of this key, sound or not.
    obstacle: Note | None = None  #: Why `newest` is not among the rows.
    suite_drift: float = 0.0  #: What the rows of this metric typically show on this machine.
    files_drift: float = 0.0  #: What they show in head and the newest job, where either is one process.


class History:
    """Stored jobs, oldest first, by row."""

    def __init__(self, jobs: Sequence[Run], settings: Settings, head: Run | None = None) -> None:
        """`head` is the run to be judged, whose rows together tell of its machine."""
        self.jobs = jobs
        self._head = head.rows if head else ()
        self._rows = [job.by_key() for job in jobs]
        self._accepted = [Patterns(job.accepted, rows) for job, rows in zip(jobs, self._rows, strict=True)]
        self._settings = settings
        self._drifts: dict[Hashable, float] = {}
        self._files_drifts: dict[str, float] = {}

    def window(self, like: Row, limits: RowSettings) -> Window:
        found = self._window(like, limits)
        if found.rows and (is_one_process(like) or is_one_process(found.rows[-1])):
            if like.key.metric not in self._files_drifts:
                self._files_drifts[like.key.metric] = self._files_drift(like.key.metric)
            found = found._replace(files_drift=self._files_drifts[like.key.metric])
        if len(found.rows) < 2:
            return found
        kind = like.key.metric, frozenset(like.environment.hardware.items())
        if kind not in self._drifts:
            self._drifts[kind] = self._suite_drift(like)
        return found._replace(suite_drift=self._drifts[kind])

    def _files_drift(self, metric: str) -> float:
        known = {key for by_key in self._rows for key in by_key}
        rows = sorted(
            (row for row in self._head if row.key.metric == metric and row.key in known), key=attrgetter("key")
        )
        pairs = []
        for row in rows[:: 1 + len(rows) // MOST_ROWS]:
            limits = limits_of(row, self._settings)
            earlier = () if self._obstacle(row, row, limits) else self._window(row, limits).rows
            if earlier and (is_one_process(row) or is_one_process(earlier[-1])):
                pairs.append((earlier[-1], row))
        return shown_by_suite(pairs)

    def _suite_drift(self, like: Row) -> float:
        rows = [row for key, row in sorted(self.current().items()) if key.metric == like.key.metric]
        peers = [replace(row, environment=like.environment) for row in rows[:: 1 + len(rows) // MOST_ROWS]]
        windows = [self._window(row, limits_of(row, self._settings)) for row in peers]
        return typical_drift([row_scatter(window.rows, window.steps) for window in windows])

    def _window(self, like: Row, limits: RowSettings) -> Window:
        rows: list[Row] = []
        accepted: list[int] = []
        newest, obstacle, shared = None, None, False
        for job, by_key, patterns in zip(self.jobs, self._rows, self._accepted, strict=True):
            if rows and job.accepted and patterns.match(like.key):
                accepted.append(len(rows))
            if (row := by_key.get(like.key)) is not None:
                newest, obstacle = row, self._obstacle(row, like, limits)
                if obstacle is None:
                    rows.append(row)
                    shared |= job.origin.shared_runner
        if accepted and accepted[-1] == len(rows):  # The accepted level is not measured yet.
            return Window(newest=newest, obstacle=obstacle)
        return Window(rows, steps_of(rows, limits, accepted) if len(rows) > 1 else (), shared, newest, obstacle)

    def current(self) -> dict[Key, Row]:
        """The rows that the suite last had. A job that ran to its end drops those that it was asked for and lacks."""
        found: dict[Key, Row] = {}
        for job, by_key in zip(self.jobs, self._rows, strict=True):
            if not (job.problems or job.origin.shard):
                asked = Selection(job.selection, job.excluded, by_key)
                found = {key: row for key, row in found.items() if key not in by_key and not asked.match(key)}
            found |= by_key
        return found

    def _obstacle(self, row: Row, like: Row, limits: RowSettings) -> Note | None:
        if row.required_n and row.required_n > limits.required_n:
            limits = limits._replace(required_n=row.required_n)
        refusal = refusal_of(row, limits)
        if refusal and not is_usable_lone(row, refusal):
            return refusal
        return mismatch(row, like, self._settings.ignore_environment)


def steps_of(rows: Sequence[Row], limits: RowSettings, accepted: Sequence[int] = ()) -> tuple[int, ...]:
    found = find_steps([value_of(row) for row in rows], limits.threshold, noise_of(rows)) if len(rows) > 3 else []
    # A step's range may reach the newest job, which alone may be an outlier and so is no level.
    return tuple(sorted({*accepted, *(min(step.place, len(rows) - 2) for step in found)}))
