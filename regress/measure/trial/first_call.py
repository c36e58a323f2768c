"""The passes that set a case up and make its first call, which is where it compiles."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Final

from regress.measure.processes.process import Failure
from regress.measure.trial.lockstep import Participant, TurnLock, in_slices
from regress.measure.trial.samples import Sample
from regress.measure.trial.trial import RestartTrial, Trial
from regress.measure.wire import LONG_FIRST_CALL_S, AfterFirstCall, CacheState, FirstCall, FirstCallReport
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, LATENCY
from regress.model.notes import Note

#: A long first call that is this many times a later one compiled something, although no known compiler ran.
LONG_FIRST_CALL_RATIO: Final = 20

#: One trial alone shows a compile if it is this long, which a busy machine's pause is not.
SURE_FIRST_CALL_S: Final = 0.2

_SLOW_FIRST_CALL: Final = Note(
    "unknown_compiler", "No known compiler ran: the compile time is a slow first call, whose caches may not be empty."
)
NOT_WARM: Final = Note("declined", "The compile was not warm: the code was still in memory, and no cache was read.")

_FirstCalls = dict[Participant, tuple[float, FirstCallReport]]


def untimed(trial: Trial) -> None:
    """Over whatever earlier trials left in the case's caches."""
    found = _first_calls(trial, "any", sliced=False)
    trial.record.tuned |= any(report["is_tuned"] for _, report in found.values())


def cold(trial: Trial) -> None:
    found = _first_calls(trial, "cold", sliced=True)
    was_sliced = _is_sliceable(trial)
    for participant, (seconds, report) in found.items():
        result, compiled = trial.results[participant], report["compiled"]
        result.cold = report
        result.samples |= {metric: Sample(value) for metric, value in compiled["metrics"].items()}
        _keep(trial, participant, COMPILE_TIME, seconds, report)
        trial.record.retune |= report["is_tuned"]
        if not was_sliced:  # Clocks inside a sliced process count its frozen time too.
            result.phases = compiled["phases"]


def note_compile(trial: Trial) -> None:
    """Whether the cold first call compiled. Without a known compiler, only the later calls' time can tell."""
    for participant, result in trial.results.items():
        if result.cold is None:
            continue
        result.compiles = result.cold["has_compiled"] or _is_unknown_compile(trial, participant, result.cold)
    _renew_shared_workers(trial, _compiled(trial))


def _is_unknown_compile(trial: Trial, participant: Participant, report: FirstCallReport) -> bool:
    """The judge refuses such a row if its first trial is far slower than the rest, so the row must not vanish then."""
    side, samples = trial.record.side(participant.name), trial.results[participant].samples
    seconds, caches = samples[COMPILE_TIME].value, report["other_caches"]
    if "unknown_compiler" in side.caveats and side.caveats["unknown_compiler"] != _SLOW_FIRST_CALL:
        return True
    if LATENCY not in samples:
        return side.has_compile
    if seconds < max(LONG_FIRST_CALL_S, LONG_FIRST_CALL_RATIO * samples[LATENCY].value):
        return False
    if report["on_device"] and not caches:  # A device loads its libraries at their first use.
        return False
    if side.compiles:
        participant.caveats.append(_SLOW_FIRST_CALL)
    elif caches:
        participant.caveats.append(_suspecting(f"It wrote to {' and '.join(caches)}."))
    elif seconds >= SURE_FIRST_CALL_S and not report["imported"]:  # A first import also writes its bytecode.
        participant.caveats.append(_suspecting("Any cache of its own lies outside TMPDIR and the usual places."))
    else:
        participant.caveats.append(_SLOW_FIRST_CALL)
    return True


def _suspecting(cache: str) -> Note:
    return Note(_SLOW_FIRST_CALL.code, f"{_SLOW_FIRST_CALL.message} {cache}")


def warm(trial: Trial) -> None:
    """Again from a new set-up, over the caches that the cold call filled."""
    # Nothing tells whether a worker that does not fork still holds an unknown compiler's code in memory.
    if not any(report["has_compiled"] or not each.side.shares_worker for each, report in _compiled(trial).items()):
        return
    for participant, (seconds, report) in _first_calls(trial, "warm", sliced=True).items():
        _keep(trial, participant, COMPILE_TIME_WARM, seconds, report)
        result = trial.results[participant]
        if result.counters[COMPILE_TIME] and not report["counters"]:
            result.refusals[COMPILE_TIME_WARM] = NOT_WARM
    _renew_shared_workers(trial, _compiled(trial))


def _compiled(trial: Trial) -> dict[Participant, FirstCallReport]:
    return {each: result.cold for each, result in trial.results.items() if result.compiles and result.cold}


def _renew_shared_workers(trial: Trial, reports: Mapping[Participant, FirstCallReport]) -> None:
    """A worker that does not fork, and cannot forget what the case compiled, would never compile it again."""
    lasting = [each.side for each, report in reports.items() if report["has_compiled"] and not report["can_forget"]]
    stale = [side for side in lasting if side.shares_worker]
    if stale:
        trial.leave()
    for side in stale:
        side.close()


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
    turns = _RecordedTurns(trial.turn)
    with trial.progress.activity("making first calls" if cache == "any" else "compiling"), _advising(trial):
        if sliced and _is_sliceable(trial):
            calls = in_slices(trial.participants, FirstCall(), turns, trial.rng)
            seconds = [call.seconds if call.turns > 1 else call.pending.result() for call in calls]
        else:
            seconds = [trial.turn.give(participant).ask(FirstCall()) for participant in trial.participants]
    reports = {
        each: trial.turn.give(each).ask(AfterFirstCall(cache, turns.frozen(each))) for each in trial.participants
    }
    try:
        trial.prime({each: report["to_prime"] for each, report in reports.items()}, restart=cache == "cold")
    except RestartTrial:
        _renew_shared_workers(trial, reports)
        raise
    return {participant: (took, reports[participant]) for participant, took in zip(reports, seconds, strict=True)}


class _RecordedTurns(TurnLock):
    """Notes when each side stood still, by `perf_counter`, which is one clock for all processes."""

    def __init__(self, lock: TurnLock) -> None:
        self._lock, self._turns = lock, list[tuple[Participant, float]]()

    def give(self, participant: Participant) -> Participant:
        self._turns.append((participant, time.perf_counter()))
        return self._lock.give(participant)

    def frozen(self, participant: Participant) -> list[list[float]]:
        return [[start, end] for (holder, start), (_, end) in pairwise(self._turns) if holder is not participant]


@contextmanager
def _advising(trial: Trial) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        advice = next((ready["timeout_advice"] for each, ready in trial.ready.items() if each.failure is failure), "")
        if failure.note.code == "timeout" and advice:
            failure.note = Note("timeout", f"{failure.note.message.rstrip('.')}. {advice}")
        raise


def _is_sliceable(trial: Trial) -> bool:
    """Freezing would upset an autotuner's timings on a device, so there an earlier trial must have shown none."""
    tunes_nothing = not trial.record.retune and all(trial.record.side(e.name).has_compile for e in trial.participants)
    return len(trial.participants) > 1 and (tunes_nothing or all(ready["sliceable"] for ready in trial.ready.values()))


def _keep(trial: Trial, participant: Participant, metric: str, seconds: float, report: FirstCallReport) -> None:
    result = trial.results[participant]
    result.samples[metric], result.counters[metric] = Sample(seconds), report["counters"]
    result.refusals |= {name: Note(*remark) for name, remark in report["compiled"]["refusals"].items()}
