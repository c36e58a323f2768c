"""Runs a job: once on this machine, or once for each target. A process believes in one card from its first import."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from regress.judge.kernels.compiles import with_compile_counts
from regress.judge.kernels.planning import compiles_to_time
from regress.judge.merge import merge
from regress.measure import Job, JobSpec, Testbed
from regress.model.errors import RegressError
from regress.model.launches import target_of
from regress.model.run import Run
from regress.pipeline.budget import bounding_git
from regress.pipeline.request import INTERRUPTED, CheckRequest
from regress.pipeline.sampling import Sampler
from regress.pipeline.schedule import History, Schedule


def run_job(request: CheckRequest, testbed: Testbed, spec: JobSpec, history: History, *, explains: bool = True) -> Run:
    options = spec.options
    if not options.target:
        return with_compile_counts(
            Schedule(request, _open_job(request, testbed, spec), history, explains=explains).measure()
        )
    if options.command:
        raise RegressError("--target needs a Python suite, and cannot see into --command. Give only one of the two.")
    runs: list[Run] = []
    for target in options.target:
        is_wanted = spec.only is None or target in map(target_of, spec.only)
        if is_wanted and not (runs and INTERRUPTED in runs[-1].problems):
            one = replace(request, options=replace(options, target=(target,)))
            runs.append(_run_for_target(one, _open_job(one, testbed, replace(spec, options=one.options)), history))
    if options.k and any(run.rows for run in runs):  # A pattern may name the cases of one target.
        runs = [run for run in runs if run.rows or {note.code for note in run.problems} != {"no_cases"}]
    joined = merge([replace(run, origin=replace(run.origin, shard=None)) for run in runs])
    selection = tuple(dict.fromkeys(pattern for run in runs for pattern in run.selection))
    return with_compile_counts(replace(joined, origin=runs[0].origin, selection=selection))


def _open_job(request: CheckRequest, testbed: Testbed, spec: JobSpec) -> Job:
    with bounding_git(request):
        return testbed.open_job(spec, merge)


def _run_for_target(request: CheckRequest, job: Job, history: History) -> Run:
    schedule = Schedule(request, job, history, explains=False)
    run = schedule.measure()
    programs = compiles_to_time(run, every_kernel=job.spec.to_store or job.spec.base is None)
    if not (request.options.measure_compile_time and programs) or INTERRUPTED in run.problems:
        return run
    times = job.compile_times(programs)
    sampler = Sampler(request, job, family=len(programs) * len(request.options.target))
    with closing(times), request.progress.never_silent(), schedule.until_stopped():
        sampler.begin(times, list(programs), "Timing compiles")
        sampler.go_on(times, () if run.base else history(run))
    found, run = times.measurements(), schedule.final_run()
    base = run.base and replace(run.base, rows=(*run.base.rows, *found.base))
    return replace(run, rows=(*run.rows, *found.head), base=base)
