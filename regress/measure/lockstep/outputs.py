"""Checks what a case returns after its timed calls: against its reference, or else against the other side.

A part of the output counts only if each side agrees with itself on it, from call to call and from process to process.
That leaves out times, unseeded random numbers, addresses and the order of hashes.
Sides that agree once are not asked again.
"""

from __future__ import annotations

from typing import Final

from regress.measure.lockstep import passes
from regress.measure.lockstep.trial import Trial
from regress.measure.process import Failure
from regress.measure.record import BASE, HEAD, CaseRecord, Outputs
from regress.measure.shared.outputs import difference, steady_parts
from regress.measure.wire import CheckAgain, SummarizeOutput
from regress.measure.workers.side import Side
from regress.model.notes import OUTPUT_CHANGED, Note

_FEWEST_TRIALS: Final = 2


def check(trial: Trial) -> None:
    checked = {side: result.checked for side, result in trial.results.items() if result.checked}
    for side in (side for side, each in checked.items() if each["has_reference"]):
        _check_again(trial, side)
    if BASE in trial.record.sides and not any(each["has_reference"] for each in checked.values()):
        for _ in range(2):
            for side in checked:
                _observe(trial, side)
        trial.record.outputs.trials.update(side.name for side in checked)


def caveats(record: CaseRecord) -> tuple[Note, ...]:
    """For head's rows."""
    seen = record.outputs
    if seen.is_settled or min(seen.trials[BASE], seen.trials[HEAD]) < _FEWEST_TRIALS:
        return ()
    how = difference(seen.first[BASE], seen.first[HEAD])
    return (Note(OUTPUT_CHANGED, f"Head returns other values than base: {how}. Check that this is intended."),)


def _check_again(trial: Trial, side: Side) -> None:
    """Changed inputs may be invalid. If the case fails on them, that is no fault of its own, but may have harmed it."""
    seen = trial.record.side(side.name)
    changes_inputs = trial.is_first(side) and seen.takes_other_inputs
    try:
        trial.ask(side, CheckAgain(changes_inputs))
    except Failure as failure:
        if not changes_inputs or failure.note.code == "incorrect":
            raise
        seen.takes_other_inputs = False
        passes.start_over(trial, "it does not take changed inputs")


def _observe(trial: Trial, side: Side) -> None:
    seen = trial.record.outputs
    if seen.is_settled:
        return
    output = trial.ask(side, SummarizeOutput())
    steady = seen.first[side.name] = steady_parts(seen.first.get(side.name, output), output)
    if not steady or (len(seen.first) > 1 and difference(seen.first[BASE], seen.first[HEAD]) is None):
        trial.record.outputs = Outputs(is_settled=True)
