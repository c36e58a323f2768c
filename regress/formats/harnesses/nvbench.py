"""NVBench's JSON: for each state, summaries of one process whose numbers are strings, in seconds."""

from __future__ import annotations

from typing import Any, Final

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model.context import Environment, Protocol
from regress.model.key import Key
from regress.model.run import Row, Run, Summary

#: A state's time is that of the first of these measurements that it has, on this clock.
_MEASUREMENTS: Final = {"cold": "gpu", "cpu_only": "cpu", "batch": "gpu"}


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
    found = (_row(fields.name(name), state, devices.get(state.get("device"), Environment())) for name, state in states)
    return [Run(tuple(found), format="nvbench")]


def _architecture(device: Json) -> str | None:
    version = fields.count(device.get("sm_version"))
    return f"sm_{version // 10}" if version else None


def _row(name: str, state: Json, environment: Environment) -> Row:
    axes = {fields.name(axis["name"]): axis["value"] for axis in state.get("axis_values") or ()}
    key = Key.of("", name, fields.texts({"Device": state.get("device"), **axes}))
    tags = {summary["tag"]: _value(summary) for summary in state.get("summaries") or ()}
    kind = next((kind for kind, clock in _MEASUREMENTS.items() if f"nv/{kind}/time/{clock}/mean" in tags), None)
    if state.get("is_skipped") or kind is None:
        reason = fields.text(state.get("skip_reason")) or "NVBench recorded no time."
        failed = reason.startswith("Unexpected error") or not state.get("is_skipped")  # It skips a state that throws.
        row = rows.make(key, "s", "iteration", environment=environment)
        return rows.refused(row, "crashed" if failed else "declined", reason)
    summary = _summary(tags, kind)
    rate = fields.optional(tags.get(f"nv/{kind}/bw/global/bytes_per_second"))
    more: Json = {
        "environment": environment,
        "protocol": Protocol({"measurement": kind}),
        "bytes": rate and rate * summary.mean,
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
