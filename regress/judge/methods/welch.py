"""The test of a row against values measured apart from it: Welch's, with a term for drift between jobs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import expm1, log, log1p
from typing import Final

from regress.judge.baseline.level import Baseline, baseline_of, newest_apart, stray
from regress.judge.baseline.one_process import shown_by_row
from regress.judge.baseline.window import Window
from regress.judge.methods.rare_slow_calls import with_totals
from regress.judge.publishability import count, estimate_of, is_lone, samples
from regress.judge.row_settings import RowSettings
from regress.judge.verdict import TestResult, rules_out
from regress.model.notes import Note
from regress.model.run import Row
from regress.stats.drift import level_of
from regress.stats.estimates import Estimate, combine, mean_of
from regress.stats.scale import LOG, Scale, scale_for

MORE_TRIALS: Final = "More trials would reveal smaller ones."
_LOCKSTEP: Final = "Drift between jobs is the limit, and --mode paired is free of it."
_SHARED: Final = Note(
    "shared_runner",
    "Jobs on a shared runner differ so much that one baseline shows only a gross change, of twice or more. "
    "Use --mode paired, store more jobs, or set --drift.",
)
_NOISY_FILES: Final = Note(
    "assumed_drift",
    "With one baseline job, the drift between jobs is assumed to be as large as the noise in the files themselves. "
    "More jobs, or several files per side, measure it.",
)
_UNCONFIRMED: Final = Note("unconfirmed", "A lone value counts as a change only when a second job confirms it.")
_STRAY: Final = Note("stray_job", "One stored job, far from all the others, was left out of the baseline.")


def stored_finding(window: Window, head: Row, limits: RowSettings, shared: bool) -> TestResult:
    if head.summary and head.evidence == "iteration":
        window, head = _alike(window, head)
    scale = _scale(window.rows, head)
    n, shared = count(head), shared or window.shared
    lone = n < limits.required_n or (n == 1 and is_lone(head))
    job = estimate_of(head, scale)
    baseline = baseline_of(window, scale, limits, lone, shared, shown_by_row(head, job, scale))
    if len(window.rows) == 1:
        result = _against(baseline, window.rows, head, scale, limits, job)
        if limits.drift_is_set:
            return result
        note = _SHARED if shared else _NOISY_FILES if baseline.assumed > limits.drift else _assumed(limits.drift)
        return result._replace(caveats=(*result.caveats, note))
    rows = list(window.rows[-len(baseline.jobs) :])
    # Where bad jobs are to be expected, each one is evidence of drift.
    place = None if lone or shared else stray(baseline, limits)
    if place is not None:
        baseline = baseline.without(place)
        del rows[place]
    result = (_lone if lone else _several)(baseline, rows, head, scale, limits)
    return result if place is None else result.noting(_STRAY)


@lru_cache(maxsize=64)
def _assumed(drift: float) -> Note:
    return Note(
        "assumed_drift",
        f"With one baseline job, the drift of {drift * 100:g}% between jobs is an assumption. More jobs measure it.",
    )


def _alike(window: Window, head: Row) -> tuple[Window, Row]:
    """A mean lies above the centre of skewed samples, so where one job has only its mean, all use theirs."""
    rows = (*window.rows, head)
    if all(len(row.values) > 1 for row in rows):
        return window, head
    if not all(is_lone(row) or (row.summary and row.summary.std is not None) for row in rows):
        return window, head
    *stored, head = (row if is_lone(row) else replace(row, values=(), totals=()) for row in rows)
    return window._replace(rows=stored), head


def _scale(rows: Sequence[Row], head: Row) -> Scale:
    if head.unit == "s":  # A time of zero has been refused.
        return LOG
    return scale_for([value for row in (*rows, head) for value in samples(row)])


def _against(
    baseline: Baseline, rows: Sequence[Row], head: Row, scale: Scale, limits: RowSettings, job: Estimate | None = None
) -> TestResult:
    """`job` is head's estimate, where it is already known."""
    level, drift = level_of(baseline.jobs), baseline.drift()
    shift = baseline.shift_to(job or estimate_of(head, scale))
    advice = _LOCKSTEP if 2 * drift.variance > shift.variance else MORE_TRIALS
    n_base, n_head = sum(map(count, rows)), count(head)
    evidence = "job" if n_head == 1 and is_lone(head) else head.evidence
    result = TestResult("welch", level.mean, shift, shift.p_value(), n_base, n_head, evidence, advice, (), scale)
    if not head.totals or scale.unit:
        return result
    old, new = [excess for row in rows for excess in _excesses(row)], _excesses(head)
    if len(old) < 2 or len(new) < 2:
        return result
    before, after = mean_of(old), mean_of(new)
    return with_totals(result, combine(shift.mean + after.mean - before.mean, shift, before, after), limits)


def _excesses(row: Row) -> list[float]:
    """For each trial, how far its mean call lies above its typical one."""
    if len(row.totals) != len(row.values):
        return []
    return [log(total / value) for total, value in zip(row.totals, row.values, strict=True) if 1e-60 < total < 1e60]


def _several(baseline: Baseline, rows: Sequence[Row], head: Row, scale: Scale, limits: RowSettings) -> TestResult:
    gap = newest_apart(baseline, limits)
    if gap is None:
        return _against(baseline, rows, head, scale, limits)
    others = baseline.without(len(rows) - 1)
    alone = baseline._replace(jobs=baseline.jobs[-1:], earlier=[*baseline.earlier, others.jobs])
    older, newest = _against(others, rows[:-1], head, scale, limits), _against(alone, rows[-1:], head, scale, limits)
    near, far = sorted((older, newest), key=lambda result: abs(result.shift.mean))
    between = near.shift.mean * far.shift.mean < 0
    fits = not between or abs(near.shift.mean) <= log1p(limits.threshold)
    note = Note(
        "baseline_split",
        f"The newest stored job stands apart, so a change must hold against both: head is {_size(newest.shift)} "
        f"against it, and {_size(older.shift)} against the earlier jobs.",
    )
    return near.noting(
        note,
        p_guard=far.p,
        may_change=near.may_change and not between,
        may_pass=near.may_pass and newest.may_pass and fits and rules_out(newest.shift, limits, limits.resolution),
    )


def _lone(baseline: Baseline, rows: Sequence[Row], head: Row, scale: Scale, limits: RowSettings) -> TestResult:
    """A change counts when two jobs show it: head's own, or head and the newest stored one."""
    gap = None
    if count(head) > 1:
        result = _against(baseline, rows, head, scale, limits)
        gaps = [baseline.shift_to(Estimate(value, 0.0)) for value in scale.all(samples(head))]
        gap = min(gaps, key=lambda each: each.mean * result.shift.mean)
    elif gap := newest_apart(baseline, limits):
        result = _against(baseline.without(len(rows) - 1), rows[:-1], head, scale, limits)
    else:
        result = _against(baseline, rows, head, scale, limits)
    if abs(result.shift.mean) <= log1p(limits.threshold):
        return result
    if gap is None or gap.mean * result.shift.mean <= 0:
        return result.noting(_UNCONFIRMED, may_change=False) if result.p < 0.025 else result._replace(may_change=False)
    note = Note("second_job", f"Another job, by itself {_size(gap)} against the earlier ones, is on the same side.")
    return result.noting(note, p_guard=gap.p_value())


def _size(shift: Estimate) -> str:
    return f"{expm1(shift.mean):+.1%}"
