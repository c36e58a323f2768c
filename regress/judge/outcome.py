"""From the rows' verdicts to the report's outcome and gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Final

from regress.judge.publishability import is_timed, refusal_of
from regress.judge.row_settings import limits, limits_of
from regress.model.context import Environment
from regress.model.key import COMPILE_TIME, LATENCY, Key
from regress.model.notes import BASE_FAILED, FAILURE_CODES
from regress.model.report import Gate, Outcome, Report, Result, SideInfo
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings

JUDGED: Final = frozenset({"regressed", "improved", "unchanged", "inconclusive", "accepted"})


def conclude(results: Sequence[Result], has_problems: bool, settings: Settings) -> tuple[Outcome, Gate]:
    gated = {result.verdict for result in results if result.gated}
    lost = has_problems or any(result.lost for result in results)
    gate: Gate = "fail" if gated & settings.fail_on else "lost" if lost and "lost" in settings.fail_on else "pass"
    if "regressed" in gated:
        return "regressed", gate
    if lost:
        return "lost", gate
    if not any(result.verdict in JUDGED for result in results):
        return "no_baseline", gate
    return "inconclusive" if "inconclusive" in gated else "passed", gate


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
        elif run.base is not None and row_settings.gated and is_timed(row) and row.pairs is None:
            return True
    return False


def new_levels(report: Report, labelled: Sequence[Acceptance]) -> tuple[str, ...]:
    """The cases whose baseline starts afresh at this run. The others keep their history.

    The job after a merge may lack the power that the pull request's had, so there an undecided worsening counts.
    """

    def moved(result: Result) -> bool:
        worse = (result.change or 0) * (-1 if result.better == "higher" else 1) > 0
        expected = any(result.key.matches(pattern) for pattern, _ in labelled)
        return result.verdict == "accepted" or (result.verdict == "inconclusive" and worse and expected)

    return tuple(dict.fromkeys(f"{result.key.suite}::{result.key.id}" for result in report.results if moved(result)))


def side_of(run: Run, jobs: int = 1) -> SideInfo:
    environments = (row.environment for row in run.rows)
    described = next((each for each in environments if each.hardware or each.software), Environment())
    return SideInfo(run.origin, described, jobs)


def settings_json(settings: Settings) -> dict[str, object]:
    """The settings under the names of the configuration file, with the defaults laid out as they apply."""
    general = Settings(rules=tuple(rule for rule in settings.rules if rule.benchmark == "*"))
    usual = {metric: limits(Key("", "", (), metric), general) for metric in (LATENCY, COMPILE_TIME)}
    rules = [{name: value for name, value in asdict(rule).items() if value is not None} for rule in settings.rules]
    return {
        "alpha": settings.alpha,
        "required_n": usual[LATENCY].required_n,
        **{
            name: {metric: round(getattr(found, name), 12) for metric, found in usual.items()}
            for name in ("threshold", "resolution", "drift")
        },
        "fail_on": sorted(settings.fail_on) or ["none"],
        "accept": [each.pattern for each in settings.accept],
        "ignore_environment": list(settings.ignore_environment),
        "rules": rules,
    }
