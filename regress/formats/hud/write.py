"""Writes PyTorch HUD v3 records. `read` reads them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Final

from regress.formats.hud import machine
from regress.formats.io import fields, files, json_text, rows
from regress.formats.native import round_trip
from regress.formats.native.common import Json, present
from regress.model import timestamps, units
from regress.model.context import Origin
from regress.model.metrics import HELION_COMPILE_TIME
from regress.model.report import RowSummary
from regress.model.run import Row

FILE_NAME: Final = "regress.json"

#: HUD has no field for a unit and floors to two decimals, so the name carries a unit in which values are large.
_SUFFIXES: Final = {"s": "us", "B": "bytes", "B/s": "bytes_per_s", "FLOP/s": "flop_per_s", "1/s": "per_s"}
_FLOAT32_MAX: Final = 3.4e38


def write_folder(folder: Path, summaries: Iterable[RowSummary], origin: Origin) -> None:
    """Write the publishable rows. With none there is no file, so an earlier job's cannot be uploaded again."""
    found = records([summary for summary in summaries if summary.publishable], origin)
    folder.mkdir(parents=True, exist_ok=True)
    if found:
        files.write_atomic(folder / FILE_NAME, (json_text.array(found) + "\n").encode())
    else:
        (folder / FILE_NAME).unlink(missing_ok=True)


def holds(summary: RowSummary) -> bool:
    return summary.value is not None and summary.value * 1e6 < _FLOAT32_MAX


def dumps(summaries: Sequence[RowSummary], origin: Origin) -> bytes:
    return (json_text.array(records(summaries, origin)) + "\n").encode()


def records(summaries: Sequence[RowSummary], origin: Origin) -> list[Json]:
    metadata = metadata_of(origin)
    kept = [summary for summary in summaries if holds(summary)]
    helion = {(s.row.key.suite, s.row.key.benchmark) for s in kept if s.row.key.metric == HELION_COMPILE_TIME}
    suites_of = Counter(benchmark for _, benchmark in helion)
    found: list[Json] = []
    by_shape: dict[str, Json] = {}
    for summary in kept:
        row = summary.row
        if row.key.metric == HELION_COMPILE_TIME:
            record = _helion(row, summary.value or 0.0, qualified=suites_of[row.key.benchmark] > 1)
        else:
            imported = row.extra.get("hud")
            record = _imported_record(row, imported) if isinstance(imported, dict) else _own_record(row)
        if "shape" not in record or _starts_record(record, by_shape):
            found.append(metadata | record | present({"runners": machine.runners_of(record)}))
    return found


def _starts_record(record: Json, by_shape: dict[str, Json]) -> bool:
    """Add a shape's value to the record of its model and metric, unless it is the first."""
    same = json_text.compact({**record, "shape": None, "metric": {**record["metric"], "benchmark_values": None}})
    first = by_shape.setdefault(same, record)
    if first is not record:
        first["shape"] += record["shape"]
        first["metric"]["benchmark_values"] += record["metric"]["benchmark_values"]
    return first is record


def metadata_of(origin: Origin) -> Json:
    """Only what is known: a member of a record overrides the uploader's."""
    created = timestamps.parse(origin.created)
    ids = {name: origin.ci.get(name, "") for name in ("workflow_id", "run_attempt", "job_id")}
    return present(
        {
            "timestamp": created and int(created.timestamp()),
            "schema_version": "v3",
            "name": origin.ci.get("workflow"),
            "repo": origin.repository,
            "head_branch": origin.branch,
            "head_sha": origin.commit,
            **{name: int(value) for name, value in ids.items() if re.fullmatch("[0-9]{1,19}", value)},
        }
    )


def _own_record(row: Row) -> Json:
    key, hardware = row.key, row.environment.hardware
    name, unit = _metric(key.metric, row.unit)
    factor = units.to_base(unit)[1]
    about = {"unit": unit, "regress": round_trip.of(row)}
    values = row.trials
    if not values and row.summary:
        values = (row.summary.mean,)
        if row.summary.std is not None and row.summary.n:
            about |= {"stddev": repr(units.unscaled([row.summary.std], factor)[0]), "samples": str(row.summary.n)}
    device = {
        "device": machine.kind_in(row.environment),
        "arch": hardware.get("gpu") or hardware.get("cpu"),
    }
    params = dict(key.params)
    return {
        "benchmark": present(
            {"name": key.suite or "regress", "dtype": params.get("dtype"), "extra_info": present(device)}
        ),
        "model": present({"name": key.id, "extra_info": params}),
        "metric": {
            "name": name,
            "benchmark_values": units.unscaled(values, factor),
            "extra_info": present(about),
        },
    }


@lru_cache(maxsize=256)
def _metric(metric: str, base: str) -> tuple[str, str]:
    """The metric's name in HUD, and the unit of its values."""
    named = units.in_name(metric)
    if named and units.to_base(named)[0] == base:
        return metric, named
    if base == "s" and "compil" in metric:
        return f"{metric}_s", "s"
    suffix = _SUFFIXES.get(base)
    return (f"{metric}_{suffix}" if suffix else metric), ("us" if base == "s" else base)


def _helion(row: Row, seconds: float, qualified: bool) -> Json:
    key, hardware = row.key, row.environment.hardware
    params = dict(key.params)
    device = hardware.get("gpu") or hardware.get("cpu") or "cpu"
    backend = row.environment.info.get("helion_backend", "triton")
    return {
        "runners": [{"name": machine.kind_in(row.environment), "type": device}],
        "benchmark": {"name": machine.HELION_SUITE, "extra_info": {"device": device, "backend": backend}},
        "model": {"name": f"{key.suite}::{key.benchmark}" if qualified else key.benchmark},
        "metric": {"name": f"{HELION_COMPILE_TIME}_s", "benchmark_values": [seconds]},
        "shape": [params["shape"] if params.keys() == {"shape"} else rows.label(params) or "()"],
    }


def _imported_record(row: Row, kept: Json) -> Json:
    record: Json = _clean(kept)
    factor = units.to_base(unit_of(record["metric"]))[1]
    record["metric"].setdefault("benchmark_values", units.unscaled(row.values, factor))
    return record


def unit_of(metric: Json) -> str:
    return fields.text((metric.get("extra_info") or {}).get("unit")) or units.in_name(fields.text(metric.get("name")))


def _clean(value: Any) -> Any:
    """A copy without nulls, in which every `extra_info` maps text to text, as the table's columns do."""
    if isinstance(value, dict):
        return {
            name: fields.texts(item) if name == "extra_info" and isinstance(item, dict) else _clean(item)
            for name, item in value.items()
            if item is not None
        }
    return [_clean(item) for item in value] if isinstance(value, list) else value
