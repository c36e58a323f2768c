"""KernelBench's timing files: level, then problem, then a summary in milliseconds."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import Any, Final

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.model.context import Environment
from regress.model.key import Key
from regress.model.run import Naming, Row, Run, Summary

NAMING: Final = Naming(variants=("mode",))

SUITE: Final = "kernelbench"

_LEVEL: Final = re.compile(r"level_?\d+", re.IGNORECASE)
_MODE: Final = re.compile(r"baseline_time_(.+?)\.json")


def _first_level(source: Source) -> str | None:
    members = (member for record in source.records[:100] for member in record.items())
    return next((name for name, problems in members if _LEVEL.fullmatch(name) and isinstance(problems, dict)), None)


def matches(source: Source) -> bool:
    return _first_level(source) is not None


def read(source: Source) -> list[Run]:
    document = source.only(_first_level(source) or "")
    entries = {
        f"{level}/{problem}": entry
        for level in filter(_LEVEL.fullmatch, document)
        for problem, entry in document[level].items()
    }
    source.within_limit(len(entries))
    named = _MODE.search(source.path.name) if source.path else None
    mode = named[1] if named else ""
    usual = next((entry.get("hardware") for entry in entries.values() if entry), None)
    found = (
        _row(name, entry, _environment(fields.text((entry or {}).get("hardware", usual)), mode))
        for name, entry in entries.items()
    )
    return [Run(tuple(found), format="kernelbench")]


def key_of(problem: str, mode: str) -> Key:
    """Eager timings, `torch`, have the key of the problem as regress measures it."""
    return Key.of(SUITE, problem, None if mode in ("", "torch") else {"mode": mode})


@lru_cache(maxsize=64)
def _environment(gpu: str, mode: str) -> Environment:
    return Environment(fields.texts({"gpu": gpu}), info=fields.texts({"mode": mode}))


def _row(name: str, entry: Any, environment: Environment) -> Row:
    key = key_of(name, environment.info.get("mode", ""))
    if entry is None:
        row = rows.make(key, "ms", "iteration", environment=environment)
        return rows.refused(row, "crashed", "KernelBench recorded no timing: the problem failed to run.")
    mean, std, n = (
        fields.number(entry["mean"]),
        fields.optional(entry.get("std")),
        fields.count(entry.get("num_trials")),
    )
    if std and n and n > 1:
        std *= math.sqrt(n / (n - 1))  # KernelBench gives the population form.
    summary = Summary(mean, std, n, fields.optional(entry.get("min")), fields.optional(entry.get("max")))
    return rows.make(key, "ms", "iteration", summary=summary, rounding=rounding(mean) / 1000, environment=environment)


def rounding(mean: float) -> float:
    """KernelBench keeps three significant digits."""
    return float(10.0 ** (math.floor(math.log10(mean)) - 2)) if 0 < mean < math.inf else 0.0
