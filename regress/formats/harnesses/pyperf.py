"""pyperf's JSON. A run is a worker process, so the mean of its values is one trial."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import units
from regress.model.context import Environment, Origin, Protocol
from regress.model.key import Key
from regress.model.run import Row, Run

_UNITS: Final = {"second": "s", "byte": "B", "integer": "count"}
_MACHINE: Final = ("cpu_model_name", "cpu_count", "python_implementation", "python_version", "platform")


def matches(source: Source) -> bool:
    return source.listed("benchmarks", "runs")


def read(source: Source) -> list[Run]:
    document, benchmarks = source.results("benchmarks")
    common = document.get("metadata") or {}
    found, about = [], common
    for entry in benchmarks:
        runs = fields.items(entry["runs"])
        # Metadata that runs share moves up to their benchmark, and from there to the file.
        own = entry.get("metadata") or entry.get("common_metadata") or {}
        about = {**common, **own, **((runs[-1].get("metadata") or {}) if runs else {})}
        found.append(_row(runs, about))
    commit, branch = (fields.text(about.get(name)) or None for name in ("commit_id", "commit_branch"))
    return [Run(tuple(found), Origin(commit, branch, created=fields.moment(about.get("date"))), "pyperf")]


def _row(runs: list[Json], about: Json) -> Row:
    unit = fields.text(about.get("unit", "second"))
    unit = _UNITS.get(unit, unit)
    key = Key("", fields.name(about.get("name")), (), units.metric_for(units.to_base(unit)[0]))
    timer = fields.text(about.get("timer")).partition(",")[0]  # Its resolution follows.
    environment = _environment(*map(about.get, _MACHINE))
    conditions: Json = {"environment": environment, "protocol": Protocol(fields.texts({"timer": timer}))}
    # Calibration runs have no values. Before version 6 they were called samples.
    processes = [fields.numbers(values) for run in runs if (values := run.get("values") or run.get("samples"))]
    if len(processes) == 1:
        return rows.make(key, unit, "iteration", processes[0], **conditions)
    row = rows.make(key, unit, "process", [_trial(values) for values in processes], **conditions)
    return row if processes else rows.refused(row, "declined", "The file holds only calibration runs.")


def _trial(values: tuple[float, ...]) -> float:
    """The mean, unless it would hide a value that the judge must see to refuse it."""
    return sum(values) / len(values) if (least := min(values)) > 0 else least


@lru_cache(maxsize=64)
def _environment(cpu: Any, cores: Any, implementation: Any, version: Any, platform: Any) -> Environment:
    python = fields.interpreter(implementation, version)
    return Environment(fields.texts({"cpu": cpu, "threads": cores}), fields.texts({"python": python, "os": platform}))
