"""Google Benchmark's JSON: repetitions inside one process, or only their aggregates."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import units
from regress.model.context import Environment, Origin, Protocol
from regress.model.key import LATENCY, Key
from regress.model.notes import Note
from regress.model.run import Row, Run, Summary

#: Before `run_type` came in 2018, only the name marked an aggregate.
_AGGREGATE: Final = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)")
_TIMES: Final = {"real_time": LATENCY, "cpu_time": "cpu_time"}
_COUNTER_UNITS: Final = {"bytes_per_second": "B/s", "items_per_second": "1/s", "allocs_per_iter": "count"}
_BOOKKEEPING: Final = frozenset(
    {"family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads", "iterations"}
)
#: The benchmark asked for another clock. Its CPU time is then only the wait for a device or for other threads.
_OTHER_CLOCK: Final = re.compile(r"/(real|manual)_time(/|$)")
#: Counters that do not grow with the iterations: rates, averages, peaks, and libpfm's, which are in capitals.
_NOT_SUMMED: Final = re.compile(r"(?i:per_?(s|it|op|call)|/(s|it|op)|avg|average|mean|max|peak|rate|flops)|^[^a-z]+$")
#: Sums over the memory manager's own iterations, whose number is not recorded.
_MEMORY_TOTALS: Final = ("total_allocated_bytes", "net_heap_growth")
_MAY_BE_SUMMED: Final = Note(
    "counter_may_be_summed",
    "Not gated: a plain counter may be a sum over the iterations, of which faster code gets more. "
    "Declare it with kAvgIterations, and end its name in _per_iter.",
)


def matches(source: Source) -> bool:
    return bool(source.find("benchmarks", "context")) or any(
        source.listed("benchmarks", "name", member) for member in ("real_time", "run_type")
    )


def read(source: Source) -> list[Run]:
    document, entries = source.results("benchmarks")
    context = document.get("context") or {}
    environment = Environment(
        fields.texts({"threads": context.get("num_cpus")}),
        fields.texts({"google-benchmark": context.get("library_version")}),
        fields.texts({"mhz_per_cpu": context.get("mhz_per_cpu")}),
    )
    protocol = Protocol(
        fields.texts({name: context.get(name) for name in ("cpu_scaling_enabled", "library_build_type")})
    )
    groups: dict[tuple[str, str], dict[str, list[Json]]] = {}
    for entry in entries:
        name, aggregate = split_name(entry)
        if aggregate not in ("BigO", "RMS"):  # Fits over a whole family, not measurements.
            family = fields.text([entry.get("family_index"), entry.get("per_family_instance_index")])
            groups.setdefault((name, family), {}).setdefault(aggregate, []).append(entry)
    conditions = {"environment": environment, "protocol": protocol}
    found = (row for (name, _), group in groups.items() for row in _rows(name, group, conditions))
    return [Run(tuple(found), Origin(created=fields.moment(context.get("date"))), "google-benchmark")]


def split_name(entry: Json) -> tuple[str, str]:
    """The benchmark's name, and the aggregate that the entry is, if any."""
    name = fields.name(entry["name"])
    suffixed = None if entry.get("run_type") == "iteration" else _AGGREGATE.fullmatch(name)
    name, suffix = suffixed.groups() if suffixed else (name, "other" if entry.get("run_type") == "aggregate" else "")
    return fields.text(entry.get("run_name")) or name, fields.text(entry.get("aggregate_name")) or suffix


def _rows(name: str, group: dict[str, list[Json]], conditions: Json) -> Iterator[Row]:
    repetitions = group.get("", [])
    if stopped := next((entry for entry in repetitions if entry.get("error_occurred") or entry.get("skipped")), None):
        reason = fields.text(fields.first(stopped, ("error_message", "skip_message"))) or "No reason was given."
        row = rows.make(Key.of("", name), "s", "iteration", **conditions)
        yield rows.refused(row, "crashed" if stopped.get("error_occurred") else "declined", reason)
        return
    entries = repetitions or group.get("mean") or group.get("median") or [{}]
    for member, value in entries[0].items():
        if member in _TIMES or (type(value) in (int, float) and member not in _BOOKKEEPING):
            key = Key.of("", name, None, _TIMES.get(member, member))
            unit = "s" if member in _TIMES else _COUNTER_UNITS.get(member) or units.in_name(member)
            values = _values(repetitions, member)
            summary = None if values else _summary(group, entries[0], member)
            row = rows.make(key, unit, "iteration", values, summary, **conditions)
            if member in _TIMES:
                yield _wait(row) if member == "cpu_time" and _OTHER_CLOCK.search(name) else row
            else:
                yield from _counter(row, repetitions)


def _wait(row: Row) -> Row:
    """The CPU time of a benchmark that chose another clock. It decides nothing, and may well be 0."""
    row = replace(row, better=None)
    if 0 in row.values or (row.summary and not row.summary.mean):
        return rows.refused(row, "too_noisy", "The CPU time is below its clock's tick. The benchmark uses another.")
    return row


def _counter(row: Row, repetitions: Sequence[Json]) -> Iterator[Row]:
    """The file does not say how a counter was declared, so its name is all that is known of it."""
    name = row.key.metric
    if "_" not in name:  # `bytes` is as often the problem's size as a cost.
        row = replace(row, better=units.direction("", name))
    if row.better != "lower" or _NOT_SUMMED.search(name):
        yield row
        return
    yield replace(row, better=None, caveats=(_MAY_BE_SUMMED,))
    counts = [fields.count(entry.get("iterations")) or 0 for entry in repetitions if name in entry]
    if counts and all(counts) and name not in _MEMORY_TOTALS and f"{name}_per_iter" not in repetitions[0]:
        each = tuple(value / count for value, count in zip(row.values, counts, strict=True))
        # A count that the iterations divide evenly is a sum. One that they do not may be a constant.
        better = row.better if all(value.is_integer() for value in each) else None
        yield replace(row, key=row.key.with_metric(f"{name}_per_iter"), values=each, better=better)


def _values(entries: Sequence[Json], member: str) -> list[float]:
    """Times in seconds, by each entry's own unit."""
    return [
        units.scaled(fields.number(entry[member]), _factor(entry) if member in _TIMES else 1)
        for entry in entries
        if member in entry or member in _TIMES
    ]


def _factor(entry: Json) -> float:
    base, factor = units.to_base(entry.get("time_unit", "ns"))
    if base != "s":
        raise ValueError(f"{entry['time_unit']!r} is no unit of time")
    return factor


def _summary(group: dict[str, list[Json]], centre: Json, member: str) -> Summary:
    std, median = (next(iter(_values(group.get(name, ()), member)), None) for name in ("stddev", "median"))
    # Since `run_type`, an aggregate's `iterations` counts repetitions. Before, it was a repetition's iterations.
    n = centre.get("repetitions") or (centre.get("iterations") if "run_type" in centre else None)
    return Summary(_values([centre], member)[0], std, fields.count(n), median=median)
