"""Why rows changed, for the comment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.model.report import Result
from regress.report import causes
from regress.report.comment.fitting import Block
from regress.report.escape import GLUE, cell, code, prose
from regress.report.summary import Names

_MOST_ROWS: Final = 3  #: Outside the fold.
_MOST_REASONS: Final = 5


def cause_blocks(results: Sequence[Result], names: Names) -> Iterator[Block]:
    explained = causes.with_causes(results)
    shown, folded = explained[:_MOST_ROWS], explained[_MOST_ROWS:]
    yield from (Block([_table(result, names)], 1, share=0.2) for result in shown)
    title = f"<details><summary>More causes ({len(folded):,})</summary>\n"
    yield Block((f"{_table(result, names)}\n" for result in folded), len(folded), title, "</details>", share=0.2)
    reasons = [
        f"**No cause is named for** {names.several([row.key for row in rows], 0, code)}: {prose(reason)}"
        for reason, rows in list(causes.without_cause(results).items())[:_MOST_REASONS]
    ]
    yield from (Block([reason], 1, share=0.1) for reason in reasons)


def _table(result: Result, names: Names) -> str:
    rows = (
        f"| {cell(where)} | {calls.replace(' ', GLUE)} | {share.replace(' ', GLUE)} |"
        for where, calls, share in causes.lines(result, code)
    )
    title = f"**{causes.question(result, code(names(result.key)), code)}**"
    return "\n".join([title, "", "| Where | Calls | Share of the change |", "|---|--:|--:|", *rows])
