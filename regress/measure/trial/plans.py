"""Which passes a trial makes for the metrics that are wanted of it."""

from __future__ import annotations

from collections.abc import Collection
from typing import Final

from regress.measure.trial import first_call, memory
from regress.measure.trial.latency import time_calls
from regress.measure.trial.programs import run_program
from regress.measure.trial.samples import Sample
from regress.measure.trial.trial import Pass, PrecisionGoal, Trial, TrialPlan
from regress.measure.wire import Describe, ListOrigins, ReadQuantity, Verify
from regress.model import units
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, LATENCY, glob_matches
from regress.model.metrics import PEAK_MEMORY, metric_named
from regress.model.options import Options
from regress.model.settings import Settings

PHASES: Final = TrialPlan((first_call.phases,), explains=True)


def metrics_for(options: Options, settings: Settings) -> frozenset[str]:
    """`latency` stands for each case's own metric."""
    compile_times = (COMPILE_TIME, COMPILE_TIME_WARM) if options.measure_compile_time else ()
    return frozenset([LATENCY, *compile_times, *([PEAK_MEMORY] if _wants_memory(options, settings) else [])])


def _wants_memory(options: Options, settings: Settings) -> bool:
    """A rule about a metric that nobody measures would gate nothing. As everywhere, a flag beats a rule."""
    if options.measure_memory or "measure_memory" in options.flags:
        return options.measure_memory
    return any(rule.metric != "*" and glob_matches(rule.metric, PEAK_MEMORY) for rule in settings.rules)


def plan_for(metrics: Collection[str], goal: PrecisionGoal) -> TrialPlan:
    compiles = any(metric != LATENCY and metric_named(metric).unit == "s" for metric in metrics)
    passes: list[Pass] = [first_call.cold if compiles else first_call.untimed, _check_origins]
    if LATENCY in metrics:
        passes += [time_calls, run_program, _read_quantity]
    passes += [_describe, first_call.note_compile]
    if PEAK_MEMORY in metrics:
        passes.append(memory.peak)
    if COMPILE_TIME_WARM in metrics:
        passes.append(first_call.warm)
    return TrialPlan((*passes, _verify), goal)


def _check_origins(trial: Trial) -> None:
    if any(map(trial.is_first, trial.participants)):
        trial.check_origins({each.name: trial.turn.give(each).ask(ListOrigins()) for each in trial.participants})


def _read_quantity(trial: Trial) -> None:
    for participant, result in trial.results.items() if trial.subject == "quantity" else ():
        value = trial.turn.give(participant).ask(ReadQuantity())
        factor = participant.side.cases[trial.record.case].factor
        result.samples[trial.record.metric] = Sample(float("nan") if value is None else units.scaled(value, factor))


def _describe(trial: Trial) -> None:
    for participant, result in trial.results.items():
        facts = trial.turn.give(participant).ask(Describe(inspect=trial.is_first(participant)))
        result.facts = facts if facts["structure"] else participant.side.facts.setdefault(repr(facts), facts)


def _verify(trial: Trial) -> None:
    """Once a job, from a new set-up: a wrong kernel that overwrites its input misleads the reference after it."""
    for participant, result in trial.results.items():
        if result.shares_inputs and trial.is_first(participant):
            trial.enter("any", [participant])
            participant.ask(Verify())
