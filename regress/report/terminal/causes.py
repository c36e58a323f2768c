"""Why rows changed, for the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from regress.model.report import Result
from regress.model.words import counted
from regress.report import causes
from regress.report.escape import plain, plain_name
from regress.report.summary import Names
from regress.report.terminal.columns import Column, align

_MOST_ROWS: Final = 5


def cause_lines(results: Sequence[Result], names: Names) -> list[str]:
    """A small table for each of the first few `results` that have causes. Pass the text through `for_log`."""
    explained, lines = causes.with_causes(results), []
    for result in explained[:_MOST_ROWS]:
        where, calls, share = zip(*causes.lines(result, plain_name), strict=True)
        # The place comes last: it may be long, and a line must not start with a report's own text.
        table = align([Column("Share", share), Column("Calls", calls, right=True), Column("Where", where)])
        question = causes.question(result, plain_name(names(result.key)), plain_name)
        lines += [f"{question}:", *(f"  | {line}" for line in table)]
    if len(explained) > _MOST_ROWS:
        lines.append(f"The causes of {counted(len(explained) - _MOST_ROWS, 'more row')} are in --json.")
    for reason, rows in list(causes.without_cause(results).items())[:_MOST_ROWS]:
        lines.append(
            f"No cause is named for {names.several([row.key for row in rows], 0, plain_name)}: {plain(reason)}"
        )
    return lines
