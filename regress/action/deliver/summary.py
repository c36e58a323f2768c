"""A report as the runner shows it: the log, the job summary and annotations."""

from __future__ import annotations

from collections.abc import Sequence

from regress.action.runtime.runner import SUMMARY_LIMIT, Level, Runner
from regress.judge.follow_up import regressions
from regress.model.report import Report, Result
from regress.report import causes, kernels, numbers, summary
from regress.report.comment import markdown
from regress.report.terminal import tables


def verdict_outputs(report: Report) -> dict[str, str]:
    return {"outcome": report.outcome, "regressions": str(len(regressions(report)))}


def announce(runner: Runner, report: Report) -> None:
    with runner.commands_stopped() as log:
        log.write(tables.render(report))
    runner.summarise(markdown.render(report, SUMMARY_LIMIT))
    findings = [
        ("Regression", _describe(result))
        for result in kernels.without_figures(report, summary.worst_first(regressions(report)))
    ]
    findings += [("Evidence lost", note.message) for note in report.problems]
    findings += [
        ("Evidence lost", f"{result.key.id}: {result.refusal.message}")
        for result in report.results
        if result.lost and result.refusal
    ]
    failing = [line for line in kernels.lines(report) if line.verdict == "regressed"]
    _annotate_kernels(runner, "warning" if report.gate == "pass" else "error", failing)
    if report.gate != "pass" and not (findings or failing):
        findings = [("Failed", "A verdict that the fail-on setting names was given. See the job summary.")]
    _annotate(runner, "warning" if report.gate == "pass" else "error", findings)
    _annotate_causes(runner, summary.worst_first(regressions(report)))


def _annotate_kernels(runner: Runner, level: Level, lines: Sequence[kernels.Line]) -> None:
    for line in lines[: runner.room(level) // 2]:
        kernel = line.kernel
        place = (kernel.file, kernel.line) if kernel.file and kernel.line else None
        finding = summary.sentence(kernel.finding.message) if kernel.finding else ""
        runner.annotate(level, f"{finding} On {kernel.target}, in {kernels.where(line)}.", "Kernel", place)


def _annotate_causes(runner: Runner, results: Sequence[Result]) -> None:
    """Each row's first cause that has a line in the repository, and any other on a line that the change touched."""
    texts: dict[tuple[str, int], str] = {}
    for result in results:
        slower = [cause for cause in result.causes if (cause.change or 0) * (result.change or 0) >= 0]
        places = [((each.file, each.line), each) for each in slower if each.file and each.line and each.file[0] != "/"]
        for index, (place, cause) in enumerate(places):
            if index == 0 or cause.edited:
                texts.setdefault(place, f"{causes.question(result, result.key.id, str)}: {causes.sentence(cause)}")
    for place, text in list(texts.items())[: max(runner.room("warning") - 3, 0)]:
        runner.annotate("warning", text, "Cause of a regression", place)


def _describe(result: Result) -> str:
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
