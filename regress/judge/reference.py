"""Sets a row against the reference implementation that was timed with it."""

from __future__ import annotations

from dataclasses import replace
from math import log

from regress.judge.case import Case, examine
from regress.judge.finding import Finding
from regress.judge.publishability import estimate_of
from regress.judge.stored import MORE_TRIALS
from regress.judge.window import History
from regress.model.run import Row
from regress.model.settings import Settings
from regress.stats.estimates import trimmed_mean_of
from regress.stats.scale import LOG


def against_own(row: Row, settings: Settings) -> Case:
    row = replace(row, values=row.values or (row.pairs.head if row.pairs else ()), pairs=None)
    twin = replace(row, values=row.reference, summary=None, totals=(), refusal=None, reference=(), structure=None)
    case = examine(row, twin if row.reference else None, History((), settings), settings, shared=False)
    in_step = row.evidence != "iteration" and len(row.values) == len(row.reference)
    if case.live and case.live.method == "welch" and not case.live.scale.unit and in_step:
        case.live = _paired(row, twin)
    return case


def _paired(row: Row, twin: Row) -> Finding:
    ratios = [log(ours / theirs) for ours, theirs in zip(row.values, twin.values, strict=True)]
    # What rounding alone leaves of each side's variance.
    floor = sum(estimate_of(replace(side, values=side.values[:1]), LOG).variance for side in (row, twin))
    shift, n = trimmed_mean_of(ratios).at_least(floor), len(ratios)
    base = estimate_of(row, LOG).mean - shift.mean
    return Finding("paired", base, shift, shift.p_value(), n, n, row.evidence, MORE_TRIALS)
