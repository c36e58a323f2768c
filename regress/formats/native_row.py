"""One row of the run format. A member that has its default is left out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Final

from regress.formats.context_json import Json, note_from, note_json, notes_from, notes_json, ordered, present
from regress.model.context import Environment, Protocol, Workload
from regress.model.key import Key
from regress.model.run import Pairs, Row, Summary
from regress.model.structure import GraphBreak, Kernel, Structure

_NO_WORKLOAD: Final = Workload()


def row_json(row: Row, environment: int, protocol: int) -> Json:
    key, workload = row.key, row.workload
    always = {
        "suite": key.suite,
        "benchmark": key.benchmark,
        "params": dict(key.params),
        "metric": key.metric,
        "unit": row.unit,
        "better": row.better,
        "evidence": row.evidence,
        "environment": environment,
        "protocol": protocol,
    }
    optional = {
        "values": row.values,
        "totals": row.totals,
        "reference": row.reference,
        "summary": row.summary and _summary_json(row.summary),
        "rounding": row.rounding or None,
        "required_n": row.required_n,
        "refusal": note_json(row.refusal),
        "caveats": notes_json(row.caveats),
        "workload": _known({"version": workload.version, "source": workload.source, "digest": workload.digest}),
        "pairs": row.pairs and _pairs_json(row.pairs),
        "flops": row.flops,
        "bytes": row.bytes,
        "phases": dict(row.phases),
        "extra": ordered(row.extra),
    }
    return always | present(optional) | ({"structure": _structure_json(row.structure)} if row.structure else {})


def row_from(data: Json, environments: Sequence[Environment], protocols: Sequence[Protocol]) -> Row:
    get = data.get
    return Row(
        key=Key(data["suite"], data["benchmark"], tuple(sorted(data["params"].items())), data["metric"]),
        unit=data["unit"],
        better=data["better"],
        evidence=data["evidence"],
        values=_floats(get("values")),
        totals=_floats(get("totals")),
        reference=_floats(get("reference")),
        summary=_summary(data["summary"]) if "summary" in data else None,
        rounding=float(get("rounding", 0.0)),
        required_n=_whole(get("required_n")),
        refusal=note_from(get("refusal")),
        caveats=notes_from(data["caveats"]) if "caveats" in data else (),
        workload=Workload(**data["workload"]) if "workload" in data else _NO_WORKLOAD,
        protocol=protocols[int(data["protocol"])],
        environment=environments[int(data["environment"])],
        pairs=Pairs(**{name: _floats(part) for name, part in data["pairs"].items()}) if "pairs" in data else None,
        flops=_float(get("flops")),
        bytes=_float(get("bytes")),
        phases={name: _floats(times) for name, times in data["phases"].items()} if "phases" in data else {},
        structure=_structure(data["structure"]) if "structure" in data else None,
        extra=get("extra") or {},
    )


def _known(members: Json) -> Json:
    return {name: value for name, value in members.items() if value is not None}


def _floats(values: Sequence[Any] | None) -> tuple[float, ...]:
    """A sample that was not finite is stored as null, and comes back as NaN for the judge to refuse."""
    if not values:
        return ()
    try:
        return tuple(map(float, values))
    except TypeError:
        return tuple(math.nan if value is None else float(value) for value in values)


def _float(value: float | None) -> float | None:
    return None if value is None else float(value)


def _whole(value: float | None) -> int | None:
    return None if value is None else int(value)  # JSON Schema counts 5.0 as an integer.


def _summary_json(summary: Summary) -> Json:
    spread = {"std": summary.std, "n": summary.n, "minimum": summary.minimum, "maximum": summary.maximum}
    return _known({"mean": summary.mean, **spread, "median": summary.median})


def _summary(data: Json) -> Summary:
    std, minimum, maximum, median = (_float(data.get(name)) for name in ("std", "minimum", "maximum", "median"))
    return Summary(_floats([data["mean"]])[0], std, _whole(data.get("n")), minimum, maximum, median)


def _pairs_json(pairs: Pairs) -> Json:
    return {"head": pairs.head, "log_ratios": pairs.log_ratios, "log_total_ratios": pairs.log_total_ratios}


def _structure_json(structure: Structure) -> Json:
    kernels, breaks = structure.kernels, structure.graph_breaks
    return _known(
        {
            "kernels": kernels and [_kernel_json(kernel) for kernel in kernels],
            "graph_breaks": breaks and [{"file": b.file, "line": b.line, "reason": b.reason} for b in breaks],
            "recompiles": structure.recompiles,
            "peak_memory_bytes": structure.peak_memory_bytes,
        }
    )


def _kernel_json(kernel: Kernel) -> Json:
    details = {"fingerprint": kernel.fingerprint, "ops": kernel.ops, "columns": dict(kernel.columns)}
    return {"name": kernel.name, **present(details)}


def _structure(data: Json) -> Structure:
    kernels, breaks = data.get("kernels"), data.get("graph_breaks")
    return Structure(
        kernels=None if kernels is None else tuple(map(_kernel, kernels)),
        graph_breaks=None
        if breaks is None
        else tuple(GraphBreak(b["file"], int(b["line"]), b["reason"]) for b in breaks),
        recompiles=_whole(data.get("recompiles")),
        peak_memory_bytes=_whole(data.get("peak_memory_bytes")),
    )


def _kernel(data: Json) -> Kernel:
    return Kernel(data["name"], data.get("fingerprint", ""), tuple(data.get("ops", ())), data.get("columns", {}))
