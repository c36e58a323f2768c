"""airspeed velocity's result files, versions 1 and 2: one commit, machine and environment each."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, Final

from regress.formats.io import encoding, fields, files, json_text, rows
from regress.formats.io.source import Source
from regress.formats.jobs import COMMITTED
from regress.formats.native.common import Json
from regress.model import spelling, units
from regress.model.context import Environment, Origin, Workload
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import SUITE, Naming, Row, Run, Summary

NAMING: Final = Naming(variants=(SUITE,))

#: Files that asv keeps beside its results.
COMPANIONS: Final = ("benchmarks.json", "machine.json")

_UNITS: Final = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}
_STATS: Final = ("q_25", "q_75", "repeat")
#: For normal samples the quartiles are 1.349 deviations apart, and a median is sqrt(pi / 2) times as unsure as a mean.
_DEVIATION_PER_IQR: Final = math.sqrt(math.pi / 2) / 1.349
_FROM_QUARTILES: Final = Note(
    "spread_estimated",
    "The spread is estimated from asv's quartiles. Run asv with --record-samples to keep the samples.",
)


def matches(source: Source) -> bool:
    return isinstance(source.find("results", "commit_hash").get("results"), dict)


def read(source: Source) -> list[Run]:
    document = source.only("results", "commit_hash")
    machine = document.get("params") or {}
    variables = "-".join(f"{name}{value}" for name, value in (document.get("env_vars") or {}).items())
    threads = threads_in(f"{variables}-{document.get('env_name')}") or machine.get("num_cpu")
    environment = Environment(
        fields.texts({"cpu": machine.get("cpu"), "arch": machine.get("arch"), "threads": threads}),
        fields.texts(
            {"python": document.get("python"), "os": machine.get("os"), **(document.get("requirements") or {})}
        ),
        fields.texts({"env": document.get("env_name")}),
    )
    declared = _declared_units(source.path)
    found: list[Row] = []
    starts = []
    for name, given in document["results"].items():
        columns = _columns(name, given, document)
        source.within_limit(len(found) + math.prod(map(len, columns.get("params") or ())))
        found += _rows(name, columns, declared.get(name) or _unit_by_name(name), environment)
        starts.append(fields.moment(columns.get("started_at")) or "")
    committed = fields.moment(document.get("date"))
    origin = Origin(
        fields.text(document["commit_hash"]) or None,
        created=max(starts, default="") or committed,
        ci=fields.texts({COMMITTED: committed}),
    )
    return [Run(tuple(found), origin, "asv")]


def key_of(env_name: str, benchmark: str, params: Sequence[str], metric: str) -> Key:
    """Named as `asv compare` prints it: the parameters' names are in another file, which may be absent.

    The environment is the suite, unless it is an existing one, whose name is only the path of an interpreter.
    """
    name = f"{benchmark}({', '.join(params)})" if params else benchmark
    return Key("" if env_name.startswith("existing") else env_name, spelling.without_addresses(name), (), metric)


def threads_in(env_name: str) -> str:
    """The numbers of threads that an environment asks for. asv writes a variable as `-OMP_NUM_THREADS6`."""
    return ",".join(sorted(set(re.findall(r"_(?:NUM|MAX|MAXIMUM)_THREADS([1-9][0-9]*)", env_name)), key=int))


def _declared_units(path: Path | None) -> dict[str, str]:
    """From `benchmarks.json`, one folder up. Only `track_` benchmarks need it."""
    index = path.resolve().parent.parent / "benchmarks.json" if path else None
    return _units_in(index, index.stat().st_mtime_ns) if index and index.is_file() else {}


@lru_cache(maxsize=4)
def _units_in(index: Path, modified: int) -> dict[str, str]:
    name = str(index)
    document = json_text.document(encoding.decode(files.read_bytes(index, name), name), name)
    entries = document.items() if isinstance(document, dict) else ()
    return {key: fields.text(e.get("unit")) for key, e in entries if isinstance(e, dict) and e.get("unit") != "unit"}


def _unit_by_name(name: str) -> str:
    function = name.rpartition(".")[2].lower()
    return next((unit for prefix, unit in _UNITS.items() if function.startswith(prefix)), "")


def _columns(name: str, given: Any, document: Json) -> Json:
    """A benchmark's entry in the form of version 2, whose rows are cut short after their last value."""
    if "result_columns" in document:
        return dict(zip(document["result_columns"], fields.items(given), strict=False))
    columns = dict(given) if isinstance(given, dict) else {"result": given}
    if not columns.get("params"):
        columns = {
            part: item if isinstance(item, list) else [item] for part, item in columns.items() if part != "params"
        }
    stats = {f"stats_{stat}": [(each or {}).get(stat) for each in columns.get("stats") or ()] for stat in _STATS}
    version, started = ((document.get(member) or {}).get(name) for member in ("benchmark_version", "started_at"))
    return {**columns, **stats, "version": version, "started_at": started}


def _rows(name: str, columns: Json, unit: str, environment: Environment) -> Iterator[Row]:
    combinations = list(product(*map(fields.items, columns.get("params") or ())))
    results = fields.items(columns.get("result") or [None] * len(combinations))
    if len(results) != len(combinations):
        raise ValueError(f"{name} has {len(results)} results for {len(combinations)} combinations of parameters")
    metric = units.metric_for(units.to_base(unit)[0])
    context: Json = {"environment": environment, "workload": Workload(fields.text(columns.get("version")) or None)}
    for place, (params, result) in enumerate(zip(combinations, results, strict=True)):
        parts = ("samples", *(f"stats_{stat}" for stat in _STATS))
        samples, low, high, n = ((columns.get(part) or [None] * len(results))[place] for part in parts)
        key = key_of(environment.info.get("env", ""), name, params, metric)
        if result is None or math.isnan(value := fields.number(result)):
            code, why = ("crashed", "The benchmark failed.") if result is None else ("declined", "asv skipped it.")
            yield rows.refused(rows.make(key, unit, "iteration", **context), code, why)
        elif samples:
            yield rows.make(key, unit, "iteration", fields.numbers(samples), **context)
        elif None in (low, high, n):
            yield rows.make(key, unit, "iteration", (value,), **context)
        else:
            std = (fields.number(high) - fields.number(low)) * _DEVIATION_PER_IQR
            summary = Summary(value, std, fields.count(n), median=value)
            yield rows.make(key, unit, "iteration", summary=summary, caveats=(_FROM_QUARTILES,), **context)
