"""The main job: measure or read head, find what to set it against, and judge."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from regress.git import Git
from regress.judge.compare import compare
from regress.measure.checkouts.checkouts import Checkouts
from regress.model.errors import RegressError
from regress.model.key import LATENCY
from regress.model.merge import merge
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.run import Row, Run
from regress.pipeline.base_commit import knows_default_branch, named_base, usual_base
from regress.pipeline.commands import CommandSchedule
from regress.pipeline.request import BASE_FAILED, Checked, CheckRequest
from regress.pipeline.suites import History, SuiteSchedule
from regress.store.select import choose

__all__ = ["CheckRequest", "Checked", "check", "measure"]

_LAST_CHANGE_ONLY = Note(
    "base_guessed", "There is no main or master branch, so only the last change was measured. Name --base-ref for more."
)


def check(job: CheckRequest) -> Checked:
    git = Git.around(job.root, job.environ)
    named = job.base_commit or (named_base(git, job.options.base_ref) if job.options.base_ref else None)

    def history(run: Run) -> list[Run]:
        return choose(job.store, git, named, run if run.rows else None) if job.store else []

    if job.options.results:
        run, base = _read(job), named
    else:
        base = _to_measure(job, git, named)
        history(Run(()))  # An unreadable store is better found now than after the trials.
        run = measure(job, base, history)
        if base and not named and git and not knows_default_branch(git):
            run = replace(run, caveats=(*run.caveats, _LAST_CHANGE_ONLY))
    stored = _asked_for(history(run), run, job.options)
    report = compare(stored, run, job.settings, stored=True)
    if job.options.base_ref and report.outcome == "no_baseline":  # Two sides were asked for, and none can stand in.
        failed = [note for note in run.caveats if note.code == BASE_FAILED]
        others = tuple(note for note in run.caveats if note not in failed)
        run = replace(run, problems=(*run.problems, *failed), caveats=others)
        report = compare(stored, run, job.settings, stored=True)
    return Checked(replace(report, reproduce=_reproduce(job.options, base or named)), run)


def measure(job: CheckRequest, base: str | None = None, history: History = lambda run: ()) -> Run:
    """Measure head, and beside it the commit `base` if one is given."""
    with closing(Checkouts(job.root, job.environ, job.options, job.progress, isolate=job.isolate)) as checkouts:
        if job.options.command:
            return CommandSchedule(job, checkouts, base).measure()
        return SuiteSchedule(job, checkouts, base, history).measure()


def _to_measure(job: CheckRequest, git: Git | None, named: str | None) -> str | None:
    is_rerun = git is not None and job.base_commit is not None and job.base_commit == git.resolve("HEAD")
    if job.options.mode == "stored" or is_rerun:
        return None
    base = named or usual_base(git)
    if base is None and job.options.mode == "paired" and not job.to_store:
        raise RegressError("--mode paired found no earlier commit to measure. Name one with --base-ref.")
    return base


def _read(job: CheckRequest) -> Run:
    from regress.formats.registry import read_all

    if job.options.command:
        raise RegressError("--results judges files without measuring, so --command would be ignored. Give only one.")
    run = merge(read_all(job.options.results, job.root))
    return run if run.format == "regress" and run.origin.commit else replace(run, origin=job.origin)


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


def _reproduce(options: Options, base: str | None) -> tuple[str, ...]:
    if options.results:
        return ()
    words = ["regress", "check", *options.suite]
    if options.mode != "auto":
        words += ["--mode", options.mode]
    if base:
        words += ["--base-ref", base[:12]]
    if options.measure_compile_time:
        words.append("--measure-compile-time")
    for flag, value in (("--setup", options.setup), ("--command", options.command)):
        words += [flag, value] if value else []
    return tuple(words)
