"""The limits that hold for one row: the defaults of its metric, then every rule that matches it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final, NamedTuple

from regress.model.key import KERNEL_COUNT, Key, glob_matches
from regress.model.run import Direction, Row
from regress.model.settings import Rule, Settings
from regress.model.structure import GRAPH_BREAKS, RECOMPILES

REQUIRED_N: Final = 5
THRESHOLD: Final = 0.02
COMPILE_THRESHOLD: Final = 0.10
RESOLUTION_FACTOR: Final = 2.5
DRIFT: Final = 0.01

#: Counts read off a compiled program. One reading is the whole truth, and any change is a change.
STRUCTURAL: Final = frozenset({KERNEL_COUNT, GRAPH_BREAKS, RECOMPILES})

_COMPILE: Final = re.compile(r"compil(e|ation)[ _-]?(time|latency)", re.IGNORECASE)


class RowSettings(NamedTuple):
    threshold: float
    resolution: float
    drift: float
    drift_is_set: bool  #: By the user, so that it is no mere assumption.
    required_n: int
    max_noise: float | None
    gated: bool
    better: Direction | None  #: From `limits`, a rule's alone; from `limits_of`, else the row's.


def limits(key: Key, settings: Settings) -> RowSettings:
    rules = tuple(
        rule
        for rule in settings.rules
        if (rule.metric == "*" or glob_matches(rule.metric, key.metric))
        and (rule.benchmark == "*" or key.matches(rule.benchmark))
    )
    return _applied(key.metric, rules)


def limits_of(row: Row, settings: Settings) -> RowSettings:
    """`limits`, with what the row itself brings: its direction, and its source's bar for publishing."""
    return _with_row(limits(row.key, settings), row.better, row.required_n)


@lru_cache(maxsize=1024)
def _with_row(found: RowSettings, better: Direction | None, required_n: int | None) -> RowSettings:
    better = found.better or better
    return found._replace(
        better=better, gated=found.gated and better is not None, required_n=max(found.required_n, required_n or 0)
    )


@lru_cache(maxsize=1024)
def _applied(metric: str, rules: tuple[Rule, ...]) -> RowSettings:
    compiles, structural = _COMPILE.search(metric) is not None, metric in STRUCTURAL
    usual = COMPILE_THRESHOLD if compiles else THRESHOLD
    chosen = {
        name: getattr(rule, name)
        for rule in rules
        for name in ("threshold", "resolution", "drift", "required_n", "max_noise", "gated", "better")
        if getattr(rule, name) is not None
    }
    threshold = chosen.get("threshold", 0.0 if structural else usual)
    return RowSettings(
        threshold=threshold,
        resolution=chosen.get("resolution", RESOLUTION_FACTOR * (threshold or usual)),
        drift=chosen.get("drift", DRIFT),
        drift_is_set="drift" in chosen,
        required_n=1 if structural else chosen.get("required_n", REQUIRED_N),
        max_noise=chosen.get("max_noise"),
        gated=chosen.get("gated", not (structural or (compiles and "warm" in metric.lower()))),
        better=chosen.get("better"),
    )
