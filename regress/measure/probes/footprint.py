"""Run a case as a trial would, in a worker that records what it uses."""

from __future__ import annotations

from regress.measure.lockstep import passes, rare_calls
from regress.measure.lockstep.blocks import block_plan
from regress.measure.lockstep.trial import Trial
from regress.measure.wire import (
    BeforeTiming,
    HasEntered,
    NoteLoaded,
    Origins,
    ReadQuantity,
    Reset,
    RunProgram,
    TimeBlock,
    Trace,
    WarmUp,
)


def exercise(trial: Trial, programs: list[Origins], *, whole: bool, until_reached: bool) -> None:
    """With `whole`, make as many calls as a trial does, and else only its warm-up. A program adds to `programs`.

    With `until_reached`, the warm-up is enough for a case that has entered a changed function by then.
    """
    [side] = trial.sides
    passes.begin(trial)
    if trial.subject == "program":
        traced = trial.ask(side, Trace())
        programs += [traced] if traced else []
        if traced is None:
            trial.ask(side, Reset())
            trial.ask(side, RunProgram([]))
    elif trial.subject == "quantity":
        trial.ask(side, ReadQuantity())
    else:
        trial.ask(side, BeforeTiming())
        call_s = trial.ask(side, WarmUp(reference=False))["call_s"]
        if whole and not (until_reached and trial.ask(side, HasEntered())):
            trial.ask(side, TimeBlock(calls=_longest_trial(call_s), lead_in=0, reference=False))
    trial.ask(side, NoteLoaded())


def _longest_trial(call_s: float) -> int:
    """The calls of a first trial, with its search for rare slow ones."""
    rounds, calls, lead_in = block_plan(call_s)
    return max(rounds * (calls + lead_in), rare_calls.calls_searched(call_s) if rare_calls.can_search(call_s) else 0)
