"""Writes down a row's verdict with all that a reader needs beside it."""

from __future__ import annotations

from math import expm1, log
from typing import Final

from regress.judge.comparability import reservations
from regress.judge.evidence import RowEvidence
from regress.judge.publishability import ONE_PROCESS, count, reading, speedups, value_of
from regress.judge.row_settings import limits_of
from regress.judge.verdict import TestResult
from regress.model.notes import Note
from regress.model.report import Result, Verdict
from regress.model.run import Row
from regress.model.settings import Settings
from regress.stats.estimates import median

_CHANGED: Final = frozenset({"regressed", "improved", "accepted"})


def tested(
    case: RowEvidence, finding: TestResult, verdict: Verdict, notes: tuple[Note, ...], keep_history: bool
) -> Result:
    row, limits, scale = case.row, case.limits, finding.scale
    before = case.base_row if finding is case.live else case.window.rows[-1] if case.window.rows else None
    exact = finding.method == "exact" and before is not None
    change, interval = scale.change(finding.base, finding.shift)
    head = value_of(row) if exact else scale.back(finding.base + finding.shift.mean)
    caveats = (*row.caveats, *notes, *finding.caveats)
    if before is not None:
        caveats += reservations(before, row)
        if not exact and "iteration" in (row.evidence, before.evidence) and finding.evidence != "job":
            caveats += (ONE_PROCESS,)
        if verdict in _CHANGED:
            caveats += _reference_moved(before, row, finding)
    ratios = speedups(row, limits)
    # Positional, since keywords cost a tenth of the time of judging a large file.
    return Result(
        row.key, verdict, row.unit, limits.better, limits.gated, finding.method,
        value_of(before) if exact and before else scale.back(finding.base), head, change,
        None if exact else interval, None if exact else min(1.0, 2 * finding.p),
        finding.n_base, finding.n_head, finding.evidence, limits.required_n, case.head_refusal is None, None,
        False, caveats,
        (), _history(case) if keep_history else (), case.window.steps if keep_history else (),
        median(ratios) if ratios else None, _rate(row.flops, row, head), _rate(row.bytes, row, head),
    )  # fmt: skip


def untested(case: RowEvidence, keep_history: bool) -> Result:
    """A row that is refused, or new."""
    row, limits, window = case.row, case.limits, case.window
    head = reading(row, limits)
    before = case.base_row or (window.rows[-1] if window.rows else window.newest)
    base = reading(before, limits) if before and before.unit == row.unit else None
    return Result(
        row.key,
        "refused" if case.refusal else "new",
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
        refusal=case.refusal,
        lost=case.lost,
        caveats=head.caveats if case.refusal or not head.refusal else (*head.caveats, head.refusal),
        history=_history(case) if keep_history else (),
        steps=window.steps if keep_history else (),
        speedup=head.speedup,
        flops_per_s=_rate(row.flops, row, head.value),
        bytes_per_s=_rate(row.bytes, row, head.value),
    )


def missing(row: Row, settings: Settings) -> Result:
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


def _history(case: RowEvidence) -> tuple[float, ...]:
    return tuple(map(value_of, case.window.rows))


def _rate(amount: float | None, row: Row, seconds: float | None) -> float | None:
    return amount / seconds if amount and seconds and row.unit == "s" else None


def _reference_moved(base: Row, head: Row, finding: TestResult) -> tuple[Note, ...]:
    if not (base.reference and head.reference) or finding.scale.unit:
        return ()
    old, new = median(base.reference), median(head.reference)
    if not (1e-60 < old < 1e60 and 1e-60 < new < 1e60) or log(new / old) / finding.shift.mean < 0.5:
        return ()
    message = (
        f"The reference moved too, by {expm1(log(new / old)):+.0%}, "
        "which points at the machine or a library and not at this code."
    )
    return (Note("reference_moved", message),)
