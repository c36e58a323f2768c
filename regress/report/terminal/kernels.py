"""Kernels that were compiled for targets, for the terminal."""

from __future__ import annotations

from regress.model.report import Report
from regress.report import kernels
from regress.report.escape import plain, plain_name
from regress.report.terminal.columns import Column, align


def kernel_lines(report: Report) -> list[str]:
    if not report.kernels:
        return []
    found = kernels.lines(report)
    moved = [line for line in found if line.kernel.status != "same"]
    cells = [kernels.cells(line.kernel) for line in moved]
    table = align(
        [
            Column("Verdict", [line.verdict or line.kernel.status for line in moved]),
            Column("Kernel", [plain_name(line.kernel.name) for line in moved]),
            Column("Target", [plain_name(line.kernel.target) for line in moved]),
            *(Column(title, [each[title] for each in cells], right=True) for title in (cells[0] if cells else ())),
        ]
    )
    lines = table[:1]
    for line, row in zip(moved, table[1:], strict=True):
        more = f" and {line.cases - 1:,} more" * (line.cases > 1)
        where = ", ".join(filter(None, (line.place, f"in {kernels.where(line)}{more}")))
        lines += [row, *(f"  - {plain(text)}" for text in (kernels.note(line), where) if text)]
    return [*lines, *[""] * bool(lines), kernels.sameness(found, plain_name)]
