"""Reports for the terminal. The answer comes last, where the cursor stops.

No line starts with a report's own text, since in a job's log `::` at the start of a line is a command.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

from regress.model.key import LATENCY
from regress.model.notes import Note
from regress.model.report import Report, Result, RowSummary
from regress.model.run import Run
from regress.model.words import counted
from regress.report import kernels, numbers, summary
from regress.report.escape import for_log, plain, plain_name
from regress.report.headline import base_title, headline, sides
from regress.report.reach import reach_lines, timed, unaffected_line
from regress.report.summary import Names, Remark
from regress.report.terminal.causes import cause_lines
from regress.report.terminal.columns import Column, align
from regress.report.terminal.compiled import compiler_lines
from regress.report.terminal.kernels import kernel_lines

_TONES: Final = {"bad": "1;31", "lost": "1;35", "unsure": "1;33", "none": "1", "good": "1;32"}
_VERDICTS: Final = {"regressed": "31", "improved": "32", "inconclusive": "33", "missing": "33", "refused": "35"}
_SCREEN: Final = 30  #: After this many lines, the top of the table has scrolled away.
_FEW: Final = 10
REASON_LIMIT: Final = 2000


def render(report: Report, color: bool = False) -> str:
    ordered = summary.worst_first(timed(report.results))
    names = Names(result.key for result in report.results)
    total = len(report.results)
    reaches = [f"  - {line}" for line in reach_lines(ordered, names, plain_name)]
    untold = kernels.without_figures(report, ordered)
    shown = [each for each in untold if each.verdict not in ("unchanged", "refused")] if report.kernels else untold
    blocks = [
        _table(shown, names, base_title(report), color),
        ["Reached by:", *reaches[:_FEW]] if reaches else [],
        list(filter(None, [unaffected_line(report, str)])),
        _section("Refused", summary.refusals(untold), names, total),
        _section("Caveats", summary.caveats(report, ordered), names, total, report.caveats, most=_FEW),
    ]
    regressed = [result for result in untold if result.verdict == "regressed" and result.gated]
    if regressed and sum(map(len, blocks)) > _SCREEN:
        title = "Regressed:" if len(regressed) <= _FEW else f"The worst {_FEW}:"
        blocks.append([title, *_table(regressed[:_FEW], names, base_title(report), color)])
    blocks += [cause_lines(ordered, names), kernel_lines(report)]
    blocks += [list(_findings(report, ordered, names)), _problems(report.problems), _answer(report, color)]
    return join_blocks(blocks)


def render_readings(run: Run, readings: Sequence[RowSummary]) -> str:
    names = Names(reading.row.key for reading in readings)
    refusals = summary.remarks((each.row.key, each.refusal) for each in readings if each.refusal)
    caveats = summary.remarks((each.row.key, note) for each in readings for note in each.caveats)
    codes = Counter(plain_name(reading.refusal.code) for reading in readings if reading.refusal)
    answer = (
        f"{counted(len(readings), 'row')}: {len(readings) - codes.total():,} publishable, {codes.total():,} refused"
    )
    if codes:
        answer += f" ({', '.join(f'{number:,} {code}' for code, number in codes.most_common())})"
    return join_blocks(
        [
            align(_reading_columns(readings, names)),
            compiler_lines(run.rows, names),
            _section("Refused", refusals, names, len(readings)),
            _section("Caveats", caveats, names, len(readings), run.caveats, most=_FEW),
            _problems(run.problems),
            [*_provenance(run), answer],
        ]
    )


def join_blocks(blocks: Sequence[Sequence[str]]) -> str:
    return for_log("\n\n".join("\n".join(block) for block in blocks if block)) + "\n"


def _paint(text: str, style: str | None) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style else text


def result_columns(results: Sequence[Result], names: Names, base: str, head: str) -> list[Column]:
    """The verdicts and their figures. `base` and `head` are the titles of the two sides."""
    values = [numbers.quantities(result.base, result.head, result.unit) for result in results]
    return [
        Column("Verdict", [each.verdict if each.gated else f"{each.verdict} (not gated)" for each in results]),
        Column("Benchmark", [plain_name(names(each.key)) for each in results]),
        Column("Metric", [summary.metric_label(each.key.metric, plain_name) for each in results]),
        Column(base, [old for old, _ in values], right=True),
        Column(head, [new for _, new in values], right=True),
        Column("Change", [numbers.percent(each.change) for each in results], right=True),
        Column("95% interval", [numbers.interval(each.interval, each.change) for each in results]),
    ]


def _table(results: Sequence[Result], names: Names, base: str, color: bool) -> list[str]:
    lines = align(
        [
            *result_columns(results, names, base, "Head"),
            Column("Speed-up", [numbers.times(each.speedup) for each in results], right=True),
            Column("Throughput", [numbers.throughput(each.flops_per_s, each.bytes_per_s) for each in results], True),
            Column("Method", [summary.method(each) for each in results]),
            Column("History", [summary.history(each) for each in results]),
        ]
    )
    if color and lines:
        styles = ["1", *(_VERDICTS.get(result.verdict) for result in results)]
        return [_paint(line, style) for line, style in zip(lines, styles, strict=True)]
    return lines


def _section(
    title: str,
    remarks: Sequence[Remark],
    names: Names,
    total: int,
    general: Sequence[Note] = (),
    most: int | None = None,
) -> list[str]:
    """Each note once, with the rows that it is about; at most `most` wordings of one code."""
    lines = [f"  - {plain(note.message, REASON_LIMIT)}" for note in dict.fromkeys(general)]
    wordings: Counter[str] = Counter()
    unsaid: Counter[str] = Counter()
    for note, keys in remarks:
        wordings[note.code] += 1
        if most is not None and wordings[note.code] > most:
            unsaid[note.code] += len(keys)
        else:
            rows = names.several(keys, total, plain_name)
            lines.append(f"  - {rows} [{plain_name(note.code)}]: {plain(note.message, REASON_LIMIT)}")
    lines += [f"  - {number:,} more of [{plain_name(code)}]: --json has them all." for code, number in unsaid.items()]
    return [f"{title}:", *lines] if lines else []


def _problems(problems: Sequence[Note]) -> list[str]:
    return [f"Evidence lost: {plain(note.message, REASON_LIMIT)}" for note in dict.fromkeys(problems)]


def _findings(report: Report, ordered: Sequence[Result], names: Names) -> Iterator[str]:
    explanations = summary.explanations(kernels.without_figures(report, ordered))
    for key, text in explanations[:_FEW]:
        yield f"What changed in {plain_name(names(key))}: {plain(text, REASON_LIMIT)}"
    if len(explanations) > _FEW:
        yield f"What changed in {counted(len(explanations) - _FEW, 'more case')} is in --json."
    if changed := summary.differences(report.base.environment.software, report.head.environment.software):
        yield f"Software differs: {plain(', '.join(f'{name} {old} → {new}' for name, old, new in changed))}"
    if command := summary.reproduce(report, ordered, names):
        yield f"Reproduce: {command}"


def _answer(report: Report, color: bool) -> list[str]:
    tone, text, rest = headline(report, plain_name)
    compared = sides(report, plain_name)
    lines = [f"Compared: {compared}"] if " against " in compared else []
    return [*lines, _paint(text, _TONES[tone] if color else None) + (f" · {rest}" if rest else "")]


def _reading_columns(readings: Sequence[RowSummary], names: Names) -> list[Column]:
    values = [numbers.quantities(each.value, each.reference, each.row.unit) for each in readings]
    return [
        Column("Status", ["refused" if each.refusal else "publishable" for each in readings]),
        Column("Benchmark", [plain_name(names(each.row.key)) for each in readings]),
        Column("Metric", [summary.metric_label(each.row.key.metric, plain_name) for each in readings]),
        Column("Value", [value for value, _ in values], right=True),
        Column("Reference", [reference for _, reference in values], right=True),
        Column("Speed-up", [numbers.times(each.speedup) for each in readings], right=True),
        Column("Throughput", [_throughput(each) for each in readings], right=True),
        Column("Evidence", [counted(each.n, each.row.evidence) if each.n else "" for each in readings]),
        Column("Refusal", [plain_name(each.refusal.code) if each.refusal else "" for each in readings]),
    ]


def _throughput(reading: RowSummary) -> str:
    row, seconds = reading.row, reading.value
    if not seconds or row.key.metric != LATENCY:
        return ""
    return numbers.throughput(row.flops / seconds if row.flops else None, row.bytes / seconds if row.bytes else None)


def _provenance(run: Run) -> Iterator[str]:
    origin = run.origin
    facts = {"commit": (origin.commit or "")[:7], "branch": origin.branch, "measured": origin.created}
    yield plain(", ".join([f"Format: {run.format}", *(f"{name} {fact}" for name, fact in facts.items() if fact)]))
    for title, fields in (
        ("Hardware", (row.environment.hardware for row in run.rows)),
        ("Software", (row.environment.software for row in run.rows)),
    ):
        for items in list(dict.fromkeys(tuple(each.items()) for each in fields if each))[:_FEW]:
            yield f"{title}: {plain(', '.join(f'{name} {value}' for name, value in sorted(items)))}"
