"""From the rows' verdicts to the report's outcome and gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Final, Literal

from regress.judge.publishability import refusal_of
from regress.judge.row_settings import limits, limits_of
from regress.model.context import Environment
from regress.model.key import COMPILE_TIME, LATENCY, Key
from regress.model.notes import (
    ACCEPTED,
    BASE_FAILED,
    FAILURE_CODES,
    INTERPRETED,
    NEWLY_DECLINED,
    ONLY_IN_BASE,
    OUTPUT_CHANGED,
)
from regress.model.report import Gate, Outcome, Report, ReportSettings, Result, SideInfo
from regress.model.run import Run
from regress.model.settings import Settings

JUDGED: Final = frozenset({"regressed", "improved", "unchanged", "inconclusive", "accepted", "unaffected"})


#: What a report amounts to. It is finer than the outcome, and follows from the report alone, so that one which an
#: earlier version wrote has an answer too.
Answer = Literal[
    "regressed",
    "lost",
    "no_baseline",
    "nothing_judged",
    "nothing_gated",
    "undecided",  # No gated result was decided.
    "incomplete",  # None regressed, but some results are undecided or were not compared.
    "clean",
]


def conclude(
    results: Sequence[Result], has_problems: bool, settings: Settings, *, may_lack_baseline: bool
) -> tuple[Outcome, Gate]:
    """`may_lack_baseline`: only a store stands for base, and it may hold nothing comparable yet."""
    gated: set[str] = {result.verdict for result in results if result.gated}
    if any(map(has_unintended_output, results)):
        gated.add(OUTPUT_CHANGED)
    if any(note.code == ONLY_IN_BASE for result in results if result.gated for note in result.caveats):
        gated.add("missing")  # It has a verdict of its own, but `fail_on` may forbid removing a case.
    lost = has_problems or any(result.lost for result in results)
    gate: Gate = "fail" if gated & settings.fail_on else "lost" if lost and "lost" in settings.fail_on else "pass"
    if "regressed" in gated:
        return "regressed", gate
    if lost:
        return "lost", gate
    uncompared = [result for result in results if result.gated and is_uncompared(result)]
    explained = not uncompared or (may_lack_baseline and not any(map(is_newly_declined, uncompared)))
    judged = gated if "new" in gated else {result.verdict for result in results}
    if explained and JUDGED.isdisjoint(judged):
        return "no_baseline", gate
    return "inconclusive" if uncompared or gated & {"inconclusive", OUTPUT_CHANGED} else "passed", gate


def is_uncompared(result: Result) -> bool:
    """Whether a comparison is owed. None is for a new case, nor for one that head declines and nobody measured."""
    if result.refusal and result.refusal.code == "declined" and result.head is None:
        return is_newly_declined(result)
    return result.verdict in ("refused", "missing")


def has_unintended_output(result: Result) -> bool:
    """An interpreter's time never gates, but its output is real."""
    codes = {note.code for note in result.caveats}
    return result.has_changed_output and ACCEPTED not in codes and (result.gated or INTERPRETED in codes)


def is_newly_declined(result: Result) -> bool:
    return any(note.code == NEWLY_DECLINED for note in result.caveats)


def answer_of(report: Report) -> Answer:
    gated = {result.verdict for result in report.results if result.gated}
    if report.outcome == "regressed" or "regressed" in gated:
        return "regressed"
    if report.outcome == "lost" or report.gate == "lost":
        return "lost"
    if report.outcome == "no_baseline":
        return "no_baseline"
    if gated & JUDGED <= {"inconclusive"} and (report.outcome == "inconclusive" or "inconclusive" in gated):
        return "undecided"
    if gated.isdisjoint(JUDGED):
        return "nothing_gated" if any(result.verdict in JUDGED for result in report.results) else "nothing_judged"
    return "incomplete" if report.outcome == "inconclusive" or any(map(is_uncompared, report.results)) else "clean"


def measurement_is_lost(run: Run, settings: Settings, *, few_trials_asked: bool) -> bool:
    """Whether a run that is set against no baseline lacks something that it was asked to measure.

    Fewer trials than `required_n` are no loss where they were asked for: several runs can be joined later. A run
    with a base side, as a calibration has, also needs lockstep trials of every gated timing.
    """
    if run.problems or any(note.code == BASE_FAILED for note in run.caveats):
        return True
    losses = FAILURE_CODES if few_trials_asked else FAILURE_CODES | {"too_few_trials"}
    for row in run.rows:
        row_settings = limits_of(row, settings)
        if refusal := refusal_of(row, row_settings):
            if refusal.code in losses:
                return True
        elif run.base is not None and row_settings.gated and row.is_timed and row.pairs is None:
            return True
    return False


def side_of(run: Run, jobs: int = 1) -> SideInfo:
    environments = (row.environment for row in run.rows)
    described = next((each for each in environments if each.hardware or each.software), Environment())
    return SideInfo(run.origin, described, jobs)


def settings_json(settings: Settings) -> ReportSettings:
    general = Settings(rules=tuple(rule for rule in settings.rules if rule.benchmark == "*"))
    usual = {metric: limits(Key("", "", (), metric), general) for metric in (LATENCY, COMPILE_TIME)}
    return ReportSettings(
        alpha=settings.alpha,
        required_n=usual[LATENCY].required_n,
        threshold={metric: round(each.threshold, 12) for metric, each in usual.items()},
        resolution={metric: round(each.resolution, 12) for metric, each in usual.items()},
        drift={metric: round(each.drift, 12) for metric, each in usual.items()},
        fail_on=sorted(settings.fail_on) or ["none"],
        accept=[each.pattern for each in settings.accept],
        ignore_environment=list(settings.ignore_environment),
        rules=[{name: value for name, value in asdict(rule).items() if value is not None} for rule in settings.rules],
    )
