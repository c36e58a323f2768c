"""A bisection for the terminal: the whole range, what stayed open, each culprit with its causes, and the answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from regress.model.bisection import Bisection, Culprit
from regress.model.notes import Note
from regress.model.report import Result
from regress.model.words import counted
from regress.report import numbers, summary
from regress.report.escape import plain, plain_name
from regress.report.summary import Names
from regress.report.terminal import tables
from regress.report.terminal.columns import align


def render(bisection: Bisection) -> str:
    results = summary.worst_first(bisection.results)
    names, good, bad = Names(result.key for result in results), bisection.good[:7], bisection.bad[:7]
    refusals = [
        f"{names.several(keys, len(results), plain_name)}: {plain(note.message, tables.REASON_LIMIT)}"
        for note, keys in summary.refusals(results)
    ]
    table = align(tables.result_columns(results, names, "Good", "Bad"))
    blocks = [
        [f"From {good} to {bad}, {counted(bisection.commits, 'commit')}:", *table] if results else [],
        _section("Refused", refusals),
        _section("Caveats", [plain(note.message, tables.REASON_LIMIT) for note in bisection.caveats]),
        _section("Skipped", [f"{commit[:7]}: {plain(reason)}" for commit, reason in bisection.skipped.items()]),
        _section("Not narrowed to one commit", list(_ranges(bisection, names))),
        *([f"Culprit {_title(each)}", tables.render(each.report).rstrip()] for each in bisection.culprits),
        [f"Evidence lost: {plain(note.message, tables.REASON_LIMIT)}" for note in bisection.problems],
        list(_answer(bisection, names)),
    ]
    return tables.join_blocks(blocks)


def notes(bisection: Bisection) -> list[Note]:
    """The answer, for the report of the run that asked."""
    names = Names(result.key for result in bisection.results)
    ranges = [Note("not_narrowed", f"Not narrowed to one commit: {line}") for line in _ranges(bisection, names)]
    found = [*map(culprit_note, bisection.culprits), *ranges]
    return found or [Note("not_narrowed", f"Bisecting found no commit. {next(_answer(bisection, names))}")]


def culprit_note(culprit: Culprit) -> Note:
    worst, *others = summary.worst_first(culprit.report.results)
    change = _change(worst, Names([worst.key])) + (f" and {len(others)} more" if others else "")
    return Note("culprit", f"Brought by {_title(culprit).rstrip()}: {change}.")


def _title(culprit: Culprit) -> str:
    return f"{culprit.commit[:7]} {plain_name(culprit.subject)}"


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"{title}:", *(f"  - {line}" for line in lines)] if lines else []


def _change(result: Result, names: Names) -> str:
    size = "" if result.change is None else numbers.percent(result.change)
    return " ".join(
        filter(
            None, [names.several([result.key], 0, plain_name), size, numbers.interval(result.interval, result.change)]
        )
    )


def _ranges(bisection: Bisection, names: Names) -> Iterator[str]:
    for each in bisection.ranges:
        where = f"{each.good[:7]}..{each.bad[:7]} ({counted(each.commits, 'commit')})"
        yield f"{where}, {_change(each.result, names)}: {each.reason.message}"


def _answer(bisection: Bisection, names: Names) -> Iterator[str]:
    span = f"from {bisection.good[:7]} to {bisection.bad[:7]}"
    if bisection.conclusion == "no_regression":
        yield f"No culprit: nothing regressed {span}."
    elif bisection.conclusion == "undecided" and bisection.ranges:
        yield f"Could not tell which commit it was: {counted(len(bisection.ranges), 'range')} could not be narrowed."
    elif bisection.conclusion == "undecided":
        yield f"Could not tell whether anything regressed {span}: not every result above was compared and decided."
    else:
        rest = f", and {counted(len(bisection.ranges), 'range')} not narrowed" if bisection.ranges else ""
        yield f"Found {counted(len({each.commit for each in bisection.culprits}), 'culprit')}{rest}:"
        for culprit in bisection.culprits:
            worst, *others = summary.worst_first(culprit.report.results)
            yield f"  - {_title(culprit)}: {_change(worst, names)}" + (f" and {len(others)} more" if others else "")
