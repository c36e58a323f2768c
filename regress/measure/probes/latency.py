"""The time of a Python function's call, and of its reference's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import exp
from typing import Final

from regress.measure.lockstep import samples
from regress.measure.lockstep.blocks import TimedFunction, time_blocks
from regress.measure.lockstep.trial import PrecisionGoal, Trial
from regress.measure.probes import profile
from regress.measure.probes.probe import Probe, Profiling
from regress.measure.record import BASE, HEAD, Sample
from regress.measure.wire import BeforeTiming, MakeRoom, UseWallClock
from regress.measure.workers.side import Side
from regress.model.key import LATENCY
from regress.model.notes import Note

#: A quick profile takes this share of a full one's time. That is enough where exact counts are most of the answer.
_QUICK: Final = 0.1


def measure(trial: Trial) -> None:
    if trial.subject != "calls":
        return
    checked = trial.ask_each(BeforeTiming())
    _agree_on_timer(trial, {each.name: checked[each]["timer"] for each in checked})
    for side, result in trial.results.items():
        result.checked = checked[side]
    trial.ask_all_at_once(MakeRoom())
    time_calls(trial)


def time_calls(trial: Trial) -> None:
    """Of a case that is set up and checked."""
    timed = time_blocks([TimedFunction(each) for each in trial.sides], trial, trial.plan.goal)
    for result, own in zip(trial.results.values(), timed, strict=True):
        result.samples[LATENCY] = Sample(own.value(), own.total(), trend=own.trend())
    if len(timed) > 1:
        by_name = {side.name: own for side, own in zip(trial.sides, timed, strict=True)}
        trial.log_ratios[LATENCY] = samples.log_ratio(by_name[BASE], by_name[HEAD])
    for side, result in trial.results.items():
        if result.checked and result.checked["has_reference"] and (side.name == HEAD or len(timed) == 1):
            _time_reference(trial, side)


def _agree_on_timer(trial: Trial, timers: Mapping[str, str]) -> None:
    """Two timers do not measure the same thing, as when one side has left the GPU."""
    if len(set(timers.values())) > 1:
        trial.ask_each(UseWallClock())
        message = f"Base's timer is {timers[BASE]} and head's is {timers[HEAD]}, so wall times were compared."
        for side in trial.sides:
            side.trial_caveats.append(Note("timer_changed", message))


def _time_reference(trial: Trial, side: Side) -> None:
    """This comes after the case's own blocks, so that an edit to the reference cannot move the case's latency."""
    functions = [TimedFunction(side), TimedFunction(side, reference=True)]
    speedup = exp(samples.log_ratio(*time_blocks(functions, trial, PrecisionGoal())))
    found = trial.results[side].samples
    found[LATENCY] = replace(found[LATENCY], reference=found[LATENCY].value * speedup)


PROBE: Final = Probe(
    (LATENCY,), measure, explain={LATENCY: Profiling(profile.calls, quick=partial(profile.calls, share=_QUICK))}
)
