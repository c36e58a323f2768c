"""Judges the checked-out commit, and passes the verdict on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Final, NamedTuple

from regress.action import acceptance, reuse
from regress.action.deliver import comment, dashboard
from regress.action.deliver.files import Files
from regress.action.deliver.keeping import check_upload, keep, send
from regress.action.deliver.notify import notify
from regress.action.deliver.summary import announce, verdict_outputs
from regress.action.merged import Past, review
from regress.action.runtime.step import Step
from regress.action.settings import read_settings
from regress.action.workspace import Workspace
from regress.config.lapsing import without_lapsed
from regress.judge.acceptance import new_levels, unspent
from regress.judge.follow_up import follow_up
from regress.judge.history.identity import without_false_ratios
from regress.model.bisection import Culprit
from regress.model.context import Origin
from regress.model.notes import UPGRADED, Note
from regress.model.options import Options
from regress.model.report import Gate, Report
from regress.model.run import FollowUp, Run
from regress.model.settings import Settings
from regress.pipeline.check import check
from regress.pipeline.origin import current_origin, run_url
from regress.pipeline.outputs import Outputs
from regress.pipeline.redaction import errors_redacted, masked, secrets_of
from regress.pipeline.request import INTERRUPTED, Checked, CheckRequest
from regress.progress import Progress
from regress.reaper import Reaper
from regress.store.opening import open_store
from regress.store.store import Store

_NOT_MEASURED: Final = Note(
    "not_measured", "A shard relied on an earlier verdict and measured nothing. Re-run all jobs."
)


class Host(NamedTuple):
    isolate: bool = False
    python: str | None = None  #: Runs the suite unless a setting names another, or the project has an environment.


class StepResult(NamedTuple):
    gate: Gate
    complete: bool = True  #: Nothing that was asked for failed.


class _Plan(NamedTuple):
    checkout: Workspace
    base: str | None
    options: Options
    settings: Settings
    store: Store
    fingerprint: reuse.Fingerprint
    notices: Sequence[Note]  #: Of what the change does to its own gate.
    past: Past


def judge(step: Step, host: Host) -> StepResult:
    files = Files(step)
    files.prepare()
    with _open_plan(step, host) as plan:
        shard = None if plan.options.results else plan.options.shard
        earlier = reuse.earlier_verdict(step, plan.fingerprint, for_shard=shard is not None)
        if earlier:
            step.runner.remark("notice", "This head and base have a verdict. To measure again, re-run the workflow.")
        if shard:
            run = Run((), _origin(step, plan), problems=(_NOT_MEASURED,)) if earlier else _check(step, host, plan).run
            step.runner.stage({"outcome": "deferred", **files.write_shard(run, shard)})
            step.runner.summarise(
                f"This is shard {shard.index}/{shard.count}. The job that merges them has the verdict."
            )
            return StepResult("pass")
        if earlier:
            return _deliver(step, host, plan, files, earlier, None)
        report, run = _check(step, host, plan)
        return _deliver(step, host, plan, files, _with_pull_names(step, plan, report), run)


def _deliver(step: Step, host: Host, plan: _Plan, files: Files, judged: Report, run: Run | None) -> StepResult:
    """The accept label has not been applied to `judged` yet. A verdict that is reused has no run."""
    report, grants, record = acceptance.apply_labels(step, plan.checkout.head, judged, plan.settings)
    culprits: Sequence[Culprit] = ()
    if step.event.stores and plan.base and not plan.options.upgrade:  # What an upgrade does is no commit's fault.
        report, culprits = review(step, _request(step, host, plan), plan.past, plan.base, report)
    outputs = Outputs(step.runner.fail)
    step.runner.stage(verdict_outputs(report))
    outputs.attempt(lambda: announce(step.runner, report))
    written = files.write(outputs, report, run, plan.settings)
    step.runner.stage(written)
    is_trial = any(note.code == UPGRADED for note in report.caveats)  # Its values are not this commit's.
    if run is not None and not is_trial:
        stored = without_false_ratios(run, report)
        stored = replace(stored, accepted=new_levels(report, grants), unspent=unspent(report, plan.settings))
        if plan.options.upgrade:  # Its ratios are not those of two commits.
            stored = replace(stored, base=None)
        if step.event.stores:
            stored = replace(stored, follow_up=_follow_up(step, plan, outputs, Checked(report, run), culprits))
        outputs.attempt(lambda: keep(step, plan.store, plan.checkout, stored))
        outputs.attempt(lambda: dashboard.publish(step, plan.store, plan.checkout, plan.settings))
    if "hud-dir" in written and not is_trial:  # Otherwise the folder may hold an earlier job's records.
        outputs.attempt(lambda: send(step, files.hud, report.head.origin))
    # Reusing the verdict of a step that failed would turn its check green, and one that lacks trials would keep it red.
    if outputs.complete and not judged.problems and not record.shared:
        record = replace(record, report=judged, commits=plan.fingerprint.commits, job=plan.fingerprint.job)
    if (pull := step.event.pull) and step.inputs.comment:
        outputs.attempt(lambda: comment.post(step, pull.number, step.stamp, report, record))
    return StepResult(report.gate, outputs.complete)


def _follow_up(step: Step, plan: _Plan, outputs: Outputs, checked: Checked, culprits: Sequence[Culprit]) -> FollowUp:
    """Tell of the regressions. A run against a named ref, or by hand of a few cases, leaves the checkpoint alone."""
    (report, run), past, base = checked, plan.past, plan.base or plan.checkout.head
    is_partial = bool(run.selection) and step.environ.get("GITHUB_EVENT_NAME") != "schedule"
    if _uses_checkpoint(step, plan.options) and not is_partial:
        found = follow_up(report, run, past.last_scheduled.regressed, base)
    else:
        found = follow_up(report, run, (), None)
    told: list[str] = []
    outputs.attempt(lambda: told.extend(notify(step, report, culprits, past, base, plan.settings)))
    return replace(found, told=tuple(told))


@contextmanager
def _open_plan(step: Step, host: Host) -> Iterator[_Plan]:
    """Everything that can be found wrong before any time is spent measuring."""
    check_upload(step)
    with closing(Reaper()) as reaper:
        checkout = Workspace(step.workspace, step.environ, step.inputs.github_token, reaper.scratch)
        parent = checkout.base(step.event)
        if parent and step.event.is_proposal:
            checkout.obtain(parent)
        options, settings, notices = read_settings(step, checkout, parent)
        step.runner.secrets = secrets_of(options, step.environ)
        for notice in notices:
            step.runner.annotate("notice", notice.message)
        base = checkout.named(options.base_ref) if options.base_ref else parent
        if base:
            checkout.obtain(base)
        with open_store(
            options.baselines,
            step.workspace,
            step.environ,
            at=parent if step.event.is_proposal else None,
            remote=checkout.remote,
            history=checkout.history(*filter(None, [checkout.head if step.event.stores else None, base])),
        ) as store:
            past = Past(store, checkout, _job_key(step))
            if _uses_checkpoint(step, options):
                base = past.checkpoint()
                checkout.obtain(base)
            if step.event.kind == "again" and base != checkout.head and options.mode == "auto":
                options = replace(options, mode="paired")
            where = options, checkout.git, step.workspace
            lapse = partial(without_lapsed, settings, *where, runs_of=store.runs_of, obtain=checkout.obtain)
            settings, lapsed = lapse(base)
            if step.event.kind == "again" and base:
                settings = past.without_spent(base, settings, lambda commit: lapse(commit)[0])
            fingerprint = reuse.fingerprint(step, checkout, base, options, settings)
            yield _Plan(checkout, base, options, settings, store, fingerprint, (*notices, *lapsed), past)


def _origin(step: Step, plan: _Plan) -> Origin:
    origin = current_origin(step.workspace, step.environ, None if plan.options.results else plan.options.shard)
    return replace(origin, key=_job_key(step))


def _uses_checkpoint(step: Step, options: Options) -> bool:
    return step.event.kind == "again" and not options.base_ref and not options.upgrade


def _job_key(step: Step) -> str | None:
    return None if step.inputs.comment_key == "default" else step.inputs.comment_key


def _request(step: Step, host: Host, plan: _Plan) -> CheckRequest:
    origin = _origin(step, plan)
    request = CheckRequest(step.workspace, step.environ, plan.options, plan.settings, plan.store, origin, plan.base)
    request = replace(request, to_store=step.stores, isolate=host.isolate, job_python=host.python)
    return replace(request, remote=plan.checkout.remote)


def _check(step: Step, host: Host, plan: _Plan) -> Checked:
    request = _request(step, host, plan)
    with step.runner.commands_stopped() as log, errors_redacted(request):
        checked = check(replace(request, progress=Progress(log)))
    if INTERRUPTED in checked.run.problems:  # A cancelled job has seconds left, and the newer job will report.
        raise KeyboardInterrupt
    report = replace(checked.report, caveats=(*plan.notices, *checked.report.caveats))
    return masked(Checked(report, checked.run), step.runner.secrets)  # Files given as `results` may hold secrets too.


def _with_pull_names(step: Step, plan: _Plan, report: Report) -> Report:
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
