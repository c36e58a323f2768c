"""Judges the checked-out commit, and passes the verdict on."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from regress.action import acceptance
from regress.action.deliver import comment, dashboard
from regress.action.deliver.files import Files
from regress.action.deliver.keeping import check_upload, keep, send
from regress.action.deliver.summary import announce, verdict_outputs
from regress.action.runtime.step import Step
from regress.action.settings import configured
from regress.action.workspace import Workspace
from regress.measure.progress import Progress
from regress.model.errors import RegressError
from regress.model.options import Options
from regress.model.report import Gate, Report
from regress.model.settings import Acceptance, Settings
from regress.pipeline.check import check
from regress.pipeline.origin import current_origin, run_url
from regress.pipeline.request import INTERRUPTED, Checked, CheckRequest
from regress.store.opening import open_store
from regress.store.store import Store


class Host(NamedTuple):
    isolate: bool = False
    python: str | None = None  #: Runs the suite unless a setting names another.


class StepResult(NamedTuple):
    gate: Gate
    complete: bool = True  #: Nothing that was asked for failed.


class _Plan(NamedTuple):
    checkout: Workspace
    base: str | None
    options: Options
    settings: Settings
    store: Store
    granted: Sequence[Acceptance]


def judge(step: Step, host: Host) -> StepResult:
    files = Files(step)
    files.prepare()
    with _planned(step, host) as plan:
        report, run = _check(step, host, plan)
        if (shard := plan.options.shard) and not plan.options.results:
            step.runner.stage({"outcome": "deferred", **files.write_shard(run, shard)})
            step.runner.summarise(
                f"Measured shard {shard.index}/{shard.count}. The job that merges them has the verdict."
            )
            return StepResult("pass")
        report = _presented(step, plan, report)
        step.runner.stage({**verdict_outputs(report), **files.write(report, run, plan.settings)})
        announce(step.runner, report)
        if step.event.pull and step.inputs.comment:
            comment.post(step, step.event.pull.number, step.stamp, report)
        run = replace(run, accepted=acceptance.new_levels(report, plan.granted))
        after_verdict = (
            lambda: keep(step, plan.store, plan.checkout, run),
            lambda: dashboard.publish(step, plan.store, plan.checkout, plan.settings),
            lambda: send(step, files.hud, report.head.origin),
        )
        done = [_succeeds(step, action) for action in after_verdict]
        return StepResult(report.gate, all(done))


@contextmanager
def _planned(step: Step, host: Host) -> Iterator[_Plan]:
    """Everything that can be found wrong before any time is spent measuring."""
    check_upload(step)
    with tempfile.TemporaryDirectory(prefix="regress-action-") as scratch:
        checkout = Workspace(step.workspace, step.environ, step.inputs.github_token, Path(scratch))
        parent = checkout.base(step.event)
        if parent and step.event.is_proposal:
            checkout.obtain(parent)
        options, settings = configured(step, checkout, parent)
        base = checkout.named(options.base_ref) if options.base_ref else parent
        if base:
            checkout.obtain(base)
        granted = [] if options.shard and not options.results else acceptance.grants(step, checkout.head)
        options = replace(options, python=options.python or host.python)
        settings = replace(settings, accept=(*settings.accept, *granted))
        with open_store(
            options.baselines,
            step.workspace,
            step.environ,
            at=parent if step.event.is_proposal else None,
            remote=checkout.remote,
            history=checkout.history(*filter(None, [checkout.head if step.event.stores else None, base])),
        ) as store:
            yield _Plan(checkout, base, options, settings, store, granted)


def _check(step: Step, host: Host, plan: _Plan) -> Checked:
    origin = current_origin(step.workspace, step.environ, None if plan.options.results else plan.options.shard)
    job = CheckRequest(step.workspace, step.environ, plan.options, plan.settings, plan.store, origin, plan.base)
    with step.runner.commands_stopped() as log:
        checked = check(
            replace(
                job, to_store=step.stores, progress=Progress(log), isolate=host.isolate, remote=plan.checkout.remote
            )
        )
    if INTERRUPTED in checked.run.problems:  # A cancelled job has seconds left, and a newer one has the word.
        raise KeyboardInterrupt
    return checked


def _presented(step: Step, plan: _Plan, report: Report) -> Report:
    """People know a pull request by its own commit and its target, not by the test merge."""
    if pull := step.event.pull:
        head, base = report.head.origin, report.base.origin
        if head.commit == plan.checkout.head:
            head = replace(head, commit=pull.head or head.commit)
        if base.commit and base.commit == plan.base and not plan.options.base_ref:
            base = replace(base, branch=pull.base_branch or base.branch)
        report = replace(report, head=replace(report.head, origin=head), base=replace(report.base, origin=base))
    links = {"run": run_url(step.environ), "dashboard": dashboard.address(step)}
    return replace(report, links={**report.links, **{name: url for name, url in links.items() if url}})


def _succeeds(step: Step, action: Callable[[], None]) -> bool:
    """One failure after the verdict must not cost the rest."""
    try:
        action()
    except RegressError as error:
        step.runner.remark("error", str(error))
        return False
    return True
