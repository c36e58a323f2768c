"""Measures any two commits in lockstep, apart from the workspace, and has them judged."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Final

from regress.judge.compare import compare
from regress.measure import JobSpec, Testbed
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.metrics import METRICS, metric_named
from regress.model.notes import BASE_FAILED, BUDGET_SPENT, Note
from regress.model.report import Report
from regress.model.run import Run
from regress.pipeline.request import INTERRUPTED, CheckRequest
from regress.pipeline.targets import run_job
from regress.reaper import OutOfTime
from regress.report import numbers

OUT_OF_TIME: Final = Note(BUDGET_SPENT, "The budget ran out. Raise --budget to go further.")


class Steps:
    """One for the whole job, so that each commit is built once."""

    def __init__(self, request: CheckRequest, testbed: Testbed) -> None:
        self.count = 0
        self.skipped: dict[str, str] = {}
        self.explained: dict[str, Run] = {}  #: By head's commit: the steps that looked for causes.
        self.stop: Note | None = None  #: Why no more is measured.
        self._request, self._testbed = request, testbed
        self._paths = [(testbed.cwd / name).resolve() for name in request.options.suite]

    def measure(
        self, base: str, head: str, keys: Collection[Key] | None = None, *, own_suites: bool, explains: bool = False
    ) -> tuple[Report, Run] | None:
        """The rows `keys`, or all. None once the job has stopped. Raises RegressError.

        Both commits run the workspace's suite. With `own_suites` they are compared as a pull request would be.
        """
        if self.stop:
            return None
        request = self._narrow(keys, head)
        try:
            request.progress.say(f"Step {self.count + 1}: {head[:7]} against {base[:7]}")
            only = None if keys is None else {key.case for key in keys}
            spec = JobSpec(request.options, base, head, not own_suites, only)
            run = run_job(request, self._testbed, spec, lambda run: (), explains=explains)
        except (KeyboardInterrupt, OutOfTime) as stop:
            self.stop = OUT_OF_TIME if isinstance(stop, OutOfTime) else INTERRUPTED
            return None
        self.count += 1
        if explains:
            self.explained[head] = run
        if INTERRUPTED in run.problems:
            self.stop = INTERRUPTED
        elif any(note.code == OUT_OF_TIME.code for note in run.caveats):
            self.stop = OUT_OF_TIME
        return compare((), run, request.settings, stored=True), run

    def skip(self, commit: str, reason: str) -> None:
        if commit not in self.skipped:
            self.skipped[commit] = reason
            self.say(f"Skipping {commit[:7]}")

    def say(self, text: str) -> None:
        self._request.progress.say(text)

    def _narrow(self, keys: Collection[Key] | None, head: str) -> CheckRequest:
        """Paths within the project lead into head's tree, and metrics that nobody follows are left out."""
        request, root, cwd = self._request, self._testbed.root, self._testbed.cwd
        suite = (os.path.relpath(path, cwd) if path.is_relative_to(root) else str(path) for path in self._paths)
        options = replace(request.options, suite=tuple(suite), mode="paired")
        if keys is not None:
            followed = {metric_named(key.metric).setting for key in keys}
            unused: dict[str, Any] = {
                s: False for each in METRICS.values() if (s := each.setting) and s not in followed
            }
            options = replace(options, shard=None, **unused)
        origin = replace(request.origin, commit=head, branch=None, dirty=False, shard=options.shard)
        return replace(request, options=options, origin=origin)


@dataclass(frozen=True)
class SuiteSteps:
    """The steps of a search, all with one choice of suite. A commit that fails is skipped."""

    steps: Steps
    own_suites: bool

    @property
    def has_stopped(self) -> bool:
        return self.steps.stop is not None

    def compare(self, base: str, head: str, keys: Collection[Key], *, explains: bool = False) -> Report | None:
        try:
            measured = self.steps.measure(base, head, keys, own_suites=self.own_suites, explains=explains)
        except RegressError as error:
            self.steps.skip(head, str(error))
            return None
        if measured is None:
            return None
        report, _ = measured
        if self.has_stopped:
            return report
        results = {result.key: result for result in report.results}
        for key in keys:
            if (result := results.get(key)) and result.method:
                self.steps.say(f"  {key.id}, {key.metric}: {result.verdict}, {numbers.percent(result.change)}")
            else:
                why = (result and result.refusal) or next(iter(report.problems), None)
                blamed = base if why and why.code == BASE_FAILED else head
                self.steps.skip(blamed, f"{key.id}: {why.message if why else 'there is no such case.'}")
        return report
