"""The passes that set a case up and make its first call, which is where it compiles."""

from __future__ import annotations

from typing import Final

from regress.measure.trial.lockstep import Participant, in_slices
from regress.measure.trial.samples import Sample
from regress.measure.trial.trial import Trial
from regress.measure.worker.case import AfterFirstCall, CacheState, FirstCall, FirstCallReport
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, LATENCY
from regress.model.notes import Note

#: A first call this long, and this many times a later one, compiled something, although no known compiler ran.
LONG_FIRST_CALL_S: Final = 0.05
LONG_FIRST_CALL_RATIO: Final = 20
UNKNOWN_COMPILER: Final = Note(
    "unknown_compiler", "No known compiler ran: the compile time is a slow first call, whose caches may not be empty."
)

_FirstCalls = dict[Participant, tuple[float, FirstCallReport]]


def untimed(trial: Trial) -> None:
    """Over whatever earlier trials left in the case's caches."""
    found = _first_calls(trial, "any", sliced=False)
    trial.record.tuned |= any(report["is_tuned"] for _, report in found.values())


def cold(trial: Trial) -> None:
    sliced = len(trial.participants) > 1
    for participant, (seconds, report) in _first_calls(trial, "cold", sliced=sliced).items():
        result, compiled = trial.results[participant], report["compiled"]
        result.cold = report
        result.samples |= {metric: Sample(value) for metric, value in compiled["metrics"].items()}
        _keep(trial, participant, COMPILE_TIME, seconds, report)
        trial.record.retune |= report["is_tuned"]
        if not (sliced and _is_sliceable(trial)):  # Clocks inside a sliced process count its frozen time too.
            result.phases = compiled["phases"]


def note_compile(trial: Trial) -> None:
    """Whether the cold first call compiled. Without a known compiler, only the later calls' time can tell."""
    for participant, result in trial.results.items():
        if result.cold is None:
            continue
        if result.cold["has_compiled"]:
            result.compiles = True
            continue
        if LATENCY in result.samples:
            least = max(LONG_FIRST_CALL_S, LONG_FIRST_CALL_RATIO * result.samples[LATENCY].value)
            result.compiles = not result.cold["on_device"] and result.samples[COMPILE_TIME].value >= least
        else:
            result.compiles = trial.record.side(participant.name).has_compile
        if result.compiles:
            participant.caveats.append(UNKNOWN_COMPILER)


def warm(trial: Trial) -> None:
    """Again from a new set-up, over the caches that the cold call filled."""
    # A worker that does not fork can be made to forget only what a known compiler holds in memory.
    if any(
        result.compiles and result.cold and (result.cold["has_compiled"] or not participant.side.shares_worker)
        for participant, result in trial.results.items()
    ):
        for participant, (seconds, report) in _first_calls(trial, "warm", sliced=len(trial.participants) > 1).items():
            _keep(trial, participant, COMPILE_TIME_WARM, seconds, report)


def phases(trial: Trial) -> None:
    """A cold compile that is not sliced, for the compiler's own clocks."""
    for participant, (_, report) in _first_calls(trial, "cold", sliced=False).items():
        trial.results[participant].phases = report["compiled"]["phases"]


def _first_calls(trial: Trial, cache: CacheState, *, sliced: bool) -> _FirstCalls:
    """Empty for a program or a quantity."""
    trial.enter(cache)
    if trial.subject != "calls":
        return {}
    if cache == "cold":
        trial.prime({participant: ready["to_prime"] for participant, ready in trial.ready.items()}, restart=True)
    with trial.progress.activity("making first calls" if cache == "any" else "compiling"):
        if sliced and _is_sliceable(trial):
            calls = in_slices(trial.participants, FirstCall(), trial.turn, trial.rng)
            seconds = [call.seconds if call.turns > 1 else call.pending.result() for call in calls]
        else:
            seconds = [trial.turn.give(participant).ask(FirstCall()) for participant in trial.participants]
    reports = {each: trial.turn.give(each).ask(AfterFirstCall(cache)) for each in trial.participants}
    trial.prime({participant: report["to_prime"] for participant, report in reports.items()}, restart=cache == "cold")
    return {participant: (took, reports[participant]) for participant, took in zip(reports, seconds, strict=True)}


def _is_sliceable(trial: Trial) -> bool:
    return all(ready["sliceable"] for ready in trial.ready.values())


def _keep(trial: Trial, participant: Participant, metric: str, seconds: float, report: FirstCallReport) -> None:
    result = trial.results[participant]
    result.samples[metric], result.counters[metric] = Sample(seconds), report["counters"]
    result.refusals |= {name: Note(*remark) for name, remark in report["compiled"]["refusals"].items()}
