"""What a compiler made of a case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final

from regress.model.launches import Launch

GRAPH_BREAKS: Final = "graph_breaks"
RECOMPILES: Final = "recompiles"

#: The columns of a kernel that say where it is, and nothing of what it does.
PLACE_COLUMNS: Final = frozenset({"model_name", "kernel_name", "kernel_path"})


@dataclass(frozen=True, slots=True)
class Kernel:
    name: str
    fingerprint: str = ""  #: A hash of the content, free of counters and paths.
    ops: tuple[str, ...] = ()  #: The operators fused into it.
    columns: Mapping[str, str] = field(default_factory=dict)  #: Its row of Inductor's `kernel_metadata` table.


@dataclass(frozen=True, slots=True)
class GraphBreak:
    file: str
    line: int
    reason: str


@dataclass(frozen=True, slots=True)
class Structure:
    """None stands for a probe that gave no answer."""

    kernels: tuple[Kernel, ...] | None = None
    graph_breaks: tuple[GraphBreak, ...] | None = None
    recompiles: int | None = None
    peak_memory_bytes: int | None = None
    launches: tuple[Launch, ...] | None = None  #: Of Triton kernels, each distinct one once.

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Structure:
        """From the JSON of a worker or of a run file, in which a whole number may be written as 5.0."""
        kernels, breaks = data.get("kernels"), data.get("graph_breaks")
        counts = {name: int(n) for name in ("recompiles", "peak_memory_bytes") if (n := data.get(name)) is not None}
        return cls(
            None if kernels is None else tuple(map(_kernel, kernels)),
            None if breaks is None else tuple(GraphBreak(b["file"], int(b["line"]), b["reason"]) for b in breaks),
            **counts,
            launches=tuple(map(Launch.of, data["launches"])) if "launches" in data else None,
        )


def _kernel(data: Mapping[str, Any]) -> Kernel:
    return Kernel(data["name"], data.get("fingerprint", ""), tuple(data.get("ops", ())), data.get("columns", {}))
