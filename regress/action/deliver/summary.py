"""A report as the runner shows it: the log, the job summary and annotations."""

from __future__ import annotations

from collections.abc import Sequence

from regress.action.runtime.runner import SUMMARY_LIMIT, Level, Runner
from regress.model.report import Report, Result
from regress.report import numbers, summary
from regress.report.comment import markdown
from regress.report.terminal import tables


def verdict_outputs(report: Report) -> dict[str, str]:
    return {"outcome": report.outcome, "regressions": str(len(_regressions(report)))}


def _regressions(report: Report) -> list[Result]:
    return [result for result in report.results if result.gated and result.verdict == "regressed"]


def announce(runner: Runner, report: Report) -> None:
    with runner.commands_stopped() as log:
        log.write(tables.render(report))
    runner.summarise(markdown.render(report, SUMMARY_LIMIT))
    findings = [("Regression", _described(result)) for result in summary.worst_first(_regressions(report))]
    findings += [("Evidence lost", note.message) for note in report.problems]
    findings += [
        ("Evidence lost", f"{result.key.id}: {result.refusal.message}")
        for result in report.results
        if result.lost and result.refusal
    ]
    if report.gate != "pass" and not findings:
        findings = [("Failed", "A verdict that the fail-on setting names was given. See the job summary.")]
    _annotate(runner, "warning" if report.gate == "pass" else "error", findings)


def _described(result: Result) -> str:
    base, head = numbers.quantities(result.base, result.head, result.unit)
    metric = summary.metric_label(result.key.metric, str)
    return f"{result.key.id}: {metric} {numbers.percent(result.change)}, from {base} to {head}"


def _annotate(runner: Runner, level: Level, findings: Sequence[tuple[str, str]]) -> None:
    room = max(runner.room(level) - 3, 1)  # Storing, uploading and commenting are still to come, and may fail.
    shown = findings if len(findings) <= room else findings[: room - 1]
    for title, text in shown:
        runner.annotate(level, text, title)
    if len(shown) < len(findings):
        runner.annotate(level, f"{len(findings) - len(shown):,} more findings are in the job summary.")
