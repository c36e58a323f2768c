"""Look at what a case returns, after its timed calls."""

from __future__ import annotations

import os
import sys
from typing import Any

from ... import wire
from .. import correctness, inputs
from ..case import RunningCase
from ..caveats import warn
from ..correctness import Tolerance
from ..state import State
from ..suites.api import Case, Incorrect, Stateful
from ..summary import summarize

_EXACT = Tolerance(0.0, 0.0)


def summarize_output(state: State, _: wire.SummarizeOutput) -> wire.OutputSummary:
    subject, project = state.case.subject, state.project
    assert isinstance(subject, Case)
    output = state.case.result(reference=False)
    folders = {
        name(folder) for folder in (project.root, project.scratch, sys.prefix) for name in (str, os.path.realpath)
    }
    return summarize(output, Tolerance(subject.rtol, subject.atol), [each for each in folders if len(each) > 1])


def check_again(state: State, request: wire.CheckAgain) -> None:
    case = state.case
    got, expected = case.output(reference=False), case.output(reference=True)
    if not case.is_as_at_first(expected):  # The calls change their own inputs or state, so no answer is known.
        return
    if fault := case.fault(got, expected):
        raise Incorrect(f"After the timed calls, {fault}.")
    if request.changes_inputs:
        _check_changed_inputs(case, got, expected)


def _check_changed_inputs(case: RunningCase, got_before: object, expected_before: object) -> None:
    """A cached answer is right for as long as the inputs stay, so only other contents expose it."""
    for change in inputs.changes_for(_inputs(case, reference=False)):
        try:
            got, expected = (_changed_output(case, change, reference) for reference in (False, True))
        except Incorrect as error:  # Only a comparison with the reference counts here, and no check of the case's own.
            raise ValueError("the changed inputs are invalid") from error
        if not case.fault(expected, expected_before):
            continue
        fault = case.fault(got, expected)
        if fault and not any(correctness.faults(got, got_before, _EXACT)):
            raise Incorrect(f"The output stays the same when the inputs change, as a cached answer does: {fault}.")
        if fault:
            warn("wrong_on_other_inputs", f"With the inputs changed in place, {fault}. Is a part of the work cached?")
        return


def _changed_output(case: RunningCase, change: inputs.Change, reference: bool) -> object:
    case.reset()
    with inputs.changed(_inputs(case, reference), change):
        return correctness.snapshot(case.result(reference, resets=False))


def _inputs(case: RunningCase, reference: bool) -> list[Any]:
    """Those that both functions name. What only one names may be a copy, or the cache itself."""
    subject = case.subject
    assert isinstance(subject, Case)
    ours, theirs = inputs.named_by(subject.run), inputs.named_by(subject.reference)
    if isinstance(subject, Stateful):
        return theirs if reference else ours
    return [each for each in ours if any(each is other for other in theirs)]
