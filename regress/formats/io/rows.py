"""Rows from other tools' numbers: in base units, and with a direction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from regress.model import units
from regress.model.context import Environment, Protocol, Workload
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import Evidence, Row, Summary

NOT_RUN: Final = Note("invalid_value", "The value is 0, which is how a harness writes that it timed nothing.")

_NO_WORKLOAD: Final = Workload()
_NO_PROTOCOL: Final = Protocol()
_NO_ENVIRONMENT: Final = Environment()


def make(
    key: Key,
    unit: str,
    evidence: Evidence,
    values: Sequence[float] = (),
    summary: Summary | None = None,
    *,
    workload: Workload = _NO_WORKLOAD,
    protocol: Protocol = _NO_PROTOCOL,
    environment: Environment = _NO_ENVIRONMENT,
    **more: Any,
) -> Row:
    """`values` and `summary` are in `unit`, however it is spelt. `more` holds further fields of the row."""
    base, factor = units.to_base(unit)
    if factor != 1:
        values = [units.scaled(value, factor) for value in values]
        summary = summary and _scaled(summary, factor)
    better = more.pop("better", units.direction(unit, key.metric))
    if units.is_never_zero(base, key.metric) and 0 in values:
        more["refusal"] = NOT_RUN
    return Row(
        key, base, better, evidence, tuple(values),
        summary=summary, workload=workload, protocol=protocol, environment=environment, **more,
    )  # fmt: skip


def _scaled(summary: Summary, factor: float) -> Summary:
    std, minimum, maximum, median = (
        value and units.scaled(value, factor)
        for value in (summary.std, summary.minimum, summary.maximum, summary.median)
    )
    return Summary(units.scaled(summary.mean, factor), std, summary.n, minimum, maximum, median)


def refused(row: Row, code: str, message: str) -> Row:
    """The row without its numbers, which a failure makes meaningless."""
    return replace(row, values=(), summary=None, refusal=Note(code, message))


def with_params(key: Key, params: Mapping[str, str]) -> Key:
    return Key.of(key.suite, key.benchmark, {**params, **dict(key.params)}, key.metric)


def label(params: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in params.items())
