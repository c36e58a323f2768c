"""What the terminal and the comment both say of the cases that a change reaches, and of those that it does not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from regress.model.key import CaseId, Key
from regress.model.report import Report, Result
from regress.model.words import counted
from regress.report.summary import Names


def timed(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.verdict != "unaffected"]


def unaffected_line(report: Report, quote: Callable[[str], str]) -> str:
    """Empty if every case was timed."""
    number = len(report.results) - len(timed(report.results))
    if not number:
        return ""
    ending = "runs nothing that changed, and was" if number == 1 else "run nothing that changed, and were"
    return f"{counted(number, 'unaffected case')} {ending} not timed. {quote('--all')} times every case."


def reach_lines(ordered: Sequence[Result], names: Names, quote: Callable[[str], str]) -> list[str]:
    """One for each change, with the cases that it reaches."""
    cases: dict[str, dict[CaseId, Key]] = {}
    for result in ordered:
        if result.reached_by:
            cases.setdefault(result.reached_by, {})[result.key.case] = result.key.case.key()
    return [f"{names.several(list(keys.values()), 0, quote)}: {quote(way)}" for way, keys in cases.items()]
