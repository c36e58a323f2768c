"""pytest-codspeed's wall-time JSON: a summary of one process's rounds, in nanoseconds a call."""

from __future__ import annotations

import re
from typing import Final

from regress.formats.harnesses.pytest_benchmark import key_of
from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model.context import Environment, Origin, Protocol
from regress.model.run import Naming, Row, Run, Summary

NAMING: Final = Naming(partial=True)

_PROTOCOL: Final = Protocol({"timer": "perf_counter"})


def matches(source: Source) -> bool:
    return isinstance(source.find("creator", "instrument").get("instrument"), dict)


def read(source: Source) -> list[Run]:
    document = source.only("creator", "instrument")
    if (instrument := document["instrument"].get("type")) != "walltime":
        raise source.error(
            f"is of CodSpeed's {instrument} instrument, and holds no times. Run pytest with --codspeed-mode=walltime."
        )
    build = (document.get("python") or {}).get("sysconfig") or {}
    environment = Environment(software=fields.texts({"python": build.get("py_version")}))
    found = tuple([_row(entry, environment) for entry in source.results("benchmarks")[1]])
    written = re.fullmatch(r"results_([0-9]{13})\.json", source.path.name) if source.path else None
    return [Run(found, Origin(created=written and fields.moment(written[1])), "pytest-codspeed")]


def _row(entry: Json, environment: Environment) -> Row:
    stats = entry["stats"]
    std, *others = (fields.optional(stats.get(f"{name}_ns")) for name in ("stdev", "min", "max", "median"))
    summary = Summary(fields.number(stats["mean_ns"]), std, fields.count(stats.get("rounds")), *others)
    key = key_of(fields.name(entry.get("uri") or entry["name"]))
    return rows.make(key, "ns", "iteration", summary=summary, protocol=_PROTOCOL, environment=environment)
