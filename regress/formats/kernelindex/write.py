"""Writes kernelindex.dev/v1alpha1: an array of `{run, protocol, environment}`, each with its `runDigest`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from regress.formats.io import fields, json_text, rows
from regress.formats.kernelindex.read import API_VERSION, manifest_digest
from regress.formats.native import digests, round_trip
from regress.formats.native.common import Json, present
from regress.model import timestamps
from regress.model.context import Origin
from regress.model.key import LATENCY
from regress.model.report import RowSummary
from regress.model.run import Row

_STATUSES: Final = {"crashed": "runtime_error", "timeout": "timeout", "incorrect": "incorrect_numerical"}
_UNITS: Final = {"B": "bytes", "B/s": "bytes_per_s", "1/s": "per_s", "%": "percent", "": "none"}
_VENDORS: Final = ("nvidia", "amd", "intel", "apple")
_DIGEST: Final = re.compile(r"sha256:[0-9a-f]{64}")
_TEXT: Final = 200  #: The schemas' limit on names and labels.
_MAX_INTEGER: Final = 2**53 - 1


def holds(summary: RowSummary) -> bool:
    return True


def dumps(summaries: Sequence[RowSummary], origin: Origin) -> bytes:
    observed = fields.moment(origin.created) or timestamps.now()
    records = {}
    for summary in summaries:
        kept = summary.row.extra.get("kernelindex")
        bundle = kept if isinstance(kept, dict) else _bundle(summary, origin, observed)
        digest = manifest_digest(bundle["run"])
        records[digest] = {**bundle, "runDigest": digest}  # An imported run with several metrics is written once.
    return (json_text.array(records.values()) + "\n").encode()


def _token(text: str, otherwise: str = "unknown") -> str:
    token = re.sub(r"[^a-z0-9]+", "_", text.lower().replace("/", "_per_")).strip("_") or otherwise
    return token if token[0].isalpha() else f"x_{token}"


def _manifest(kind: str, title: str, spec: Json, labels: Json | None = None) -> Json:
    metadata = {"name": _token(title).replace("_", "-")[:_TEXT], "title": title[:_TEXT], "labels": labels}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": present(metadata), "spec": spec}


def _bundle(summary: RowSummary, origin: Origin, observed: str) -> Json:
    row = summary.row
    protocol, environment = _protocol(row), _environment(row)
    refusal = summary.refusal if summary.value is None else None
    workload = digests.workload(row)
    spec = {
        "implementationDigest": digests.digest(
            {"commit": origin.commit, "source": row.workload.source, "id": row.key.id}
        ),
        "workloadDigest": workload if _DIGEST.fullmatch(workload) else digests.digest([workload, *row.key]),
        "protocolDigest": manifest_digest(protocol),
        "environmentDigest": manifest_digest(environment),
        "status": _STATUSES.get(refusal.code, "incomplete_evidence") if refusal else "passed",
        "observedAt": observed.replace("Z", ".000Z"),
        "sourceNative": {
            "source": "regress",
            "benchmark": row.key.benchmark[:_TEXT],
            "externalId": f"{row.key.id[:400]} {row.key.metric[:50]} {digests.digest(row.key)[7:19]}",
        },
        "timing": None if refusal else _timing(summary),
        "measurements": None if refusal else _measurements(row),
    }
    written = round_trip.of(row)
    labels = {f"regress_{n}": written[at : at + _TEXT] for n, at in enumerate(range(0, len(written), _TEXT), 1)}
    labels |= {"refusal": refusal.code, "reason": refusal.message[:_TEXT]} if refusal else {}
    run = _manifest("BenchmarkRun", f"{row.key.id} {row.key.metric}", present(spec), labels)
    return {"run": run, "protocol": protocol, "environment": environment}


def _statistic(row: Row) -> str:
    return "mean" if row.summary and not row.trials else "median"


def _timing(summary: RowSummary) -> Json | None:
    row, values = summary.row, summary.row.trials
    if row.key.metric != LATENCY or row.unit != "s" or not summary.value:
        return None
    seconds = {_statistic(row): summary.value} | ({"minimum": min(values), "maximum": max(values)} if values else {})
    if max(seconds.values()) * 1e9 > _MAX_INTEGER:
        return None
    nanoseconds = {name: round(value * 1e9) for name, value in seconds.items()}
    return {"primaryStatistic": _statistic(row), "samples": summary.n, "latencyNs": nanoseconds}


def _measurements(row: Row) -> list[Json]:
    """Every trial, unrounded: `timing` holds only whole nanoseconds."""
    entry = {"metric": _token(row.key.metric), "unit": _UNITS.get(row.unit) or _token(row.unit)}
    if (values := row.trials) or row.summary is None:
        return [{**entry, "statistic": "trial", "value": value} for value in values]
    mean = present({**entry, "statistic": "mean", "value": row.summary.mean, "sampleCount": row.summary.n or None})
    return [mean] if row.summary.std is None else [mean, {**entry, "statistic": "std", "value": row.summary.std}]


def _protocol(row: Row) -> Json:
    known = row.protocol.fields
    measurement = {"timer": _token(known.get("timer", ""), "harness_reported"), "primaryStatistic": _statistic(row)}
    # The notes are inside the digest, so that every field of regress's own protocol counts.
    comparability = present({"family": "regress", "notes": rows.label(dict(sorted(known.items())))[:1000]})
    spec = {"harness": {"name": "regress"}, "measurement": measurement, "comparability": comparability}
    return _manifest("BenchmarkProtocol", "regress", spec)


def _environment(row: Row) -> Json:
    known, software = row.environment.hardware, dict(row.environment.software)
    product = fields.first(known, ("gpu", "cpu", "device")) or "unknown"
    vendor = known.get("vendor") or next((name for name in _VENDORS if name in product.lower()), "")
    hardware = {
        "vendor": _token(vendor),
        "product": product[:_TEXT],
        "architecture": _token(known.get("arch", "")),
        "formFactor": known.get("form_factor", "")[:100],
    }
    system = software.pop("os", "")[:_TEXT]
    libraries = {_token(name): version[:100] for name, version in software.items()}
    spec = {"hardware": present(hardware), "software": present({"operatingSystem": system, "libraries": libraries})}
    return _manifest("ExecutionEnvironment", product, spec)
