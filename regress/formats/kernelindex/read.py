"""Reads kernelindex.dev/v1alpha1: `{run, protocol, environment}` records, rows of an export, or loose manifests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Final

from regress.formats.harnesses import kernelbench
from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native import digests, round_trip
from regress.formats.native.common import Json
from regress.model import units
from regress.model.context import Environment, Origin, Protocol, Workload
from regress.model.key import LATENCY, Key
from regress.model.notes import REFUSAL_CODES, Note
from regress.model.pooling import pool
from regress.model.run import Evidence, Naming, Row, Run, Summary

NAMING: Final = Naming(partial=True, variants=("setup", "implementation"), variants_share_series=True)

API_VERSION: Final = "kernelindex.dev/v1alpha1"

#: Statuses that mean a failed attempt. Any other but `passed` is the source's own refusal.
_FAILURES: Final = {
    **dict.fromkeys(("incorrect_shape", "incorrect_dtype", "incorrect_numerical"), "incorrect"),
    **dict.fromkeys(("compile_error", "runtime_error", "resource_exceeded"), "crashed"),
    "timeout": "timeout",
}
_COUNTS: Final = ("warmupIterations", "warmupDuration", "measuredIterations", "samples")
_DURATION: Final = re.compile(r"([\d.]+)\s*([^\W\d]+)")
_HARDWARE_NAMES: Final = {"product": "gpu", "architecture": "arch", "formFactor": "form_factor"}


def matches(source: Source) -> bool:
    return any(_is(_unwrap(record).get("run", record), "BenchmarkRun") for record in source.records)


def _is(manifest: Any, kind: str) -> bool:
    return isinstance(manifest, dict) and manifest.get("kind") == kind


def _unwrap(record: Json) -> Json:
    row = record.get("row", record)
    manifest = row.get("manifest") if isinstance(row, dict) else None
    return manifest if isinstance(manifest, dict) else record


def manifest_digest(manifest: Json) -> str:
    """The project's own rule: `metadata` is left out."""
    return digests.digest({name: manifest[name] for name in ("apiVersion", "kind", "spec")})


def read(source: Source) -> list[Run]:
    loose = {
        manifest_digest(r): r for r in source.records if _is(r, "BenchmarkProtocol") or _is(r, "ExecutionEnvironment")
    }
    found, dates = [], []
    for record in source.records:
        bundle = {"run": record} if _is(record, "BenchmarkRun") else _unwrap(record)
        if not _is(bundle.get("run"), "BenchmarkRun"):
            continue
        if (version := bundle["run"].get("apiVersion")) != API_VERSION:
            raise source.error(
                f"is kernelindex of version {version}, and regress reads {API_VERSION}. Upgrade regress-ci."
            )
        manifest_digest(bundle["run"])  # Raises for a number that RFC 8785 cannot write, now and not on export.
        spec = bundle["run"]["spec"]
        parts = {part: bundle.get(part) or loose.get(spec[f"{part}Digest"]) for part in ("protocol", "environment")}
        bundle = {"run": bundle["run"], **{part: manifest for part, manifest in parts.items() if manifest}}
        found += [_unless_retracted(row, record.get("row", record)) for row in _rows(bundle)]
        dates.append(fields.moment(spec.get("observedAt")) or "")
    return [Run(_pool_repeats(found), Origin(created=max(dates) or None), "kernelindex")]


def with_digests(key: Key, spec: Json) -> Key:
    """A file may hold one workload for several implementations, protocols and environments."""
    setup = digests.digest([spec["protocolDigest"], spec["environmentDigest"]])
    return rows.with_params(key, {"implementation": _short(spec["implementationDigest"]), "setup": _short(setup)[:6]})


def _short(written: Any) -> str:
    return fields.text(written).removeprefix("sha256:")[:12]


def _unless_retracted(row: Row, exported: Json) -> Row:
    if not exported.get("retractedAt"):
        return row
    return rows.refused(row, "declined", f"Retracted: {exported.get('retractionReason') or 'no reason given'}.")


def _pool_repeats(found: Sequence[Row]) -> tuple[Row, ...]:
    """Runs alike in all four digests are repeats of one measurement."""
    groups: dict[Key, list[Row]] = {}
    for row in found:
        group = groups.setdefault(row.key, [])
        group += [] if row in group else [row]
    return tuple(group[0] if len(group) == 1 else pool(group) for group in groups.values())


def _rows(bundle: Json) -> Iterator[Row]:
    spec, labels = bundle["run"]["spec"], (bundle["run"].get("metadata") or {}).get("labels") or {}
    context: Json = {
        "workload": Workload(digest=fields.text(spec["workloadDigest"])),
        "protocol": _protocol(bundle.get("protocol"), fields.text(spec["protocolDigest"])),
        "environment": _environment(bundle.get("environment"), fields.text(spec["environmentDigest"])),
        "caveats": tuple(_wrong_digests(bundle)),
        "extra": {"kernelindex": bundle},
    }
    if "regress_1" in labels:
        yield _restore_row(Row(_key(spec), **context), spec, labels)
        return
    measured: list[tuple[str, str, Summary | None]] = list(_summaries(spec))
    for metric, unit, summary in measured or [(LATENCY, "ns", None)]:
        evidence: Evidence = "iteration" if summary and summary.std is not None and summary.n else "job"
        row = rows.make(with_digests(_key(spec), spec).with_metric(metric), unit, evidence, summary=summary, **context)
        if spec["status"] != "passed":
            row = rows.refused(row, _FAILURES.get(spec["status"], "declined"), f"The run's status is {spec['status']}.")
        elif row.summary is None:
            row = rows.refused(row, "declined", "The run passed, and holds no timing.")
        elif row.key.suite == kernelbench.SUITE:
            row = replace(row, rounding=kernelbench.rounding(row.summary.mean))
        yield row


def _key(spec: Json) -> Key:
    native = spec.get("sourceNative") or {}
    suite = fields.text(native.get("source"))
    if problem := re.search(r"level\d+/[^/]+$", fields.text(native.get("externalId"))):
        return Key.of(suite, problem[0])
    name = "" if suite == kernelbench.SUITE else fields.text(native.get("benchmark"))
    return Key.of(suite, name or "run", {"workload": _short(spec["workloadDigest"])})


def _summaries(spec: Json) -> Iterator[tuple[str, str, Summary]]:
    metrics: dict[str, dict[str, float]] = {}
    about: dict[str, tuple[str, int | None]] = {}
    for entry in spec.get("measurements") or ():
        metric, (base, factor) = fields.name(entry["metric"]), units.to_base(entry["unit"])
        metrics.setdefault(metric, {})[entry["statistic"]] = units.scaled(fields.number(entry["value"]), factor)
        about[metric] = base, fields.count(entry.get("sampleCount")) or about.get(metric, ("", None))[1]
    if timing := spec.get("timing"):
        given = {name: _seconds(value) for name, value in timing["latencyNs"].items() if name != "confidence95"}
        primary = {"primary": given[name]} if (name := timing.get("primaryStatistic")) in given else {}
        metrics = {LATENCY: metrics.pop(LATENCY, {}) | given | primary, **metrics}
        about[LATENCY] = "s", fields.count(timing.get("samples")) or about.get(LATENCY, ("", None))[1]
    for metric, stats in metrics.items():
        centre = fields.first(stats, ("primary", "mean", "median", *(name for name in stats if name != "std")))
        if centre is not None:
            unit, n = about[metric]
            yield metric, unit, Summary(centre, stats.get("std"), n, *map(stats.get, ("minimum", "maximum", "median")))


def _seconds(duration: Any) -> float:
    written = _DURATION.fullmatch(duration) if isinstance(duration, str) else None
    value, unit = written.groups() if written else (duration, "ns")
    return units.scaled(fields.number(value), units.to_base(unit)[1])


def _restore_row(row: Row, spec: Json, labels: Json) -> Row:
    """A row that `write` made, whose measurements are in base units."""
    entries = spec.get("measurements") or []
    stats = {entry["statistic"]: entry for entry in entries}
    values = tuple(fields.number(entry["value"]) for entry in entries if entry["statistic"] == "trial")
    summary = None
    if not values and "mean" in stats:
        std, n = fields.optional(stats.get("std", {}).get("value")), fields.count(stats["mean"].get("sampleCount"))
        summary = Summary(fields.number(stats["mean"]["value"]), std, n)
    row = replace(row, values=values, summary=summary)
    if spec["status"] != "passed":
        code = labels.get("refusal") if labels.get("refusal") in REFUSAL_CODES else "declined"
        row = rows.refused(row, fields.text(code), fields.text(labels.get("reason") or spec["status"]))
    pieces = (labels.get(f"regress_{place}", "") for place in range(1, len(labels) + 1))
    return round_trip.restore(row, "".join(pieces))


def _protocol(manifest: Json | None, given: str) -> Protocol:
    spec = manifest["spec"] if manifest else {}
    method = {name: value for name, value in spec.get("measurement", {}).items() if name not in _COUNTS}
    family = {"harness": spec.get("harness", {}).get("name"), "family": spec.get("comparability", {}).get("family")}
    policies = {name: spec.get(name) for name in ("correctness", "devicePolicy")}
    return Protocol(fields.flatten({**family, **method, **policies}), given)


def _environment(manifest: Json | None, given: str) -> Environment:
    spec = manifest["spec"] if manifest else {}
    hardware = {_HARDWARE_NAMES.get(name, name): value for name, value in spec.get("hardware", {}).items()}
    software = dict(spec.get("software", {}))
    framework, libraries = software.pop("framework", None), software.pop("libraries", {})
    software |= libraries | ({framework["name"]: framework["version"]} if framework else {})
    return Environment(fields.texts(hardware), fields.texts(software), fields.flatten(spec.get("settings", {})), given)


def _wrong_digests(bundle: Json) -> Iterator[Note]:
    for part in ("protocol", "environment"):
        if part in bundle and manifest_digest(bundle[part]) != bundle["run"]["spec"][f"{part}Digest"]:
            yield Note("digest_mismatch", f"The run's {part} digest is not that of the {part} given beside it.")
