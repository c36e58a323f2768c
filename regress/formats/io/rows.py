"""Rows from other tools' numbers: in base units, with a direction, and each with a key of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from regress.model import units
from regress.model.context import Environment, Protocol, Workload
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import Evidence, Row, Summary

#: A row, and facts about it that join its parameters only if another row has the same key.
Qualified = tuple[Row, Mapping[str, str]]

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


def told_apart(rows: Sequence[Qualified]) -> list[Row]:
    """The rows in order. Those that share a key gain, as parameters, the facts in which they differ."""
    groups: dict[Key, list[Mapping[str, str]]] = {}
    for row, facts in rows:
        groups.setdefault(row.key, []).append(facts)
    differing = {
        key: {name for name in set().union(*group) if len({facts.get(name) for facts in group}) > 1}
        for key, group in groups.items()
        if len(group) > 1
    }
    return [
        replace(row, key=with_params(row.key, {name: facts[name] for name in names if name in facts}))
        if (names := differing.get(row.key))
        else row
        for row, facts in rows
    ]


def numbered(names: Sequence[str]) -> list[str]:
    """A name that comes again gets its occurrence: `a`, `b`, `a #2`."""
    seen: dict[str, int] = {}
    found = []
    for name in names:
        seen[name] = seen.get(name, 0) + 1
        found.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return found


def label(params: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in params.items())
