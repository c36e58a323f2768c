"""The GPU kernels that a case launches, and how they differ between two sides."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Final, Literal

from regress.model.key import CaseId
from regress.model.notes import Note
from regress.model.targets import TARGET

REGISTERS: Final = "registers"
#: A case's row of this metric has its launches, and its refusal if it has one.
SPILL_BYTES: Final = "spill_bytes"
SHARED_MEMORY: Final = "shared_memory"
COMPILES: Final = "compiles"

Status = Literal["same", "changed", "new", "gone"]


@dataclass(frozen=True, slots=True)
class Figures:
    """A compiled kernel, as it was launched."""

    registers: int  #: Of a thread.
    spill_bytes: int  #: A thread's stack, which in a Triton kernel holds the spilled registers.
    shared_memory: int  #: Bytes of a block.
    warps: int
    instructions: int
    code: str  #: A digest of the machine code.
    grid: tuple[int, ...] = ()  #: Empty on a real GPU, where launches are not watched.
    instruction_classes: Mapping[str, int] = field(default_factory=dict)
    occupancy: float | None = None
    #: These two last only as long as the job: the digest of the compiler's input, and the compressed listing.
    program: str = field(default="", compare=False)
    packed_listing: bytes = field(default=b"", compare=False, repr=False)

    @property
    def listing(self) -> str:
        return zlib.decompress(self.packed_listing).decode() if self.packed_listing else ""

    def json(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Figures:
        known = {each.name: data[each.name] for each in fields(cls) if each.compare and each.name in data}
        return cls(**{**known, "grid": tuple(data.get("grid", ()))})


@dataclass(frozen=True, slots=True)
class Launch:
    name: str
    #: What Triton compiles anew for: each constant's value, each other argument's type and alignment, and the options.
    arguments: Mapping[str, str] = field(default_factory=dict)
    file: str | None = None  #: From the project's root.
    line: int | None = None  #: Of the kernel, or of its compile error.
    config: str | None = None  #: Where an autotuner tried it.
    figures: Figures | None = None  #: None if it does not compile.
    fault: Note | None = None  #: Why a card would not run it. The case may still have, by another configuration.

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Launch:
        figures, fault = data.get("figures"), data.get("fault")
        plain = {name: data[name] for name in ("name", "arguments", "file", "line", "config") if name in data}
        return cls(**plain, figures=Figures.of(figures) if figures else None, fault=Note(**fault) if fault else None)


@dataclass(frozen=True, slots=True)
class KernelResult:
    """One kernel of one case, on base and on head."""

    case: CaseId
    name: str
    status: Status
    base: Figures | None = None
    head: Figures | None = None
    file: str | None = None
    line: int | None = None
    config: str | None = None
    finding: Note | None = None  #: Why it makes its case regress: `does_not_compile`, `does_not_fit` or `spills`.
    notes: tuple[str, ...] = ()  #: What else got worse, which fails nothing.
    diff: str = ""  #: The start of the difference between the listings, for a few kernels.

    @property
    def target(self) -> str:
        return target_of(self.case) or ""


def target_of(case: CaseId) -> str | None:
    return dict(case.params).get(TARGET)


def benchmark_of(case: CaseId) -> CaseId:
    """What a case shares with the others of its benchmark. pytest has the parameters in the name."""
    params = tuple(pair for pair in case.params if pair[0] == TARGET)
    return CaseId(case.suite, case.benchmark.partition("[")[0] or case.benchmark, params)
