"""What a compiler made of a case. It explains a change and never decides one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final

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
