"""Reads PyTorch HUD v3 records, Helion's among them: an array, one object, or lines of either."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean
from typing import Final

from regress.formats.hud import machine, params
from regress.formats.hud.machine import HELION_SUITE
from regress.formats.hud.write import unit_of
from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native import round_trip
from regress.formats.native.common import Json
from regress.model import spelling
from regress.model.context import Environment, Origin, Workload
from regress.model.key import CaseId, Key
from regress.model.notes import Note
from regress.model.run import Evidence, Naming, Row, Run, Summary

NAMING: Final = Naming(partial=True, variants=("arch", "device"))

_ACCURACY: Final = "accuracy"
_DEFAULT_BACKEND: Final = ("backend", "triton")
_NO_SHAPES: Final = Note(
    "shapes_unknown",
    "Each value of the record is another shape, and it does not say which. This is their geometric mean, as in HUD. "
    "For a row per shape, use a Helion that records `shape`.",
)
_OF_HELION: Final = re.compile(r"(helion|triton|torch_compile)_")


def matches(source: Source) -> bool:
    return any(_is_result(record) for record in source.records)


def _is_result(record: Json) -> bool:
    metric = record.get("metric")
    return isinstance(metric, dict) and ("benchmark_values" in metric or "benchmark" in record or "model" in record)


def read(source: Source) -> list[Run]:
    jobs: dict[tuple[str, ...], list[Json]] = {}
    for record in filter(_is_result, source.records):
        job = [fields.text(record.get(name)) for name in ("head_sha", "workflow_id")]
        if _is_of_helion(record):  # Its keys name no machine, since it runs a job on each.
            job += machine.hardware_of(record).values()
        jobs.setdefault(tuple(job), []).append(record)
    others = len(source.records) - sum(map(len, jobs.values()))
    caveats = (Note("records_passed_over", f"{source.name}: passed over {others} with no metric."),) if others else ()
    return [Run(_rows(records, source), _origin(records[0]), "hud", caveats=caveats) for records in jobs.values()]


def _is_of_helion(record: Json) -> bool:
    return (record.get("benchmark") or {}).get("name") == HELION_SUITE


def _origin(record: Json) -> Origin:
    ids = {name: record.get(name) or None for name in ("workflow_id", "run_attempt", "job_id")}
    ci = fields.texts({"workflow": record.get("name"), **ids})
    return Origin(
        commit=fields.text(record.get("head_sha")) or None,
        branch=fields.text(record.get("head_branch")).removeprefix("refs/heads/") or None,
        repository=fields.text(record.get("repo")) or None,
        created=fields.moment(record.get("timestamp")),
        job=ci.get("workflow_id"),
        ci=ci,
    )


def _rows(records: Sequence[Json], source: Source) -> tuple[Row, ...]:
    source.within_limit(sum(len(fields.items(record.get("shape") or [None])) for record in records))
    return tuple(_refuse_inaccurate([row for record in records for row in rows_of(record)]))


def _environment(record: Json) -> Environment:
    software = {
        name: fields.first(used, ("version", "sha")) for name, used in (record.get("dependencies") or {}).items()
    }
    about = fields.texts((record.get("benchmark") or {}).get("extra_info"))
    software |= {name.removesuffix("_version"): text for name, text in about.items() if name.endswith("_version")}
    return Environment(machine.hardware_of(record), fields.texts(software))


def _key(record: Json) -> Key:
    suite = fields.text((record.get("benchmark") or {}).get("name"))
    found = params.of(record)
    if _is_of_helion(record):  # Older files leave out the default backend.
        found = {name: value for name, value in found.items() if name != "device" and (name, value) != _DEFAULT_BACKEND}
    else:
        found |= {name: value for name, value in machine.hardware_of(record).items() if name != "gpu"}
    model = fields.name((record.get("model") or {}).get("name") or suite)
    return Key.of(suite, model, found, fields.name(record["metric"].get("name")))


def rows_of(record: Json) -> Iterator[Row]:
    key, metric = _key(record), record["metric"]
    listed = metric.get("benchmark_values")
    values = () if listed is None else fields.numbers(listed)
    kept = {**record, "metric": {name: item for name, item in metric.items() if name != "benchmark_values"}}
    unit, environment = unit_of(metric), _environment(record)
    if record.get("shape") is None or not values:
        evidence: Evidence = "process" if len(values) > 1 else "job"
        yield _whole_row(rows.make(key, unit, evidence, values, environment=environment, extra={"hud": kept}), record)
        return
    shapes = [fields.text(shape) for shape in record["shape"]]
    if len(shapes) != len(values):
        raise ValueError(f"{key.metric} of {key.benchmark} has {len(values)} values for {len(shapes)} shapes")
    for shape, value in zip(shapes, values, strict=True):
        at = rows.with_params(key, spelling.params({"shape": shape}))
        yield _unless_zero(
            rows.make(at, unit, "job", (value,), environment=environment, extra={"hud": {**kept, "shape": [shape]}})
        )


def _whole_row(row: Row, record: Json) -> Row:
    metric = record["metric"]
    about = metric.get("extra_info") or {}
    if not row.values:
        said = fields.text(about.get("benchmark_values"))  # TorchBench's results in words, such as `fail_accuracy`.
        code = "declined" if "fail" not in said else "incorrect" if _ACCURACY in said else "crashed"
        return rows.refused(row, code, f"The record holds no number{f', only {said}' if said else ''}.")
    if "regress" in about:
        if "stddev" in about:
            std = rows.make(row.key, unit_of(metric), "job", (fields.number(about["stddev"]),)).values[0]
            row = replace(row, values=(), summary=Summary(row.values[0], std, fields.count(about["samples"])))
        return round_trip.restore(replace(row, extra={}), about["regress"])
    if row.key.suite != HELION_SUITE:
        return row
    row = _unless_zero(row)
    if len(row.values) < 2 or not _OF_HELION.match(row.key.metric):
        return row
    is_sound = all(0 < value < math.inf for value in row.values)
    # The judge must see a value that is no measurement, and one wrong shape makes the kernel wrong.
    worst = math.nan if not all(map(math.isfinite, row.values)) else min(row.values)
    value = geometric_mean(row.values) if is_sound and not row.key.metric.endswith(_ACCURACY) else worst
    shapes = Workload(f"{len(row.values)} shapes")
    return replace(row, values=(value,), evidence="job", caveats=(_NO_SHAPES,), workload=shapes, extra={"hud": record})


def _unless_zero(row: Row) -> Row:
    if 0 not in row.values or row.key.metric.endswith(_ACCURACY) or row.unit == "count":
        return row
    return rows.refused(row, "crashed", "The value is 0.0, which is how Helion writes a failure. See the job's log.")


def _refuse_inaccurate(found: Sequence[Row]) -> Iterator[Row]:
    """Helion's `X_accuracy` below 1 voids the metrics `X_...` of that shape. A variant's own accuracy comes first."""
    accuracies: dict[CaseId, dict[str, float]] = {}
    for row in found:
        is_helion = row.key.suite == HELION_SUITE or "shape" in dict(row.key.params)
        if is_helion and row.values and row.key.metric.endswith(f"_{_ACCURACY}"):
            accuracies.setdefault(row.key.case, {})[row.key.metric.removesuffix(_ACCURACY)] = min(row.values)
    failures = {(row.key.case, row.key.metric.removesuffix("speedup")): row.refusal for row in found if row.refusal}
    for row in found:
        known = accuracies.get(row.key.case, {})
        prefix = max(filter(row.key.metric.startswith, known), key=len, default=None)
        if prefix and known[prefix] == 0 and row.refusal is None and (failed := failures.get((row.key.case, prefix))):
            yield rows.refused(row, *failed)  # Its accuracy is 0 because it never ran.
        elif prefix and known[prefix] < 1 and row.refusal is None:
            yield rows.refused(row, "incorrect", f"{prefix}{_ACCURACY} is {known[prefix]:g}: the output was wrong.")
        else:
            yield row
