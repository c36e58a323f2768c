"""Sets a row against the reference implementation that was timed with it."""

from __future__ import annotations

from dataclasses import replace
from math import log

from regress.judge.baseline.window import History
from regress.judge.evidence import RowEvidence, examine
from regress.judge.methods.welch import MORE_TRIALS
from regress.judge.publishability import estimate_of
from regress.judge.verdict import TestResult
from regress.model.run import Row
from regress.model.settings import Settings
from regress.stats.estimates import trimmed_mean_of
from regress.stats.scale import LOG


def against_own(row: Row, settings: Settings) -> RowEvidence:
    row = replace(row, values=row.values or (row.pairs.head if row.pairs else ()), pairs=None)
    base_row = replace(row, values=row.reference, summary=None, totals=(), refusal=None, reference=(), structure=None)
    evidence = examine(row, base_row if row.reference else None, History((), settings), settings, shared=False)
    in_step = row.evidence != "iteration" and len(row.values) == len(row.reference)
    if evidence.live and evidence.live.method == "welch" and not evidence.live.scale.unit and in_step:
        evidence.live = _paired_test(row, base_row)
    return evidence


def _paired_test(row: Row, base_row: Row) -> TestResult:
    ratios = [log(ours / theirs) for ours, theirs in zip(row.values, base_row.values, strict=True)]
    # What rounding alone leaves of each side's variance.
    floor = sum(estimate_of(replace(side, values=side.values[:1]), LOG).variance for side in (row, base_row))
    shift, n = trimmed_mean_of(ratios).at_least(floor), len(ratios)
    base = estimate_of(row, LOG).mean - shift.mean
    return TestResult("paired", base, shift, shift.p_value(), n, n, row.evidence, MORE_TRIALS)
