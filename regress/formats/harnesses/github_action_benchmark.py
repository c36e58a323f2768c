"""github-action-benchmark: its custom JSON, a lone value a benchmark, and the history in its `data.js`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from regress.formats.harnesses import go_bench, google_benchmark, pytest_benchmark
from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import units
from regress.model.context import Origin
from regress.model.key import Key
from regress.model.run import Direction, Row, Run

FORMAT: Final = "github-action-benchmark"

_BY_TOOL: Final[dict[str, Direction]] = {"customBiggerIsBetter": "higher", "customSmallerIsBetter": "lower"}
#: The action stores a Go result as `Name (package) - unit`, with either addition only where it is needed.
_GO_NAME: Final = re.compile(r"(\S+)(?: \((.+)\))?(?: - \S+)?")
_SPARE: Final = re.compile(r"\b(free|available|saved|remaining)\b", re.IGNORECASE)


def matches(source: Source) -> bool:
    return isinstance(source.find("entries").get("entries"), dict) or any(
        _lowered(record).keys() >= {"name", "unit", "value"} for record in source.records
    )


def _lowered(record: Json) -> Json:
    return {name.lower(): value for name, value in record.items()}  # PowerShell's ConvertTo-Json capitalises.


def read(source: Source) -> list[Run]:
    if source.find("entries"):
        return _history(source.only("entries"), source)
    benches = [bench for bench in map(_lowered, source.records) if "name" in bench or "value" in bench]
    return [
        Run(tuple(rows.told_apart([(_custom(bench), {"unit": bench["unit"]}) for bench in benches])), format=FORMAT)
    ]


def _custom(bench: Json, by_tool: Direction | None = None) -> Row:
    """`range` has no defined meaning and comes with no count, so it cannot be tested on."""
    name, unit = fields.name(bench["name"]), fields.text(bench["unit"])
    base = units.to_base(unit)[0]
    better = None if base == "B" and _SPARE.search(name) else units.direction(unit, name)
    if base != "s" and not base.endswith("/s"):  # The action gives a whole file one direction, even a mixed one.
        better = by_tool or better
    key = Key.of("", name, None, units.metric_for(base))
    return rows.make(key, unit, "job", (fields.number(bench["value"]),), better=better)


def _history(document: Json, source: Source) -> list[Run]:
    """A commit's entries in all suites make one job, and its second entry in a suite starts another."""
    source.within_limit(sum(len(entry["benches"]) for entries in document["entries"].values() for entry in entries))
    jobs: dict[str, list[tuple[str, Json]]] = {}
    for suite, entries in document["entries"].items():
        commits = rows.numbered([fields.name(entry["commit"]["id"]) for entry in entries])
        for job, entry in zip(commits, entries, strict=True):
            jobs.setdefault(job, []).append((suite, entry))
    found = iter(_keyed([entry for entries in jobs.values() for entry in entries]))
    repository = re.search(r"[\w.-]+/[\w.-]+$", fields.text(document.get("repoUrl")))
    runs = []
    for job, entries in jobs.items():
        last = entries[-1][1]
        created = fields.moment(last.get("date"))
        origin = Origin(
            fields.name(last["commit"]["id"]), repository=repository and repository[0], created=created, job=job
        )
        runs.append(Run(tuple(row for _ in entries for row in next(found)), origin, FORMAT))
    return runs


def _keyed(entries: list[tuple[str, Json]]) -> list[list[Row]]:
    """The rows of each entry. A name that several suites use gains its suite, in every job alike."""
    own = [(suite, _once(rows.told_apart(list(_benches(entry))))) for suite, entry in entries]
    apart = iter(rows.told_apart([(row, {"suite": suite}) for suite, found in own for row in found]))
    return [[next(apart) for _ in found] for _, found in own]


def _once(found: list[Row]) -> list[Row]:
    """The action stores each repetition as a bench of the same name."""
    groups: dict[Key, list[Row]] = {}
    for row in found:
        groups.setdefault(row.key, []).append(row)
    return [
        replace(first, values=tuple(row.values[0] for row in (first, *rest)), evidence="iteration") if rest else first
        for first, *rest in groups.values()
    ]


def _benches(entry: Json) -> Iterator[rows.Qualified]:
    """Named as regress's own reader of that tool names them, so that new results meet their history."""
    tool = entry.get("tool")
    for bench in entry["benches"]:
        name, unit = fields.name(bench["name"]), fields.text(bench["unit"])
        if tool == "pytest" and (rate := fields.number(bench["value"])):  # Stored as 1 / mean.
            yield rows.make(pytest_benchmark.key_of(name), "s", "job", (1 / rate,)), {}
        elif tool == "go" and (parts := _GO_NAME.fullmatch(name)):
            if len(unit.split()) == 1:  # Else it is the whole line, whose figures follow one by one.
                key = Key.of("", parts[1], None, go_bench.metric_of(unit))
                procs = re.search(r"(\d+) procs", fields.text(bench.get("extra")))
                facts = {"pkg": parts[2] or "", "procs": procs[1] if procs else "1"}
                yield rows.make(key, unit, "job", (fields.number(bench["value"]),)), facts
        elif tool == "googlecpp":
            name, aggregate = google_benchmark.named(bench)
            if aggregate in ("", "mean"):
                yield _custom({**bench, "name": name}), {}
        else:
            yield _custom(bench, _BY_TOOL.get(fields.text(tool))), {"unit": units.to_base(unit)[0]}
