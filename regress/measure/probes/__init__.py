"""The table of probes, and the trial that a set of metrics needs."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Final

from regress.measure.lockstep import outputs, passes
from regress.measure.lockstep.trial import PrecisionGoal, TrialPlan
from regress.measure.probes import compile, latency, memory, program, quantity
from regress.measure.probes.probe import Probe
from regress.model.key import glob_matches
from regress.model.options import Options
from regress.model.settings import Settings

#: They run in this order. The first three give `latency`, which stands for each case's own metric, and each of them
#: measures one kind of case. `compile` is last because it sets the case up again.
PROBES: Final = (latency.PROBE, program.PROBE, quantity.PROBE, memory.PROBE, compile.PROBE)


def probe_of(metric: str) -> Probe | None:
    return next((probe for probe in PROBES if probe.gives(metric)), None)


def metrics_for(options: Options, settings: Settings) -> frozenset[str]:
    return frozenset(metric for probe in PROBES if is_asked_for(probe, options, settings) for metric in probe.metrics)


def is_asked_for(probe: Probe, options: Options, settings: Settings) -> bool:
    """A rule about a metric that nobody measures would gate nothing. As everywhere, a flag beats a rule."""
    if probe.setting is None or getattr(options, probe.setting):
        return True
    if probe.setting in options.flags or not probe.asked_by_rules:
        return False
    patterns = [rule.metric for rule in settings.rules if rule.metric != "*"]
    return any(glob_matches(pattern, metric) for pattern in patterns for metric in probe.metrics)


def plan_for(metrics: Collection[str], goal: PrecisionGoal) -> TrialPlan:
    probes = [probe for probe in PROBES if any(map(probe.gives, metrics))]
    is_cold = any(probe.needs == "cold" for probe in probes)
    start = partial(passes.begin, cache="cold" if is_cold else "any")
    early, late = ([probe.measure for probe in probes if probe.disturbs == disturbs] for disturbs in (False, True))
    return TrialPlan(
        (start, passes.check_origins, *early, passes.describe, outputs.check, *late, passes.verify), metrics, goal
    )
