"""Orders kernels by how much worse they got, and gives the worst a short diff of their machine code."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Final

from regress.model.launches import KernelResult

_MOST_DIFFS: Final = 5
_MOST_LINES: Final = 30
#: The search takes quadratic time, so it looks only at so many lines from the first difference on.
_WINDOW: Final = 1500

#: One more value renumbers the registers and moves the jumps of a whole kernel.
_NUMBERED: Final = re.compile(r"\b(U?[RP]|B|[vsa])(?:\d+\b|\[\d+:\d+\])(?:\.reuse)?|(\.LBB)\w+|(?<= )[+-]\d+$", re.M)


def badness(kernel: KernelResult) -> tuple[int, float, float]:
    """Sorts the worst first."""
    old, new = kernel.base, kernel.head
    rank = 0 if kernel.finding else 1 if kernel.notes else ("changed", "new", "gone", "same").index(kernel.status) + 2
    if not (old or new or kernel.finding):
        return rank, float("inf"), 0.0
    if not (old and new):
        return rank, float("-inf") if kernel.finding else 0.0, 0.0
    return rank, old.spill_bytes - new.spill_bytes, old.registers - new.registers


def with_diffs(kernels: Sequence[KernelResult]) -> tuple[KernelResult, ...]:
    """One case of each kernel and target stands for the others."""
    worst: dict[tuple[str, str], KernelResult] = {}
    for kernel in sorted(kernels, key=badness):
        if kernel.base and kernel.head and kernel.base.code != kernel.head.code and kernel.base.packed_listing:
            worst.setdefault((kernel.name, kernel.target), kernel)
    chosen = set(map(id, islice(worst.values(), _MOST_DIFFS)))
    return tuple(replace(kernel, diff=_diff(kernel)) if id(kernel) in chosen else kernel for kernel in kernels)


def _diff(kernel: KernelResult) -> str:
    assert kernel.base is not None and kernel.head is not None
    whole = [side.listing for side in (kernel.base, kernel.head)]
    plain = [_NUMBERED.sub(lambda found: found[1] or found[2] or "", listing) for listing in whole]
    old, new = (listing.splitlines() for listing in (whole if plain[0] == plain[1] else plain))
    same = next((place for place, lines in enumerate(zip(old, new, strict=False)) if len(set(lines)) > 1), 0)
    start = max(0, same - 2)
    lines = difflib.unified_diff(old[start : start + _WINDOW], new[start : start + _WINDOW], n=2, lineterm="")
    return "\n".join("…" if line.startswith("@@") else line for line in islice(lines, 3, 3 + _MOST_LINES))
