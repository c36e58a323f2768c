"""What `regress show` says of the compiler's work on each case."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from statistics import median
from typing import Final

from regress.model.run import Row
from regress.model.structure import Kernel, Structure
from regress.report.escape import NAME_LIMIT, plain
from regress.report.numbers import counted, quantity
from regress.report.summary import Names, metric_label

_MOST: Final = 10


def compiler_lines(rows: Iterable[Row], names: Names) -> list[str]:
    """Phases and structure under each case's name. A structure that several of its rows carry is said once."""
    cases: dict[str, dict[str, None]] = {}
    for row in rows:
        if facts := [*_phases(row), *(_structure(row.structure) if row.structure else ())]:
            cases.setdefault(names(row.key), {}).update(dict.fromkeys(facts))
    lines = [
        line
        for name, facts in cases.items()
        for line in (f"  - {plain(name, NAME_LIMIT)}", *(f"      {plain(fact)}" for fact in facts))
    ]
    return ["Compiler:", *lines] if lines else []


def _phases(row: Row) -> Iterator[str]:
    if times := [f"{name} {quantity(median(seconds), 's')}" for name, seconds in row.phases.items() if seconds]:
        yield f"Phases of {metric_label(row.key.metric, str)}: {', '.join(times)}"


def _structure(structure: Structure) -> Iterator[str]:
    kernels, breaks, memory = structure.kernels, structure.graph_breaks, structure.peak_memory_bytes
    counts = (
        "" if kernels is None else counted(len(kernels), "kernel"),
        "" if breaks is None else counted(len(breaks), "graph break"),
        "" if structure.recompiles is None else counted(structure.recompiles, "recompile"),
        "" if memory is None else f"peak memory {quantity(memory, 'B')}",
    )
    if any(counts):
        yield f"Structure: {', '.join(filter(None, counts))}"
    yield from _few([f"Graph break at {each.file}:{each.line}: {each.reason}" for each in breaks or ()], "graph break")
    yield from _few([_kernel(kernel) for kernel in kernels or ()], "kernel")


def _kernel(kernel: Kernel) -> str:
    facts = filter(None, (kernel.columns.get("kernel_category"), ", ".join(kernel.ops)))
    return ": ".join((f"Kernel {kernel.name}", *facts))


def _few(lines: list[str], noun: str) -> list[str]:
    return lines if len(lines) <= _MOST else [*lines[:_MOST], f"And {counted(len(lines) - _MOST, f'more {noun}')}"]
