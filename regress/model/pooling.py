"""Makes one row of several that measured the same thing: each brings its trials."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf
from statistics import median
from typing import TypeVar

from regress.model.causes import Explanation
from regress.model.notes import FAILURE_CODES, Note
from regress.model.run import OwnSuites, Pairs, Row

_T = TypeVar("_T")


def is_measured(row: Row) -> bool:
    return bool(row.values or row.summary or row.pairs)


def pool(rows: Sequence[Row]) -> Row:
    """The caller answers for the rows being alike."""
    measured = list(filter(is_measured, rows))
    if not measured:
        return replace(rows[0], refusal=_refusal(rows, has_trials=False))
    first = measured[0]
    trials = [_as_trials(row) for row in measured]
    values = _concatenate(row.values for row in trials)
    pairs = [row.pairs for row in trials if row.pairs]
    edits = [row.own_suites for row in trials if row.own_suites]
    return replace(
        first,
        evidence="job" if any(row.evidence == "job" for row in trials) else "process",
        values=values,
        totals=_concatenate(row.totals for row in trials) if all(row.totals for row in trials) else (),
        reference=_concatenate(row.reference for row in trials) if all(row.reference for row in trials) else (),
        seeds=_concatenate(row.seeds for row in trials) if all(row.seeds for row in trials) else (),
        summary=None,
        rounding=max(row.rounding for row in trials),
        required_n=max((row.required_n for row in rows if row.required_n), default=None),
        refusal=_refusal(rows, has_trials=True),
        caveats=tuple(dict.fromkeys(note for row in rows for note in row.caveats)),
        pairs=_pool_pairs(pairs) if pairs else None,
        own_suites=_pool_edits(edits) if edits else None,
        explanation=_best(row.explanation for row in rows),
        phases={name: _concatenate(row.phases.get(name, ()) for row in trials) for name in first.phases},
        extra={},  # What a format kept describes one file, and would be exported in place of the pooled trials.
    )


def _pool_edits(edits: Sequence[OwnSuites]) -> OwnSuites:
    pairs = _pool_pairs([each.pairs for each in edits])
    return OwnSuites(pairs, any(each.gates for each in edits), _best(each.explanation for each in edits))


def _best(explanations: Iterable[Explanation | None]) -> Explanation | None:
    """Causes cannot be pooled. The first file that has any speaks for all."""
    return max(filter(None, explanations), key=lambda each: bool(each.causes), default=None)


def _pool_pairs(pairs: Sequence[Pairs]) -> Pairs:
    return Pairs(
        _concatenate(part.head for part in pairs),
        _concatenate(part.log_ratios for part in pairs),
        _concatenate(part.log_total_ratios for part in pairs),
        _concatenate(part.seeds for part in pairs) if all(part.seeds for part in pairs) else (),
    )


def _concatenate(groups: Iterable[Sequence[_T]]) -> tuple[_T, ...]:
    return tuple(value for group in groups for value in group)


def _as_trials(row: Row) -> Row:
    """Iterations, or a summary, of one file make one trial."""
    if row.evidence == "iteration" and row.values:
        return replace(row, values=_centre(row.values), totals=_centre(row.totals), reference=_centre(row.reference))
    if not row.values and row.summary:
        return replace(row, values=(row.summary.mean,), totals=(), reference=_centre(row.reference))
    return row


def _centre(values: Sequence[float]) -> tuple[float, ...]:
    """The median, unless a value is one that the judge must see to refuse it."""
    broken = [value for value in values if not 0 <= value < inf]
    if broken or not values:
        return tuple(broken[:1])
    return (median(values),)


def _refusal(rows: Sequence[Row], *, has_trials: bool) -> Note | None:
    """A refusal in any file stands, a failure first. But whether the pooled trials are enough is for the judge."""
    refusals = [
        row.refusal for row in rows if row.refusal and not (has_trials and row.refusal.code == "too_few_trials")
    ]
    return min(refusals, key=lambda note: note.code not in FAILURE_CODES, default=None)
