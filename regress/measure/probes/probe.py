"""What a way of measuring is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from regress.measure.lockstep.trial import Pass
from regress.measure.wire import CacheState
from regress.model.metrics import METRICS


class Profiling(NamedTuple):
    """How to find out why a metric changed. The passes write into each side's `profiles`."""

    run: Pass
    trials: int = 1
    quick: Pass | None = None  #: A shorter profile, which may be enough for short calls.


@dataclass(frozen=True)
class Probe:
    """To add a metric, give it an entry in `model/metrics.py`, and list its probe in `PROBES`."""

    metrics: tuple[str, ...]
    measure: Pass  #: It runs after the first call, and writes into each side's `samples` or `refusals`.
    explain: Mapping[str, Profiling] = field(default_factory=dict)  #: By metric.
    needs: CacheState = "any"  #: With `cold`, the trial's first call starts from empty compiler caches, and is timed.
    disturbs: bool = False  #: It leaves the process unfit for timing, so it runs after all probes that do not.
    byproducts: tuple[str, ...] = ()  #: Further metrics, which only some cases have.
    timers: Mapping[str, str] = field(default_factory=dict)  #: By metric, the `timer` that its rows' protocol records.
    asked_by_rules: bool = False  #: A rule that names one of its metrics asks for it, as its setting does.

    @property
    def setting(self) -> str | None:
        """The option that asks for it. None means that it always runs."""
        return METRICS[self.metrics[0]].setting

    def gives(self, metric: str) -> bool:
        return metric in self.metrics or metric in self.byproducts
