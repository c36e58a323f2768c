"""NVBench's JSON: for each state, summaries of one process whose numbers are strings, in seconds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import spelling
from regress.model.context import Environment, Protocol
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import Naming, Row, Run, Summary

NAMING: Final = Naming(variants=("Device",))

#: A state's time is that of the first of these measurements that it has, on this clock.
_MEASUREMENTS: Final = {"cold": "gpu", "cpu_only": "cpu", "batch": "gpu"}
#: Below this share of its default clock, a GPU is throttled or locked.
_FULL_CLOCK: Final = 0.9


def matches(source: Source) -> bool:
    return bool(source.find("benchmarks", "devices")) or source.listed("benchmarks", "states")


def read(source: Source) -> list[Run]:
    document, benchmarks = source.results("benchmarks")
    version = (document.get("meta") or {}).get("version") or {}
    software = fields.texts({"nvbench": (version.get("nvbench") or {}).get("string")})
    devices = {
        device["id"]: Environment(fields.texts({"gpu": device["name"], "arch": _architecture(device)}), software)
        for device in document.get("devices") or ()
    }
    states = [(entry["name"], state) for entry in benchmarks for state in fields.items(entry["states"] or [])]
    source.within_limit(len(states))
    groups: dict[Key, list[Row]] = {}
    for name, state in states:
        for row in _rows(fields.name(name), state, devices.get(state.get("device"), Environment())):
            groups.setdefault(row.key, []).append(row)
    return [Run(tuple(map(join_repeats, groups.values())), format="nvbench")]


def key_of(name: str, gpu: str | None, axes: Mapping[str, Any]) -> Key:
    """A device goes by its model, since its number depends on the machine and on CUDA_VISIBLE_DEVICES."""
    return Key.of("", name, spelling.params(fields.texts({"Device": gpu, **axes})))


def join_repeats(group: Sequence[Row]) -> Row:
    """States alike in every axis and in the GPU's model are one measurement, with the samples of all."""
    parts = [row.summary for row in group if row.summary]
    if len(group) == 1 or len(parts) < len(group):
        return min(group, key=lambda row: (row.refusal is None, not row.refusal or row.refusal.code == "declined"))
    counts = [part.n or 1 for part in parts]
    mean = sum(n * part.mean for n, part in zip(counts, parts, strict=True)) / sum(counts)
    squares = sum((n - 1) * (p.std or 0) ** 2 + n * (p.mean - mean) ** 2 for n, p in zip(counts, parts, strict=True))
    std = math.sqrt(squares / (sum(counts) - 1)) if all(part.std is not None for part in parts) else None
    caveats = tuple(dict.fromkeys(note for row in group for note in row.caveats))
    return replace(group[0], summary=Summary(mean, std, sum(counts)), caveats=caveats)


def _architecture(device: Json) -> str | None:
    version = fields.count(device.get("sm_version"))
    return f"sm_{version // 10}" if version else None


def _rows(name: str, state: Json, environment: Environment) -> Iterator[Row]:
    axes = {fields.name(axis["name"]): axis["value"] for axis in state.get("axis_values") or ()}
    key = key_of(name, environment.hardware.get("gpu"), axes)
    tags = {summary["tag"]: _value(summary) for summary in state.get("summaries") or ()}
    kind = next((kind for kind, clock in _MEASUREMENTS.items() if f"nv/{kind}/time/{clock}/mean" in tags), None)
    if state.get("is_skipped") or kind is None:
        reason = fields.text(state.get("skip_reason")) or "NVBench recorded no time."
        failed = reason.startswith("Unexpected error") or not state.get("is_skipped")  # It skips a state that throws.
        row = rows.make(key, "s", "iteration", environment=environment)
        yield rows.refused(row, "crashed" if failed else "declined", reason)
        return
    if (hertz := fields.optional(tags.get("nv/cold/sm_clock_rate/mean"))) and 0 < hertz < math.inf:
        environment = replace(environment, info={"sm_clock_mhz": f"{round(hertz / 1e6, -1):.0f}"})
    yield _row(key, tags, kind, environment)
    if kind != "batch" and "nv/batch/time/gpu/mean" in tags:
        yield _row(key.with_metric("batch_latency"), tags, "batch", environment)


def _row(key: Key, tags: Json, kind: str, environment: Environment) -> Row:
    summary = _summary(tags, kind)
    rate = fields.optional(tags.get(f"nv/{kind}/bw/global/bytes_per_second"))
    share = fields.optional(tags.get("nv/cold/sm_clock_rate/scaling/percent")) or 1  # A fraction, despite its name.
    slow = Note("slow_clock", f"The GPU ran at {share:.0%} of its default clock: it was throttled, or locked there.")
    more: Json = {
        "environment": environment,
        "protocol": Protocol({"measurement": kind}),
        "bytes": rate and rate * summary.mean,
        "caveats": (slow,) if share < _FULL_CLOCK else (),
    }
    return rows.make(key, "s", "iteration", summary=summary, **more)


def _value(summary: Json) -> Any:
    return next((entry["value"] for entry in summary.get("data") or () if entry["name"] == "value"), None)


def _summary(tags: Json, kind: str) -> Summary:
    prefix = f"nv/{kind}/time/{_MEASUREMENTS[kind]}/"
    mean = fields.number(tags[f"{prefix}mean"])
    std, relative, minimum, maximum, median = (
        fields.optional(tags.get(prefix + name))
        for name in ("stdev/absolute", "stdev/relative", "min", "max", "median")
    )
    if std is None and relative is not None:
        std = relative * mean
    known = std is not None and std < float("inf")  # Infinite below five samples.
    return Summary(
        mean, std if known else None, fields.count(tags.get(f"nv/{kind}/sample_size")), minimum, maximum, median
    )
