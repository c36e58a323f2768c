"""The stored jobs that a check is judged against."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from regress.git import Git
from regress.model.key import LATENCY
from regress.model.options import Options
from regress.model.report import Report
from regress.model.run import Row, Run
from regress.pipeline.base_commit import BaseCommit
from regress.pipeline.request import CheckRequest
from regress.store.select import choose


class StoredJobs:
    def __init__(self, request: CheckRequest, git: Git | None, base: BaseCommit) -> None:
        self._request, self._git, self._base = request, git, base

    def like(self, run: Run) -> list[Run]:
        """The jobs that share rows and hardware with `run`, oldest first."""
        store = self._request.store
        return choose(store, self._git, self._base.named, run if run.rows else None) if store else []

    def baseline_of(self, run: Run) -> list[Run]:
        return _asked_for(self.like(run), run, self._request.options)

    def described(self, report: Report) -> Report:
        return report


def _asked_for(history: Sequence[Run], run: Run, options: Options) -> list[Run]:
    """A stored row is missing only if this job would have measured it."""
    if options.results or options.command:
        return list(history)
    rows = run.by_key()

    def asked(row: Row) -> bool:
        case = rows.get(row.key.with_metric(LATENCY))
        if row.key in rows or (case is None and options.shard):
            return row.key in rows
        return row.key.metric == LATENCY or (options.measure_compile_time and not (case and case.refusal))

    return [replace(stored, rows=tuple(filter(asked, stored.rows))) for stored in history]
