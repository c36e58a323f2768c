"""The JSON of a case's launches in a run, and of the kernels in a report."""

from __future__ import annotations

from regress.formats.native.common import Json, note_from, note_json, present
from regress.model.key import CaseId
from regress.model.launches import Figures, KernelResult, Launch


def launch_json(launch: Launch) -> Json:
    plain = {name: getattr(launch, name) for name in ("arguments", "file", "line", "config")}
    parts = {"figures": launch.figures and launch.figures.json(), "fault": note_json(launch.fault)}
    return {"name": launch.name, **present(plain | parts)}


def kernel_json(kernel: KernelResult) -> Json:
    case = kernel.case
    optional = {
        "config": kernel.config,
        "finding": note_json(kernel.finding),
        "notes": kernel.notes,
        "diff": kernel.diff,
    }
    return {
        "id": case.id,
        "suite": case.suite,
        "benchmark": case.benchmark,
        "params": dict(case.params),
        **{name: getattr(kernel, name) for name in ("target", "name", "status", "file", "line")},
        "base": kernel.base and kernel.base.json(),
        "head": kernel.head and kernel.head.json(),
        **present(optional),
    }


def kernel_from(data: Json) -> KernelResult:
    base, head = (Figures.of(data[side]) if data[side] else None for side in ("base", "head"))
    return KernelResult(
        CaseId.of(data["suite"], data["benchmark"], data["params"]),
        data["name"],
        data["status"],
        base,
        head,
        data.get("file"),
        data.get("line"),
        data.get("config"),
        finding=note_from(data.get("finding")),
        notes=tuple(data.get("notes", ())),
        diff=data.get("diff", ""),
    )
