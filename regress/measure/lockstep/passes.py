"""The passes of every trial, whatever its probes are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

from regress.measure.lockstep.trial import FirstCallResult, Restart, Trial
from regress.measure.lockstep.turns import RecordedTurns, in_slices
from regress.measure.process import Failure
from regress.measure.record import Tuning
from regress.measure.wire import AfterFirstCall, CacheState, Describe, FirstCall, FirstCallReport, ListOrigins, Verify
from regress.measure.workers.side import Side
from regress.model.notes import Note


def begin(trial: Trial, cache: CacheState = "any") -> None:
    """Set the case up, and make its first call."""
    for side, first in first_calls(trial, cache, may_slice=cache == "cold").items():
        trial.results[side].first_call = first
        if first.report["is_tuned"]:
            trial.record.tuning = max(trial.record.tuning, Tuning.EVERY_TRIAL if cache == "cold" else Tuning.CACHED)


def first_calls(trial: Trial, cache: CacheState, *, may_slice: bool) -> dict[Side, FirstCallResult]:
    """Set the case up afresh and call it. The result is empty for a program or a quantity."""
    trial.enter(cache, may_slice=may_slice or cache == "any")
    if trial.subject != "calls":
        return {}
    if cache == "cold":
        trial.prime(trial.ready, restart=True)
    turns, sliced = RecordedTurns(trial.turn), may_slice and _is_sliceable(trial)
    with trial.progress.activity("making first calls" if cache == "any" else "compiling"), _timeout_advice(trial):
        if sliced:
            calls = in_slices(trial.sides, FirstCall(), turns, trial.rng)
            seconds = {each: call.seconds if call.turns > 1 else call.pending.result() for each, call in calls.items()}
        elif cache == "any":
            seconds = trial.first_runs(lambda side: trial.ask(side, FirstCall()))
        else:
            seconds = trial.ask_each(FirstCall())
    frozen = {each: [*trial.frozen_in_set_up.get(each, ()), *turns.frozen_spans(each)] for each in trial.sides}
    reports = {each: trial.ask(each, AfterFirstCall(cache, frozen[each])) for each in trial.sides}
    must_slice = cache == "cold" and may_slice and _learns_to_slice_set_up(trial, reports)
    try:
        trial.prime(reports, restart=cache == "cold")
        if must_slice:
            raise Restart("its set-up compiles")
    except Restart:
        replace_used_workers(trial, reports)
        raise
    sliced = sliced or bool(trial.frozen_in_set_up)
    return {each: FirstCallResult(seconds[each], report, sliced) for each, report in reports.items()}


def _learns_to_slice_set_up(trial: Trial, reports: Mapping[Side, FirstCallReport]) -> bool:
    """Whether the set-ups compiled one after the other, and from now on take turns."""
    record = trial.record
    compiles = any(report["set_up"]["has_compiled"] for report in reports.values())
    tunes_on_device = not trial.is_sliceable and any(report["is_tuned"] for report in reports.values())
    record.slices_set_up = not tunes_on_device and (compiles or record.slices_set_up)
    return record.slices_set_up and len(reports) > 1 and not trial.frozen_in_set_up


def replace_used_workers(trial: Trial, reports: Mapping[Side, FirstCallReport]) -> None:
    """A worker that ran the case itself, and cannot forget the compiled code, would never compile it again."""
    lasting = [side for side, report in reports.items() if report["has_compiled"] and not report["can_forget"]]
    stale = [side for side in lasting if side.shares_worker]
    if stale:
        trial.leave()
    for side in stale:
        side.close()


def start_over(trial: Trial, reason: str) -> NoReturn:
    """Restart a trial that has made its first calls, so that the next ones compile again."""
    replace_used_workers(
        trial, {side: each.first_call.report for side, each in trial.results.items() if each.first_call}
    )
    raise Restart(reason)


def check_origins(trial: Trial) -> None:
    if any(map(trial.is_first, trial.sides)):
        trial.check_origins({each.name: origins for each, origins in trial.ask_each(ListOrigins()).items()})


def describe(trial: Trial) -> None:
    for side, result in trial.results.items():
        facts = trial.ask(side, Describe(inspect=trial.is_first(side)))
        result.facts = facts if facts["structure"] else side.facts.setdefault(repr(facts), facts)


def verify(trial: Trial) -> None:
    """Check the output again from a new set-up: a wrong kernel that overwrites its input misleads the reference."""
    for side, result in trial.results.items():
        if result.checked and result.checked["shares_inputs"] and trial.is_first(side):
            trial.enter("any", [side])
            side.ask(Verify())


@contextmanager
def _timeout_advice(trial: Trial) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        advice = next((ready["timeout_advice"] for each, ready in trial.ready.items() if each.failure is failure), "")
        if failure.note.code == "timeout" and advice:
            failure.note = Note("timeout", f"{failure.note.message.rstrip('.')}. {advice}")
        raise


def _is_sliceable(trial: Trial) -> bool:
    """Freezing upsets an autotuner's timings on a device. So there an earlier trial must have shown that none runs."""
    has_compiled = all(trial.record.side(each.name).has_compile for each in trial.sides)
    tunes_nothing = has_compiled and trial.record.tuning != Tuning.EVERY_TRIAL
    return len(trial.sides) > 1 and (tunes_nothing or trial.is_sliceable)
