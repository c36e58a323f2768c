"""What the terminal and the comment both say of the kernels that were compiled for targets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from regress.judge.kernels.diffs import badness
from regress.model.launches import COMPILES, REGISTERS, SHARED_MEMORY, SPILL_BYTES, Figures, KernelResult, target_of
from regress.model.report import Report, Result
from regress.report.numbers import NOTHING, counted, quantities

NOT_TIMED: Final = "No GPU ran, so latency was not measured."

_FIGURES: Final = frozenset({REGISTERS, SPILL_BYTES, SHARED_MEMORY})
_VERBS: Final = {
    "does_not_compile": ("no longer compiles", "no longer compile"),
    "does_not_fit": ("no longer fits", "no longer fit"),
    "spills": ("spills", "spill"),
}


class Line(NamedTuple):
    """One kernel on one target, shown by the case in which it got worst."""

    kernel: KernelResult
    verdict: str  #: `regressed`, `accepted`, or nothing.
    cases: int  #: In how many it is as bad as this.

    @property
    def place(self) -> str:
        return f"{self.kernel.file}:{self.kernel.line}" if self.kernel.file else ""


def without_figures(report: Report, results: Sequence[Result]) -> list[Result]:
    """Leaves out the results of which the table of kernels says all. A rule may gate a figure that fails no kernel."""

    def is_told(result: Result) -> bool:
        is_spills = result.key.metric == SPILL_BYTES and bool(result.method or result.verdict == "new")
        return is_spills or (result.key.metric in _FIGURES and not (result.gated and result.verdict != "unchanged"))

    return [result for result in results if not (report.kernels and target_of(result.key.case) and is_told(result))]


def is_side_figure(result: Result) -> bool:
    """Registers and shared memory come with every case that is compiled, and would count it three times."""
    return result.key.metric in (REGISTERS, SHARED_MEMORY) and not result.gated and bool(target_of(result.key.case))


def lines(report: Report) -> list[Line]:
    """The worst first."""
    verdicts = {
        result.key.case: result.verdict
        for result in report.results
        if result.key.metric == SPILL_BYTES and result.gated and result.verdict in ("regressed", "accepted")
    }
    groups: dict[tuple[str | None, str, str], list[Line]] = {}
    every = (Line(each, verdicts.get(each.case, "") if each.finding else "", 1) for each in report.kernels)
    for line in sorted(every, key=lambda line: (line.verdict != "regressed", badness(line.kernel))):
        groups.setdefault((line.kernel.file, line.kernel.name, line.kernel.target), []).append(line)
    return [
        worst._replace(cases=len({each.kernel.case for each in group if _is_alike(each, worst)}))
        for group in groups.values()
        for worst in group[:1]
    ]


def _is_alike(line: Line, worst: Line) -> bool:
    return line.verdict == worst.verdict if worst.verdict else line.kernel.status == worst.kernel.status


def failures(report: Report, quote: Callable[[str], str]) -> str:
    """Such as `1 of 14 kernels spills on sm_90`. Empty if no kernel fails."""
    found = lines(report)
    total, parts = len({(line.kernel.file, line.kernel.name) for line in found}), list[str]()
    regressed = [line.kernel for line in found if line.verdict == "regressed"]
    for code, (one, many) in _VERBS.items():
        failing = [each for each in regressed if each.finding and each.finding.code == code]
        if count := len({(kernel.file, kernel.name) for kernel in failing}):
            among = "" if parts else f" of {counted(total, 'kernel')}"
            parts.append(f"{count}{among} {one if count == 1 else many} on {_targets(failing, quote)}")
    metrics = Counter(each.key.metric for each in report.results if each.gated and each.verdict == "regressed")
    if count := metrics[COMPILES]:
        parts.append(f"{counted(count, 'benchmark')} {'needs' if count == 1 else 'need'} many more compiles")
    if parts and (others := sum(number for name, number in metrics.items() if name not in (COMPILES, SPILL_BYTES))):
        parts.append(counted(others, "other regression"))
    return "; ".join(parts)


def scope(report: Report, quote: Callable[[str], str]) -> str:
    """Such as `14 kernels on sm_90 and gfx942`."""
    names = {(kernel.file, kernel.name) for kernel in report.kernels}
    return f"the code of {counted(len(names), 'kernel')} on {_targets(report.kernels, quote)}"


def _targets(kernels: Sequence[KernelResult], quote: Callable[[str], str]) -> str:
    names = sorted({kernel.target for kernel in kernels}, key=lambda name: (name[:2] != "sm", len(name), name))
    shown = [name if name.replace("_", "", 1).isalnum() and len(name) < 10 else quote(name) for name in names[:12]]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def sameness(found: Sequence[Line], quote: Callable[[str], str]) -> str:
    """How many kernels did not change, and that nothing was timed."""
    same = [line.kernel for line in found if line.kernel.status == "same" and line.kernel.head]
    counts = Counter(kernel.target for kernel in same)
    groups: dict[int, list[KernelResult]] = {}
    for kernel in same:
        groups.setdefault(counts[kernel.target], []).append(kernel)
    parts: list[str] = []
    for count, own in groups.items():
        subject = f"{counted(count, 'kernel')} {'compiles' if count == 1 else 'compile'} to the same code"
        parts.append(f"{count if parts else subject} on {_targets(own, quote)}")
    return f"{', and '.join(parts)}. {NOT_TIMED}" if parts else NOT_TIMED


def cells(kernel: KernelResult) -> dict[str, str]:
    """By the column's title. A figure that did not change is given once."""

    def moved(name: str, unit: str = "") -> str:
        values = [getattr(side, name) if side else None for side in (kernel.base, kernel.head)]
        texts = [
            quantities(value, None, unit)[0] if unit and (value or 0) >= 1024 else f"{value or 0:,} {unit}".strip()
            for value in values
        ]
        if unit and texts[0] == texts[1] and values[0] != values[1]:
            texts = [f"{value or 0:,} B" for value in values]
        old, new = (NOTHING if value is None else text for value, text in zip(values, texts, strict=True))
        return {"new": new, "gone": old}.get(kernel.status, old if old == new else f"{old} → {new}")

    return {
        "Registers": moved("registers"),
        "Spills": moved("spill_bytes", "B"),
        "Shared memory": moved("shared_memory", "B"),
        "Instructions": moved("instructions"),
    }


def is_broken(line: Line) -> bool:
    return line.kernel.finding is not None and line.kernel.finding.code == "does_not_compile"


def note(line: Line) -> str:
    kernel, parts = line.kernel, []
    if kernel.finding and kernel.finding.code != "spills":
        parts.append(kernel.finding.message.partition(": ")[2].removesuffix(f" (at {line.place})"))
    parts += [kernel.status] if kernel.status in ("new", "gone") else []
    parts += [*kernel.notes, *(_launch_changes(kernel.base, kernel.head) if kernel.base and kernel.head else ())]
    return "; ".join(parts)


def _launch_changes(old: Figures, new: Figures) -> list[str]:
    grids = ["x".join(map(str, side.grid)) for side in (old, new)]
    warps = [f"{old.warps} warps became {new.warps}"] if old.warps != new.warps else []
    return warps + (
        [f"the grid {grids[0]} became {grids[1]}"] if old.grid and new.grid and old.grid != new.grid else []
    )


def where(line: Line) -> str:
    """The case that the figures are from."""
    case = line.kernel.case
    name = case._replace(params=tuple(pair for pair in case.params if pair[0] != "target")).id
    return name + (f" with {line.kernel.config}" if line.kernel.config else "")
