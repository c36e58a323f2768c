"""Reads PyTorch HUD v3 records, Helion's among them: an array, one object, or lines of either."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from regress.formats.hud import write as hud
from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native import round_trip
from regress.formats.native.common import Json
from regress.model.context import Environment, Origin
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import Evidence, Row, Run, Summary

_ACCURACY: Final = "accuracy"
_NO_SHAPES: Final = Note(
    "shapes_unknown",
    "The record has no `shape`, so its values are read as repeats. In Helion's files each is another shape: "
    "write them with a Helion that records `shape`.",
)


def matches(source: Source) -> bool:
    return any(_is_result(record) for record in source.records)


def _is_result(record: Json) -> bool:
    metric = record.get("metric")
    return isinstance(metric, dict) and ("benchmark_values" in metric or "benchmark" in record or "model" in record)


def read(source: Source) -> list[Run]:
    jobs: dict[tuple[str, str], list[Json]] = {}
    for record in filter(_is_result, source.records):
        jobs.setdefault((fields.text(record.get("head_sha")), fields.text(record.get("workflow_id"))), []).append(
            record
        )
    others = len(source.records) - sum(map(len, jobs.values()))
    caveats = (Note("records_passed_over", f"{source.name}: passed over {others} with no metric."),) if others else ()
    return [Run(_rows(records, source), _origin(records[0]), "hud", caveats=caveats) for records in jobs.values()]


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
    found = []
    for record in records:
        facts = _facts(record)
        found += [(row, facts) for row in _of_record(record)]
    return tuple(_voided(rows.told_apart(found)))


def _facts(record: Json) -> dict[str, str]:
    """What HUD leaves out of a series' key, and producers still use to tell records apart."""
    facts = fields.flattened(record.get("inputs") or {}) | dict(_environment(record).hardware)
    for part in ("benchmark", "model", "metric"):
        facts |= fields.texts((record.get(part) or {}).get("extra_info"))
    facts |= fields.texts({"type": (record.get("model") or {}).get("type")})
    return {name: value for name, value in facts.items() if name not in ("regress", "unit", "description")}


def _environment(record: Json) -> Environment:
    runner = (record.get("runners") or [{}])[0]
    about = (record.get("benchmark") or {}).get("extra_info") or {}
    hardware = {
        "device": runner.get("name") or about.get("device"),
        "arch": runner.get("type") or about.get("arch") or runner.get("cpu_info"),
        "gpu": runner.get("gpu_info"),
    }
    software = {
        name: fields.first(used, ("version", "sha")) for name, used in (record.get("dependencies") or {}).items()
    }
    return Environment(fields.texts(hardware), fields.texts(software))


def _of_record(record: Json) -> Iterator[Row]:
    benchmark, model, metric = record.get("benchmark") or {}, record.get("model") or {}, record["metric"]
    params = {"mode": benchmark.get("mode"), "dtype": benchmark.get("dtype"), "backend": model.get("backend")}
    suite = fields.text(benchmark.get("name"))
    key = Key.of(suite, fields.name(model.get("name") or suite), fields.texts(params), fields.name(metric.get("name")))
    listed = metric.get("benchmark_values")
    values = () if listed is None else fields.numbers(listed)
    kept = {**record, "metric": {name: item for name, item in metric.items() if name != "benchmark_values"}}
    unit, environment = hud.unit_of(metric), _environment(record)
    if record.get("shape") is None or not values:
        evidence: Evidence = "process" if len(values) > 1 else "job"
        yield _whole(rows.make(key, unit, evidence, values, environment=environment, extra={"hud": kept}), metric)
        return
    shapes = [fields.text(shape) for shape in record["shape"]]
    if len(shapes) != len(values):
        raise ValueError(f"{key.metric} of {key.benchmark} has {len(values)} values for {len(shapes)} shapes")
    for shape, label, value in zip(shapes, rows.numbered(shapes), values, strict=True):
        at = rows.with_params(key, {"shape": label})
        yield _unless_zero(
            rows.make(at, unit, "job", (value,), environment=environment, extra={"hud": {**kept, "shape": [shape]}})
        )


def _whole(row: Row, metric: Json) -> Row:
    about = metric.get("extra_info") or {}
    if not row.values:
        said = fields.text(about.get("benchmark_values"))  # TorchBench's results in words, such as `fail_accuracy`.
        code = "declined" if "fail" not in said else "incorrect" if _ACCURACY in said else "crashed"
        return rows.refused(row, code, f"The record holds no number{f', only {said}' if said else ''}.")
    if "regress" in about:
        if "stddev" in about:
            std = rows.make(row.key, hud.unit_of(metric), "job", (fields.number(about["stddev"]),)).values[0]
            row = replace(row, values=(), summary=Summary(row.values[0], std, fields.count(about["samples"])))
        return round_trip.restored(replace(row, extra={}), about["regress"])
    if row.key.suite != hud.HELION_SUITE:
        return row
    return _unless_zero(replace(row, caveats=(_NO_SHAPES,)) if len(row.values) > 1 else row)


def _unless_zero(row: Row) -> Row:
    if 0 not in row.values or row.key.metric.endswith(_ACCURACY) or row.unit == "count":
        return row
    return rows.refused(row, "crashed", "The value is 0.0, which is how Helion writes a failure. See the job's log.")


def _voided(found: Sequence[Row]) -> Iterator[Row]:
    """Helion's `X_accuracy` below 1 voids the metrics `X_...` of that shape. A variant's own accuracy comes first."""
    accuracies: dict[object, dict[str, float]] = {}
    for row in found:
        is_helion = row.key.suite == hud.HELION_SUITE or "shape" in dict(row.key.params)
        if is_helion and row.values and row.key.metric.endswith(f"_{_ACCURACY}"):
            accuracies.setdefault(row.key[:3], {})[row.key.metric.removesuffix(_ACCURACY)] = min(row.values)
    for row in found:
        known = accuracies.get(row.key[:3], {})
        prefix = max(filter(row.key.metric.startswith, known), key=len, default=None)
        if prefix and known[prefix] < 1 and row.refusal is None:
            yield rows.refused(row, "incorrect", f"{prefix}{_ACCURACY} is {known[prefix]:g}: the output was wrong.")
        else:
            yield row
