"""The comment's part on kernels that were compiled for targets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from regress.model.report import Report
from regress.report import kernels
from regress.report.comment.fitting import Block, paragraph
from regress.report.escape import GLUE, cell, code, plain, prose
from regress.report.kernels import Line
from regress.report.numbers import counted

_MARKS: Final = {"regressed": "🔴 ", "accepted": "🔵 "}
_MOST_LINES: Final = 10


def kernel_blocks(report: Report) -> Iterator[Block]:
    """The kernels that got worse, a count of those that are the same, and the rest folded."""
    if not report.kernels:
        return
    found = kernels.lines(report)
    moved = [line for line in found if line.kernel.status != "same"]
    worse = [line for line in moved if line.kernel.finding or line.kernel.notes]
    shown = (worse or moved)[:_MOST_LINES]
    yield _table(shown)
    errors = dict.fromkeys(
        line.kernel.finding.message for line in shown if kernels.is_broken(line) and line.kernel.finding
    )
    yield Block([f"- {code(message, 700)}" for message in errors], len(errors))
    yield paragraph(kernels.sameness(found, code))
    if rest := moved[len(shown) :]:
        table = _table(rest)
        title = f"{counted(len(rest), 'more kernel')}: changed, new or gone"
        yield replace(
            table, before=f"<details><summary>{title}</summary>\n\n{table.before}", after="\n</details>", share=0.3
        )


def diff_blocks(report: Report) -> Iterator[Block]:
    diffs = [
        f"{code(kernel.name)} on {code(kernel.target)}:\n\n{_fenced(kernel.diff)}\n"
        for kernel in report.kernels
        if kernel.diff
    ]
    title = "<details><summary>Where the machine code first differs</summary>\n"
    yield Block(diffs, len(diffs), before=title, after="</details>", share=0.3)


def _fenced(diff: str) -> str:
    lines = (plain(line, 120).replace("`", "'") for line in diff.splitlines()[:40])
    return "\n".join(("```diff", *lines, "```"))


def _table(found: Sequence[Line]) -> Block:
    def row(line: Line) -> str:
        kernel, more = line.kernel, f" and {line.cases - 1:,} more" * (line.cases > 1)
        name = _MARKS.get(line.verdict, "") + code(kernel.name) + (f" at {code(line.place)}" if line.place else "")
        note = "no longer compiles" if kernels.is_broken(line) else kernels.note(line)
        figures = (text.replace(" ", GLUE) for text in kernels.cells(kernel).values())
        texts = (name, code(kernel.target), *figures, prose(note), code(kernels.where(line)) + more)
        return f"| {' | '.join(map(cell, texts))} |"

    header = "| Kernel | Target | Registers | Spills | Shared memory | Instructions | Note | Case |"
    return Block(map(row, found), len(found), before=f"{header}\n|---|---|--:|--:|--:|--:|---|---|")
