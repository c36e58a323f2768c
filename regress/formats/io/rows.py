"""Rows from other tools' numbers: in base units, and with a direction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from regress.model import units
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import Evidence, Row, Run, Summary

NOT_RUN: Final = Note("invalid_value", "The value is 0, which is how a harness writes that it timed nothing.")


def make(
    key: Key,
    unit: str,
    evidence: Evidence,
    values: Sequence[float] = (),
    summary: Summary | None = None,
    **more: Any,
) -> Row:
    """`values` and `summary` are in `unit`, however it is spelt. `more` holds further fields of the row."""
    base, factor = units.to_base(unit)
    if factor != 1:
        values = [units.scaled(value, factor) for value in values]
        summary = summary and _scale_summary(summary, factor)
    better = more.pop("better", units.direction(unit, key.metric))
    if units.is_never_zero(base, key.metric) and 0 in values:
        more["refusal"] = NOT_RUN
    return Row(key, base, better, evidence, tuple(values), summary=summary, **more)


def _scale_summary(summary: Summary, factor: float) -> Summary:
    std, minimum, maximum, median = (
        value and units.scaled(value, factor)
        for value in (summary.std, summary.minimum, summary.maximum, summary.median)
    )
    return Summary(units.scaled(summary.mean, factor), std, summary.n, minimum, maximum, median)


def in_base_units(run: Run) -> Run:
    """A stored run may have a unit in words as its own base, such as `seconds (lower is better)`."""
    worded = {unit for unit in {row.unit for row in run.rows} if units.to_base(unit)[0] != unit and " " in unit}
    if not worded:
        return run
    taken = {row.key for row in run.rows}

    def convert(row: Row) -> Row:
        base, factor = units.to_base(row.unit)
        key = row.key.with_metric(units.metric_for(base)) if row.key.metric == "value" else row.key
        values, totals, reference, paired = (
            tuple(units.scaled(value, factor) for value in some)
            for some in (row.values, row.totals, row.reference, row.pairs.head if row.pairs else ())
        )
        return replace(
            row, key=row.key if key in taken else key, unit=base, better=units.direction(row.unit, key.metric),
            values=values, totals=totals, reference=reference, pairs=row.pairs and replace(row.pairs, head=paired),
            summary=row.summary and _scale_summary(row.summary, factor), rounding=row.rounding * factor,
        )  # fmt: skip

    return replace(run, rows=tuple(convert(row) if row.unit in worded else row for row in run.rows))


def refused(row: Row, code: str, message: str) -> Row:
    """The row without its numbers, which a failure makes meaningless."""
    return replace(row, values=(), summary=None, refusal=Note(code, message))


def with_params(key: Key, params: Mapping[str, str]) -> Key:
    return Key.of(key.suite, key.benchmark, {**params, **dict(key.params)}, key.metric)


def label(params: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in params.items())
