"""Writes down a row's verdict with all that a reader needs beside it."""

from __future__ import annotations

from math import expm1, log
from typing import Final

from regress.judge.comparability import reservations
from regress.judge.evidence import RowEvidence
from regress.judge.methods.own_suites import edit_notes, lacks_own_trials
from regress.judge.publishability import ONE_PROCESS, count, reading, speedups, value_of
from regress.judge.row_settings import limits_of
from regress.judge.verdict import Decision, TestResult, ends_suspect, worsening
from regress.model.causes import Explanation
from regress.model.notes import IMPLAUSIBLE_GAIN, NEWLY_DECLINED, PROBABLY_WORSE, Note
from regress.model.report import Result
from regress.model.run import Row
from regress.model.settings import Settings
from regress.stats.estimates import median

_CHANGED: Final = frozenset({"regressed", "improved", "accepted"})
_TENFOLD: Final = log(10)
_UNEXPLAINED: Final = Explanation()

_IMPLAUSIBLE: Final = Note(
    IMPLAUSIBLE_GAIN,
    "A gain of over 10 times often means that the work is skipped, cached or not waited for. Check the output.",
)
_NEWLY_DECLINED: Final = Note(
    NEWLY_DECLINED,
    "It was measured before, and head declines it. If that is intended, use the accept label or --accept.",
)
SUSPECT: Final = Note(
    PROBABLY_WORSE,
    "It seems worse by more than the resolution, but the evidence is too weak to call it a regression. "
    "Measure again, or let it through with the accept label or --accept.",
)


def tested_result(evidence: RowEvidence, decision: Decision, family: int, keep_history: bool) -> Result:
    test, verdict, notes = decision
    row, limits, scale = evidence.row, evidence.limits, test.scale
    before = evidence.window.rows[-1] if test is evidence.stored else evidence.base_row
    exact = test.method == "exact" and before is not None
    change, interval = scale.change(test.base, test.shift)
    head = value_of(row) if exact else scale.back(test.base + test.shift.mean)
    caveats = (*row.caveats, *notes, *test.caveats)
    if before is not None:
        caveats += reservations(before, row, same_job=test is not evidence.stored)
        if not exact and "iteration" in (row.evidence, before.evidence) and test.evidence != "job":
            caveats += (ONE_PROCESS,)
        if verdict in _CHANGED:
            caveats += _reference_moved(before, row, test)
    if not exact and not scale.unit and worsening(test.shift.mean, limits) < -_TENFOLD:
        caveats += (_IMPLAUSIBLE,)
    is_undecided = limits.gated and verdict == "inconclusive"
    is_suspect = is_undecided and ends_suspect(test, limits, family)
    if is_suspect:
        caveats += (SUSPECT,)
    ratios, explanation = speedups(row, limits), _explanation(evidence, decision)
    return Result(
        row.key,
        verdict,
        row.unit,
        limits.better,
        limits.gated,
        test.method,
        base=value_of(before) if exact and before else scale.back(test.base),
        head=head,
        change=change,
        interval=None if exact else interval,
        p_value=None if exact else min(1.0, 2 * test.p),
        n_base=test.n_base,
        n_head=test.n_head,
        evidence=test.evidence,
        required_n=limits.required_n,
        publishable=evidence.head_refusal is None,
        lost=is_suspect or (is_undecided and lacks_own_trials(row, evidence.own_suites)),
        caveats=caveats,
        history=_history(evidence) if keep_history else (),
        steps=evidence.window.steps if keep_history else (),
        speedup=median(ratios) if ratios else None,
        flops_per_s=_rate(row.flops, row, head),
        bytes_per_s=_rate(row.bytes, row, head),
        causes=explanation.causes,
        why_no_cause=explanation.why_none,
        reached_by=row.reached_by,
    )


def untested_result(evidence: RowEvidence, keep_history: bool) -> Result:
    """A row that is refused, or new."""
    row, limits, window = evidence.row, evidence.limits, evidence.window
    head = reading(row, limits)
    before = evidence.base_row or (window.rows[-1] if window.rows else window.newest)
    base = reading(before, limits) if before and before.unit == row.unit else None
    caveats = head.caveats if evidence.refusal or not head.refusal else (*head.caveats, head.refusal)
    if evidence.is_sound:
        caveats += (*edit_notes(row, limits), *evidence.notes)
    elif evidence.is_newly_declined:
        caveats += (_NEWLY_DECLINED,)
    return Result(
        row.key,
        "refused" if evidence.refusal else "new",
        row.unit,
        limits.better,
        limits.gated,
        base=base.value if base else None,
        head=head.value,
        n_base=base.n if base else 0,
        n_head=head.n,
        evidence=row.evidence,
        required_n=limits.required_n,
        publishable=head.publishable,
        refusal=evidence.refusal,
        lost=evidence.lost,
        caveats=caveats,
        history=_history(evidence) if keep_history else (),
        steps=window.steps if keep_history else (),
        speedup=head.speedup,
        flops_per_s=_rate(row.flops, row, head.value),
        bytes_per_s=_rate(row.bytes, row, head.value),
        reached_by=row.reached_by,
    )


def missing_result(row: Row, settings: Settings) -> Result:
    limits = limits_of(row, settings)
    return Result(
        row.key,
        "missing",
        row.unit,
        limits.better,
        limits.gated,
        base=reading(row, limits).value,
        n_base=count(row),
        evidence=row.evidence,
        required_n=limits.required_n,
        publishable=False,
    )


def _explanation(evidence: RowEvidence, decision: Decision) -> Explanation:
    """That of the comparison which gave the verdict. Nothing was profiled beside a stored job."""
    row = evidence.row
    if decision.verdict not in _CHANGED or decision.test is evidence.stored:
        return _UNEXPLAINED
    source = row.own_suites if row.own_suites and decision.test is evidence.own_suites else row
    return source.explanation or _UNEXPLAINED


def _history(evidence: RowEvidence) -> tuple[float, ...]:
    return tuple(map(value_of, evidence.window.rows))


def _rate(amount: float | None, row: Row, seconds: float | None) -> float | None:
    return amount / seconds if amount and seconds and row.unit == "s" else None


def _reference_moved(base: Row, head: Row, test: TestResult) -> tuple[Note, ...]:
    if not (base.reference and head.reference) or test.scale.unit:
        return ()
    old, new = median(base.reference), median(head.reference)
    if not (1e-60 < old < 1e60 and 1e-60 < new < 1e60) or log(new / old) / test.shift.mean < 0.5:
        return ()
    message = (
        f"The reference moved too, by {expm1(log(new / old)):+.0%}, "
        "which points at the machine or a library and not at this code."
    )
    return (Note("reference_moved", message),)
