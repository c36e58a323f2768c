"""The pull request comment: the answer first, the worst row first, the rest folded.

Every string of the report passes through `regress.report.escape`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Final, NamedTuple

from regress.judge.outcome import is_uncompared
from regress.model.notes import (
    IMPLAUSIBLE_GAIN,
    INTERPRETED,
    NOT_IN_BASE,
    ONLY_IN_BASE,
    OUTPUT_CHANGED,
    RENAMED,
    SUITE_EDIT_MOVED,
)
from regress.model.report import Report, Result
from regress.report import kernels, numbers, summary
from regress.report.comment import release_notes
from regress.report.comment.causes import cause_blocks
from regress.report.comment.fitting import Block, fit, paragraph
from regress.report.comment.kernels import diff_blocks, kernel_blocks
from regress.report.comment.method import method_lines
from regress.report.escape import GLUE, cell, code, link, prose
from regress.report.headline import base_title, headline, sides
from regress.report.reach import reach_lines, timed, unaffected_line
from regress.report.summary import Names, Remark

_TONES: Final = {"bad": "🔴", "lost": "🟠", "unsure": "🟡", "none": "⚪", "good": "🟢"}
_MARKS: Final = {"regressed": "🔴", "improved": "🟢", "accepted": "🔵"}
_LINKS: Final = {"run": "Workflow run", "dashboard": "Dashboard"}
#: Caveats that stand outside the folds whatever their row's verdict.
_LOUD: Final = frozenset(
    {IMPLAUSIBLE_GAIN, INTERPRETED, NOT_IN_BASE, ONLY_IN_BASE, OUTPUT_CHANGED, RENAMED, SUITE_EDIT_MOVED}
)
_MOST_ROWS: Final = 10  #: Outside the folds.
_MOST_NOTES: Final = 5


class _Column(NamedTuple):
    title: str
    text: Callable[[Result], str]
    right: bool = False


def render(report: Report, limit: int = 65000) -> str:
    """At most `limit` bytes. What does not fit is dropped from the least important end, and counted."""
    ordered = summary.worst_first(timed(report.results))
    names = Names(result.key for result in report.results)
    reaches = [f"- {line}" for line in reach_lines(ordered, names, code)]
    tone, text, rest = headline(report, code)
    title = f"### {_TONES[tone]} {text}"
    untold = kernels.without_figures(report, ordered)
    moved = [result for result in untold if _has_moved(result)]
    shown = [result for result in moved if result.gated][:_MOST_ROWS] or moved[:_MOST_ROWS]
    alarming, doubting, other = _sorted_caveats(report, ordered)
    lost = summary.refusals(result for result in ordered if result.lost)
    owed = summary.refusals(result for result in ordered if result.gated and not result.lost and is_uncompared(result))
    reasons = summary.refusals(untold) + doubting
    general = list(dict.fromkeys(report.caveats))
    everything = _table(untold, _columns(untold, names, base_title(report)))
    blocks = [
        paragraph(title),
        paragraph(" · ".join(filter(None, (sides(report, code), rest)))),
        *kernel_blocks(report),
        _table(shown, _columns(shown, names, base_title(report), folded=False)),
        paragraph(f"{numbers.counted(len(moved) - len(shown), 'more result')} changed: see all results below.")
        if len(moved) > len(shown)
        else paragraph(""),
        paragraph(unaffected_line(report, code)),
        _few([f"- **Evidence lost:** {prose(note.message)}" for note in dict.fromkeys(report.problems)]),
        replace(_remarks(lost, names, len(report.results), coded=True, most=_MOST_NOTES), before="**Not measured**"),
        replace(_remarks(owed, names, len(report.results), coded=True, most=_MOST_NOTES), before="**Not compared**"),
        *cause_blocks(ordered, names),
        *_findings(report, ordered, names),
        _remarks(alarming, names, len(report.results), most=_MOST_NOTES),
        Block([f"- {prose(note.message)}" for note in general[:_MOST_ROWS]], len(general)),
        *diff_blocks(report),
        _fold("Refused and inconclusive, with reasons", _remarks(reasons, names, len(report.results), coded=True), 0.4),
        _fold("Caveats", _remarks(other, names, len(report.results)), 0.15),
        _fold("The change that reaches each timed case", Block(reaches, len(reaches)), 0.15),
        replace(_fold(f"{'Other' if report.kernels else 'All'} results ({len(untold):,})", everything), last=True),
        _release_notes(report),
        _fold("Method and environment", Block(lines := method_lines(report), len(lines)), 0.3),
        paragraph(" · ".join(filter(None, (link(label, report.links.get(key, "")) for key, label in _LINKS.items())))),
    ]
    return fit(blocks, limit) or title.encode()[: max(limit, 0)].decode(errors="ignore")


def _has_moved(result: Result) -> bool:
    return result.verdict in _MARKS or result.has_changed_output or bool(result.lost and result.method)


def _release_notes(report: Report) -> Block:
    """In a code block, which GitHub gives a button to copy it. No line of the notes can close the fence."""
    if not report.base.tag:
        return paragraph("")
    return _fold("For release notes", paragraph(f"~~~markdown\n{release_notes.render(report)}~~~"), 0.4)


def _sorted_caveats(report: Report, ordered: Sequence[Result]) -> tuple[list[Remark], list[Remark], list[Remark]]:
    """Caveats that must be seen, those that only say why rows are undecided, and the others."""
    loud = {
        result.key
        for result in ordered
        if result.lost or (result.gated and result.verdict in ("regressed", "accepted"))
    }
    undecided = {result.key for result in ordered if result.verdict in ("inconclusive", "refused", "missing")}
    groups: tuple[list[Remark], list[Remark], list[Remark]] = ([], [], [])
    for remark in summary.caveats(report, ordered):
        alarms = remark.note.code in _LOUD or not loud.isdisjoint(remark.keys)
        groups[0 if alarms else 1 if undecided.issuperset(remark.keys) else 2].append(remark)
    return groups[0][:_MOST_NOTES], groups[1], groups[0][_MOST_NOTES:] + groups[2]


def _findings(report: Report, ordered: Sequence[Result], names: Names) -> Iterator[Block]:
    explanations = summary.explanations(kernels.without_figures(report, ordered))
    lines = [
        f"**What changed in** {code(names(key))}: {prose(text, 1500)}\n" for key, text in explanations[:_MOST_NOTES]
    ]
    yield Block([*lines[:-1], *(line.rstrip() for line in lines[-1:])], len(explanations))
    if changed := summary.differences(report.base.environment.software, report.head.environment.software):
        versions = [f"{code(name, 40)} {code(old, 40)} → {code(new, 40)}" for name, old, new in changed[:_MOST_NOTES]]
        more = f" and {len(changed) - len(versions)} more" if len(changed) > len(versions) else ""
        yield paragraph(f"**Software differs:** {', '.join(versions)}{more}")
    if command := summary.reproduce(report, ordered, names):
        yield paragraph(f"Reproduce: {code(command, len(command))}")


def _few(lines: Sequence[str]) -> Block:
    return Block(lines[:_MOST_NOTES], len(lines))


def _remarks(
    remarks: Sequence[Remark], names: Names, total: int, coded: bool = False, most: int | None = None
) -> Block:
    def line(remark: Remark) -> str:
        label = f" ({prose(remark.note.code.replace('_', ' '), 40)})" if coded else ""
        return f"- {names.several(remark.keys, total, code)}{label}: {prose(remark.note.message)}"

    return Block(map(line, remarks[:most]), len(remarks))


def _fold(title: str, block: Block, share: float = 1.0) -> Block:
    before = f"<details><summary>{title}</summary>\n" + (f"\n{block.before}" if block.before else "")
    return replace(block, before=before, after="\n</details>", share=share)


def _table(results: Sequence[Result], columns: Sequence[_Column]) -> Block:
    titles = " | ".join(column.title for column in columns)
    rules = "|".join("--:" if column.right else "---" for column in columns)
    lines = (f"| {' | '.join(cell(column.text(result)) for column in columns)} |" for result in results)
    return Block(lines, len(results), before=f"| {titles} |\n|{rules}|")


def _columns(results: Sequence[Result], names: Names, base: str, folded: bool = True) -> list[_Column]:
    """The columns that some row has something for. The short table marks its rows; the folded one spells all out."""
    method = summary.method if folded else summary.method_name
    offered = [
        (folded, _Column("Verdict", _verdict)),
        (True, _Column("Benchmark", lambda each: ("" if folded else f"{_mark(each)} ") + code(names(each.key)))),
        (True, _Column("Metric", lambda each: summary.metric_label(each.key.metric, code))),
        (any(each.base is not None for each in results), _Column(base, lambda each: _values(each)[0], True)),
        (True, _Column("Head", lambda each: _values(each)[1], True)),
        (any(each.change is not None for each in results), _Column("Change (95% interval)", _change, True)),
        (folded and any(each.speedup for each in results), _Column("Speed-up", _speedup, True)),
        (folded and any(each.flops_per_s or each.bytes_per_s for each in results), _Column("Throughput", _rates, True)),
        (any(each.method for each in results), _Column("Method", method)),
        (any(each.history for each in results), _Column("History", summary.history)),
    ]
    return [column for wanted, column in offered if wanted]


def _mark(result: Result) -> str:
    if result.verdict == "regressed" and not result.gated:
        return "⚪"
    return _MARKS.get(result.verdict, _TONES["lost" if result.lost else "unsure"])


def _verdict(result: Result) -> str:
    mark = f"{_mark(result)}&nbsp;" if result.verdict in _MARKS else ""
    return f"{mark}{result.verdict}{'' if result.gated else ' (not gated)'}"


def _values(result: Result) -> tuple[str, str]:
    base, head = numbers.quantities(result.base, result.head, result.unit)
    return _glue_unit(base, result.unit), _glue_unit(head, result.unit)


@lru_cache(maxsize=4096)
def _glue_unit(quantity: str, unit: str) -> str:
    number, _, name = quantity.partition(" ")
    return f"{number}{GLUE}{name if unit in numbers.SCALES else prose(name)}" if name else number


def _speedup(result: Result) -> str:
    return numbers.times(result.speedup)


def _rates(result: Result) -> str:
    return numbers.throughput(result.flops_per_s, result.bytes_per_s)


def _change(result: Result) -> str:
    change = numbers.percent(result.change)
    if result.verdict == "regressed" and result.change is not None:
        change = f"**{change}**"
    return f"{change} {numbers.interval(result.interval, result.change).replace(' ', GLUE)}".rstrip()
