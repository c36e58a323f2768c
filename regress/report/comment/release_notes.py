"""What changed since a release, in a few lines that can be pasted into its successor's notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from regress.judge.outcome import is_uncompared
from regress.model.report import Report, Result, SideInfo
from regress.report import numbers, summary
from regress.report.escape import cell, code
from regress.report.summary import Names

_MOST_ROWS: Final = 20  #: In each direction.


def render(report: Report) -> str:
    ordered = summary.worst_first(report.results)
    names = Names(result.key for result in ordered)
    better = [result for result in ordered if result.verdict == "improved"]
    worse = [result for result in ordered if result.verdict in ("regressed", "accepted")]
    verdicts = [result.verdict for result in ordered]
    counts = {
        "better": len(better),
        "worse": len(worse),
        "unchanged": verdicts.count("unchanged"),
        "undecided": verdicts.count("inconclusive"),
        "new": verdicts.count("new"),
        "not compared": sum(map(is_uncompared, ordered)),
    }
    tally = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count) or "none was compared"
    hardware = report.head.environment.hardware
    machine = hardware.get("gpu") or hardware.get("cpu")
    parts = (
        f"### Performance: {_name(report.head, 'head')} against {_name(report.base, 'base')}",
        f"Of {numbers.counted(len(ordered), 'result')}: {tally}."
        + " Part of the suite was not measured." * bool(report.problems)
        + (f" Measured on {code(machine)}." if machine else ""),
        _table("Better", better, names),
        _table("Worse", worse, names),
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def _name(side: SideInfo, otherwise: str) -> str:
    name = side.tag or (side.origin.commit or "")[:7]
    return (code(name) if name else otherwise) + " with uncommitted changes" * side.origin.dirty


def _table(title: str, results: Sequence[Result], names: Names) -> str:
    lines = [f"| {title} | Metric | Before | After | Change (95% interval) |", "|---|---|--:|--:|--:|"]
    for result in results[:_MOST_ROWS]:
        values = numbers.quantities(result.base, result.head, result.unit)
        cells = (
            code(names(result.key)),
            summary.metric_label(result.key.metric, code),
            *(values if result.unit in numbers.SCALES else map(code, values)),
            f"{numbers.percent(result.change)} {numbers.interval(result.interval, result.change)}".rstrip(),
        )
        lines.append(f"| {' | '.join(map(cell, cells))} |")
    if len(results) > _MOST_ROWS:
        lines.append(f"\nAnd {len(results) - _MOST_ROWS:,} more.")
    return "\n".join(lines) if results else ""
