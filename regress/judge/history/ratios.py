"""What a store keeps of a lockstep comparison: each row's ratio to base, and enough trials to make it worth keeping."""

from __future__ import annotations

from dataclasses import replace
from math import isfinite, log
from typing import Final

from regress.judge.comparability import different_work
from regress.judge.methods.sequential import analysis_sizes, batch_after, shift_of
from regress.judge.planning import Batch
from regress.judge.row_settings import limits_of
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, Key
from regress.model.run import Pairs, Ratio, Row, Run
from regress.model.settings import Settings
from regress.stats.estimates import median

#: The one-sided p-value at which a change stands out among a thousand commits.
_CLEAR: Final = 5e-7
#: The one-sided p-value at which the trials so far rule out a change of the threshold.
_RULED_OUT: Final = 0.005


def with_ratios(run: Run) -> Run:
    """The run, with the ratio of each row that was timed beside another commit. Uncommitted edits are no commit's."""
    base, head = run.base, run.origin
    if base is None or base.origin.commit in (None, head.commit) or head.dirty or base.origin.dirty:
        return run
    before = base.by_key()
    rows = (replace(row, ratio=_ratio(row, before.get(row.key), base.origin.commit or "")) for row in run.rows)
    return replace(run, rows=tuple(rows))


def imprecise(run: Run, settings: Settings) -> dict[Key, Batch]:
    """The next trials of each gated row whose ratio neither shows a change nor rules out one of the threshold.

    A verdict needs less: `unchanged` rules out only the resolution, and a gain may stay undecided. This rule treats
    both directions alike, because a sum of many ratios would magnify any leaning. Compile times get none, since one
    trial of theirs can take minutes.
    """
    batches = {}
    for row in run.rows:
        limits, pairs = limits_of(row, settings), row.pairs
        if pairs is None or row.refusal or not limits.gated or row.key.metric in (COMPILE_TIME, COMPILE_TIME_WARM):
            continue
        done = len(pairs.log_ratios)
        if not limits.required_n <= done < analysis_sizes(limits.required_n)[-1]:
            continue
        shift = shift_of(pairs.log_ratios, pairs.seeds)
        if shift.p_value() > _CLEAR and abs(shift.mean) + shift.margin(_RULED_OUT) > limits.log_threshold > 0:
            batches[row.key] = Batch(batch_after(done))
    return batches


def _ratio(row: Row, base: Row | None, commit: str) -> Ratio | None:
    pairs = _pairs(row, base) if row.is_timed and row.refusal is None else None
    if pairs is None or len(pairs.log_ratios) < 2 or not pairs.head:
        return None
    if not all(abs(ratio) < 200 for ratio in pairs.log_ratios) or not _are_times(pairs.head):
        return None
    shift = shift_of(pairs.log_ratios, pairs.seeds)
    return Ratio(commit, shift.mean, shift.error, int(shift.df) + 1, median(pairs.head))


def _pairs(row: Row, base: Row | None) -> Pairs | None:
    if base is not None and (base.refusal or different_work(base, row)):
        return None
    if row.own_suites and row.own_suites.gates:  # The kernel may live in the suite's file.
        return row.own_suites.pairs
    if row.pairs or base is None or row.evidence != "process":
        return row.pairs
    # A command's sides take turns by whole processes. Head may have had trials alone before base joined it.
    n = min(len(base.values), len(row.values))
    old, new = base.values[-n:], row.values[-n:]
    if not n or not _are_times((*old, *new)):
        return None
    return Pairs(new, tuple(log(after) - log(before) for before, after in zip(old, new, strict=True)))


def _are_times(values: tuple[float, ...]) -> bool:
    return all(isfinite(value) and value > 0 for value in values)
