"""Run a case as a trial would, in a worker that records what it uses."""

from __future__ import annotations

import time

from regress.measure.lockstep import passes, rare_calls
from regress.measure.lockstep.blocks import FEWEST_ROUNDS, block_plan
from regress.measure.lockstep.trial import Trial
from regress.measure.wire import (
    BeforeTiming,
    NoteLoaded,
    Origins,
    ReadQuantity,
    Reset,
    RunProgram,
    TimeBlock,
    Trace,
    UseOfChange,
    WarmUp,
)
from regress.model.footprint import Change


def exercise(trial: Trial, programs: list[Origins], change: Change | None, patience_s: float) -> None:
    """Make a trial's calls as far as they can tell more about the `change`. A program adds to `programs`.

    A noisy trial gets extra rounds, so calls go on for `patience_s` while a changed function is loaded and not entered.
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
        if change and _may_tell_more(change, trial.ask(side, UseOfChange())):
            deadline, plan = time.monotonic() + patience_s, block_plan(call_s)
            trial.ask(side, TimeBlock(calls=_longest_trial(call_s), lead_in=0, reference=False))
            while time.monotonic() < deadline and trial.ask(side, UseOfChange()) == "loaded":
                trial.ask(
                    side, TimeBlock(calls=FEWEST_ROUNDS * (plan.calls + plan.lead_in), lead_in=0, reference=False)
                )
    trial.ask(side, NoteLoaded())


def _may_tell_more(change: Change, use: str) -> bool:
    """Whether calls beyond the warm-up can reach the case, or show that a side runs the wrong code."""
    return change.has_other_files or use == "loaded" or (use == "none" and not change.is_peripheral)


def _longest_trial(call_s: float) -> int:
    """The calls of a first trial, with its search for rare slow ones."""
    rounds, calls, lead_in = block_plan(call_s)
    return max(rounds * (calls + lead_in), rare_calls.calls_searched(call_s) if rare_calls.can_search(call_s) else 0)
