"""pytest-benchmark's JSON: the rounds of one process, or their summary, in seconds."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import spelling
from regress.model.context import Environment, Origin, Protocol
from regress.model.key import LATENCY, Key
from regress.model.run import Row, Run, Summary

_FLOATS: Final = {float}


def matches(source: Source) -> bool:
    return bool(source.find("benchmarks", "machine_info")) or source.listed("benchmarks", "stats")


def read(source: Source) -> list[Run]:
    document, benchmarks = source.results("benchmarks")
    environment = _environment(document.get("machine_info") or {})
    return [Run(tuple([_row(entry, environment) for entry in benchmarks]), _origin(document), "pytest-benchmark")]


def key_of(node_id: str) -> Key:
    """The test's file is the suite, and the rest of its pytest id the benchmark."""
    node_id = spelling.without_addresses(node_id)
    file, separator, test = node_id.partition("::")
    return Key(file, test, (), LATENCY) if separator and "[" not in file else Key("", node_id, (), LATENCY)


def _row(entry: Json, environment: Environment) -> Row:
    stats = entry["stats"]
    data = stats.get("data")
    # To keep a file small, people cut the rounds short and leave a remark in their place.
    values = fields.numbers(data) if isinstance(data, list) and not (data and isinstance(data[-1], str)) else ()
    summary = None
    if "mean" in stats or not values:
        given = (stats.get("stddev"), stats.get("min"), stats.get("max"), stats.get("median"))
        std, least, most, median = given if set(map(type, given)) == _FLOATS else map(fields.optional, given)
        summary = Summary(fields.number(stats["mean"]), std, fields.count(stats.get("rounds")), least, most, median)
    key = key_of(fields.name(entry.get("fullname") or entry["name"]))
    options = entry.get("options") or {}
    protocol = _protocol(options.get("timer"), options.get("disable_gc"))
    # Seconds need no conversion, and a file may have tens of thousands of rows.
    row = Row(key, "s", "lower", "iteration", values, summary=summary, protocol=protocol, environment=environment)
    return rows.refused(row, "crashed", "The benchmark raised an error.") if entry.get("has_error") else row


@lru_cache(maxsize=64)
def _protocol(timer: Any, disable_gc: Any) -> Protocol:
    return Protocol(fields.texts({"timer": timer, "disable_gc": disable_gc}))


def _environment(machine: Json) -> Environment:
    cpu = machine.get("cpu") or {}
    hardware = {
        "cpu": fields.first(cpu, ("brand_raw", "brand")),
        "arch": machine.get("machine"),
        "threads": cpu.get("count"),
    }
    python = fields.interpreter(machine.get("python_implementation"), machine.get("python_version"))
    software = {"python": python, "os": machine.get("system")}
    return Environment(fields.texts(hardware), fields.texts(software))


def _origin(document: Json) -> Origin:
    about = fields.texts(document.get("commit_info"))
    commit, branch = about.get("id"), about.get("branch", "(unknown)")
    return Origin(
        commit=None if commit in ("unversioned", "unknown") else commit,
        branch=None if branch.startswith("(") else branch,  # `(detached head)`, `(unknown)`.
        dirty=about.get("dirty") == "true",
        created=fields.moment(document.get("datetime")),
    )
