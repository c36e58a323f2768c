"""Finds out whether one core would hide a change in how many cores a program keeps busy.

Threads that are ready to run are counted, and not processor time, so the answer also holds on a busy machine.
"""

from __future__ import annotations

from collections.abc import Mapping
from statistics import fmean
from typing import Final

from regress.measure.lockstep.trial import Trial
from regress.measure.record import BASE, HEAD
from regress.measure.shared.descendants import Descendants
from regress.measure.wire import R, Request, Reset, RunProgram
from regress.measure.workers.side import Side
from regress.model.notes import Note

_SAMPLE_S: Final = 0.001
#: The sides differ if one keeps this many times as many threads busy, in so many runs in a row.
_DIFFERENT: Final = 1.1
_RUNS: Final = 3
_PARALLEL: Final = 1.5

_ONE_CORE: Final = Note(
    "one_core",
    "The program keeps several cores busy, and was timed on one. To time how well it uses them, give it parallel=True.",
)


def watch(trial: Trial, side: Side, request: Request[R]) -> tuple[R, float]:
    """The reply to a request that runs a program on all cores, and how many of its threads were busy on average."""
    processes, counts = Descendants(side.connection.pid), []
    pending = trial.turn.give(side).connection.send(request)
    with side.blame():
        while not pending.is_done(_SAMPLE_S):
            counts.append(processes.runnable())
    return side.result(pending), fmean([count for count in counts if count] or [1])


def choose_cores(trial: Trial, busy: Mapping[Side, float]) -> None:
    """Have whole runs take turns if the sides differ. `busy` is what `watch` found in a first run of each."""
    busier = _busier(busy)
    again = ({side: _run_again(trial, side) for side in busy} for _ in range(_RUNS - 1))
    differs = busier is not None and all(_busier(each) is busier for each in again)
    trial.record.whole_runs |= differs
    for side, count in busy.items():
        if differs:
            side.trial_caveats.append(_note_difference(busy))
        elif count >= _PARALLEL:
            side.trial_caveats.append(_ONE_CORE)


def _note_difference(busy: Mapping[Side, float]) -> Note:
    counts = {side.name: count for side, count in busy.items()}
    return Note(
        "parallelism_changed",
        f"Base has work for {counts[BASE]:.1f} cores at a time, and head for {counts[HEAD]:.1f}. "
        "The times show this only as far as that many cores were free.",
    )


def _run_again(trial: Trial, side: Side) -> float:
    trial.ask(side, Reset())
    return watch(trial, side, RunProgram([]))[1]


def _busier(busy: Mapping[Side, float]) -> Side | None:
    return max(busy, key=busy.__getitem__) if max(busy.values()) > _DIFFERENT * min(busy.values()) else None
