"""The main job: measure or read head, find what to set it against, and judge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from regress.git import Git
from regress.judge.compare import compare
from regress.judge.merge import merge
from regress.measure import WORKSPACE, JobSpec
from regress.model.errors import RegressError
from regress.model.key import CaseId
from regress.model.run import Run
from regress.model.shards import digest_of
from regress.pipeline.base_commit import BaseCommit, choose_base, open_testbed
from regress.pipeline.budget import bounding_git, unstarted_run
from regress.pipeline.packages import name_packages, upgrade_note
from regress.pipeline.redaction import masked, redact, secrets_of
from regress.pipeline.reproduce import reproduce
from regress.pipeline.request import Checked, CheckRequest
from regress.pipeline.schedule import History
from regress.pipeline.stored import StoredJobs
from regress.pipeline.tags import with_tags
from regress.pipeline.targets import run_job
from regress.reaper import OutOfTime


def check(request: CheckRequest) -> Checked:
    try:
        return _check(request)
    except OutOfTime:  # While base or the store was fetched.
        run = unstarted_run(request)
        return Checked(compare((), run, request.settings, stored=True), run)


def _check(request: CheckRequest) -> Checked:
    git = Git.around(request.root, request.environ)
    if request.options.upgrade and not request.options.results:
        return _check_upgrade(request, git)
    with bounding_git(request):
        base = choose_base(request, git)
    stored = StoredJobs(request, git, base)
    if request.options.results:
        run = _read(request)
    else:
        with bounding_git(request):
            stored.like(Run(()))  # An unreadable store is better found now than after the trials.
            trial_s = stored.trial_times()
        run = measure(request, base.to_measure, stored.like, trial_s=trial_s)
    run = replace(run, caveats=(*run.caveats, *base.caveats))
    report = compare(stored.baseline_of(run), run, request.settings, stored=True, base_commit=base.named)
    report = with_tags(stored.with_commits_behind(report), request, git, base.named)
    words, spent = reproduce(request, base), dict(request.progress.time_spent)
    return Checked(replace(report, reproduce=words, time_spent=spent), run)


def _check_upgrade(request: CheckRequest, git: Git | None) -> Checked:
    """Stored runs play no part. Base is head's own code, unless the user or an event names another commit."""
    options = request.options
    if git is None or git.resolve("HEAD") is None or options.mode == "stored":
        raise RegressError("--upgrade measures a commit twice. Run it in a git repository, and without --mode stored.")
    paired = replace(request, options=replace(options, mode="paired"), to_store=False)
    with bounding_git(request):
        base = choose_base(paired, git) if options.base_ref or request.base_commit else BaseCommit(None, None)
    run = measure(paired, base.to_measure or WORKSPACE, upgrade=options.upgrade)
    run = replace(run, caveats=(*run.caveats, *base.caveats))
    if run.base and not base.to_measure:
        run = replace(run, base=replace(run.base, origin=run.origin))
    report = compare((), run, request.settings, stored=True, base_commit=base.named)
    words, spent = reproduce(request, base._replace(named=base.to_measure)), dict(request.progress.time_spent)
    return Checked(replace(report, reproduce=words, time_spent=spent), run)


def measure(
    request: CheckRequest,
    base: str | None = None,
    history: History = lambda run: (),
    upgrade: Sequence[str] = (),
    trial_s: Mapping[CaseId, float] | None = None,
) -> Run:
    """Measure head, with `upgrade` installed, and beside it the commit `base` if one is given."""
    with closing(open_testbed(request)) as testbed:
        spec = JobSpec(request.options, base, to_store=request.to_store, upgrade=upgrade, trial_s=trial_s or {})
        try:
            run = run_job(request, testbed, spec, history)
        except OutOfTime:  # While base was fetched.
            return unstarted_run(request)
        run = replace(name_packages(run, request, testbed), split=digest_of(spec.trial_s))
        notes = [upgrade_note(upgrade, run, testbed)] if upgrade else []
        return redact(replace(run, caveats=(*notes, *run.caveats, *testbed.caveats)), request)


def _read(request: CheckRequest) -> Run:
    from regress.formats.registry import read_all

    if request.options.command:
        raise RegressError("--results judges files without measuring, so --command would be ignored. Give only one.")
    run = merge(read_all(request.options.results, request.root))
    run = masked(run, secrets_of(request.options, request.environ))
    origin = run.origin if run.format == "regress" and run.origin.commit else request.origin
    return replace(run, origin=replace(origin, key=request.origin.key or run.origin.key))
