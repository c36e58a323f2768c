"""The main job: measure or read head, find what to set it against, and judge."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from regress.git import Git
from regress.judge.compare import compare
from regress.model.errors import RegressError
from regress.model.merge import merge
from regress.model.run import Run
from regress.pipeline.base_commit import choose_base, open_checkouts
from regress.pipeline.commands import CommandSchedule
from regress.pipeline.redaction import redacted
from regress.pipeline.reproduce import reproduce
from regress.pipeline.request import Checked, CheckRequest
from regress.pipeline.stored import StoredJobs
from regress.pipeline.suites import History, SuiteSchedule


def check(request: CheckRequest) -> Checked:
    git = Git.around(request.root, request.environ)
    base = choose_base(request, git)
    stored = StoredJobs(request, git, base)
    if request.options.results:
        run = _read(request)
    else:
        stored.like(Run(()))  # An unreadable store is better found now than after the trials.
        run = measure(request, base.to_measure, stored.like)
    run = replace(run, caveats=(*run.caveats, *base.caveats))
    report = stored.described(compare(stored.baseline_of(run), run, request.settings, stored=True))
    return Checked(replace(report, reproduce=reproduce(request, base.to_measure or base.named)), run)


def measure(request: CheckRequest, base: str | None = None, history: History = lambda run: ()) -> Run:
    """Measure head, and beside it the commit `base` if one is given."""
    with closing(open_checkouts(request)) as checkouts:
        if request.options.command:
            return redacted(CommandSchedule(request, checkouts, base).measure(), request)
        return redacted(SuiteSchedule(request, checkouts, base, history).measure(), request)


def _read(job: CheckRequest) -> Run:
    from regress.formats.registry import read_all

    if job.options.command:
        raise RegressError("--results judges files without measuring, so --command would be ignored. Give only one.")
    run = merge(read_all(job.options.results, job.root))
    return run if run.format == "regress" and run.origin.commit else replace(run, origin=job.origin)
