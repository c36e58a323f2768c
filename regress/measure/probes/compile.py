"""Compile time: a first call from empty compiler caches, and another from a new set-up over the filled caches.

What the set-up compiled is added to each, since most suites call a kernel once before they time it.
"""

from __future__ import annotations

from functools import partial
from typing import Final, Literal

from regress.measure.lockstep import passes
from regress.measure.lockstep.trial import FirstCallResult, Trial, TrialPlan, TrialResult
from regress.measure.lockstep.turns import in_slices
from regress.measure.probes import profile
from regress.measure.probes.probe import Probe, Profiling
from regress.measure.record import Sample
from regress.measure.wire import LONG_FIRST_CALL_S, CacheState, ProfileFirstCall
from regress.measure.workers.side import Side
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, KERNEL_COUNT, LATENCY
from regress.model.metrics import HELION_COMPILE_TIME
from regress.model.notes import Note
from regress.model.structure import GRAPH_BREAKS, RECOMPILES

#: A long first call that is this many times a later one compiled something, although no known compiler ran.
LONG_FIRST_CALL_RATIO: Final = 20

#: A first call this long is taken for a compile after one trial, since a busy machine's pauses are shorter.
SURE_FIRST_CALL_S: Final = 0.2

_SLOW_FIRST_CALL: Final = Note(
    "unknown_compiler", "No known compiler ran: the compile time is a slow first call, whose caches may not be empty."
)
NOT_WARM: Final = Note("declined", "The compile was not warm: the code was still in memory, and no cache was read.")
_WHOLE_SET_UP: Final = Note(
    "compiled_in_set_up", "The set-up ran a compiler that regress cannot follow, so all of it counts as compile time."
)

_Part = Literal["compiling_s", "whole_s"] | None


def measure(trial: Trial) -> None:
    """The cold call is the trial's first call, which has been made by now."""
    compiled, set_up = {}, _set_up_part(trial)
    for side, result in trial.results.items():
        if result.first_call is None:
            continue
        report = result.first_call.report
        result.samples |= {metric: Sample(value) for metric, value in report["compiled"]["metrics"].items()}
        _keep(result, COMPILE_TIME, result.first_call, set_up)
        if not result.first_call.was_sliced:  # Clocks inside a sliced process count its frozen time too.
            result.phases = report["compiled"]["phases"]
        result.compiles = report["has_compiled"] or _is_unknown_compile(trial, side, result.first_call)
        if result.compiles:
            compiled[side] = report
    passes.replace_used_workers(trial, compiled)
    # A worker that does not fork may still hold an unknown compiler's code in memory, and nothing would show it.
    can_repeat = any(report["has_compiled"] or not each.shares_worker for each, report in compiled.items())
    has_no_cache = all(COMPILE_TIME_WARM in trial.record.side(each.name).refusals for each in trial.sides)
    if can_repeat and COMPILE_TIME_WARM in trial.plan.metrics and not has_no_cache:
        _measure_warm(trial, set_up)
        passes.replace_used_workers(trial, compiled)


def _set_up_part(trial: Trial) -> _Part:
    """What counts of the set-up. It is the same for both sides, so that a compile which only moved is no change."""
    times = [result.first_call.report["set_up"] for result in trial.results.values() if result.first_call]
    compiling = [each["compiling_s"] for each in times if each["has_compiled"]]
    if all(compiling):
        return "compiling_s" if compiling else None
    for side in trial.sides:
        side.trial_caveats.append(_WHOLE_SET_UP)
    return "whole_s"


def _measure_warm(trial: Trial, set_up: _Part) -> None:
    for side, first in passes.first_calls(trial, "warm", may_slice=True).items():
        result = trial.results[side]
        _keep(result, COMPILE_TIME_WARM, first, set_up)
        if result.counters[COMPILE_TIME] and not first.report["counters"]:
            result.refusals[COMPILE_TIME_WARM] = NOT_WARM


def _keep(result: TrialResult, metric: str, first: FirstCallResult, set_up: _Part) -> None:
    seconds = first.seconds + (first.report["set_up"][set_up] if set_up else 0.0)
    result.samples[metric], result.counters[metric] = Sample(seconds), first.report["counters"]
    result.refusals |= {name: Note(*remark) for name, remark in first.report["compiled"]["refusals"].items()}


def _is_unknown_compile(trial: Trial, side: Side, first: FirstCallResult) -> bool:
    """Whether the first call was so much slower than later ones that an unknown compiler must have run.

    Once a cache is suspected, the answer stays yes. The judge refuses a row whose first trial is far slower than the
    rest, and could not do so if the row vanished.
    """
    earlier, samples, report = trial.record.side(side.name), trial.results[side].samples, first.report
    seconds, caches = first.seconds, report["other_caches"]
    if "unknown_compiler" in earlier.caveats and earlier.caveats["unknown_compiler"] != _SLOW_FIRST_CALL:
        return True
    if LATENCY not in samples:
        return earlier.has_compile
    if seconds < max(LONG_FIRST_CALL_S, LONG_FIRST_CALL_RATIO * samples[LATENCY].value):
        return False
    if earlier.compiles:
        side.trial_caveats.append(_SLOW_FIRST_CALL)
    elif caches:
        side.trial_caveats.append(_with_hint(f"It wrote to {' and '.join(caches)}."))
    elif seconds >= SURE_FIRST_CALL_S and not report["imported"]:  # A first import also writes its bytecode.
        side.trial_caveats.append(_with_hint("Any cache of its own lies outside TMPDIR and the usual places."))
    else:
        side.trial_caveats.append(_SLOW_FIRST_CALL)
    return True


def _with_hint(cache: str) -> Note:
    return Note(_SLOW_FIRST_CALL.code, f"{_SLOW_FIRST_CALL.message} {cache}")


def explain(trial: Trial, metric: str, cache: CacheState) -> None:
    """Sample a first call. Each trial gives one batch."""
    if cache == "warm":
        passes.begin(trial)
    trial.profiles_set_up = trial.record.slices_set_up
    trial.enter(cache)
    if trial.subject != "calls":
        return
    trial.prime(trial.ready, restart=True)
    if len(trial.sides) > 1 and trial.is_sliceable:
        in_slices(trial.sides, ProfileFirstCall(), trial.turn, trial.rng)
    else:
        trial.ask_each(ProfileFirstCall())
    for side, batches in profile.collect(trial, [[0]]).items():
        trial.profile(side, metric).stacks += batches


def _time_phases(trial: Trial) -> None:
    for side, first in passes.first_calls(trial, "cold", may_slice=False).items():
        trial.results[side].phases = first.report["compiled"]["phases"]


#: A cold compile that is not sliced, so that the compiler's own clocks tell which phase grew.
PHASES: Final = TrialPlan((_time_phases,), explains=True)

PROBE: Final = Probe(
    (COMPILE_TIME, COMPILE_TIME_WARM),
    measure,
    explain={
        COMPILE_TIME: Profiling(partial(explain, metric=COMPILE_TIME, cache="cold"), trials=4),
        COMPILE_TIME_WARM: Profiling(partial(explain, metric=COMPILE_TIME_WARM, cache="warm"), trials=4),
    },
    needs="cold",
    disturbs=True,
    byproducts=(HELION_COMPILE_TIME, KERNEL_COUNT, GRAPH_BREAKS, RECOMPILES),
    timers={COMPILE_TIME: "first_call", COMPILE_TIME_WARM: "first_call", HELION_COMPILE_TIME: "compiler"},
)
