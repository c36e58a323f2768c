"""From the rows' verdicts to the report's outcome and gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Final

from regress.judge.row_settings import limits
from regress.model.context import Environment
from regress.model.key import COMPILE_TIME, LATENCY, Key
from regress.model.report import Gate, Outcome, Result, SideInfo
from regress.model.run import Run
from regress.model.settings import Settings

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
