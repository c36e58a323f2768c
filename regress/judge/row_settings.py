"""The limits that hold for one row: the defaults of its metric, then every rule that matches it."""

from __future__ import annotations

from functools import lru_cache
from math import log1p
from typing import Final, NamedTuple

from regress.model.key import LATENCY, Key, glob_matches
from regress.model.metrics import METRICS, metric_named
from regress.model.notes import INTERPRETED
from regress.model.run import REQUIRED_N, Direction, Row
from regress.model.settings import Rule, Settings

RESOLUTION_FACTOR: Final = 2.5
DRIFT: Final = 0.01


class RowSettings(NamedTuple):
    threshold: float
    resolution: float
    drift: float
    drift_is_set: bool  #: By the user, so that it is no mere assumption.
    required_n: int
    max_noise: float | None
    gated: bool
    better: Direction | None  #: From `limits`, a rule's alone; from `limits_of`, else the row's.

    @property
    def log_threshold(self) -> float:
        """The threshold on the scale of the tests, where a change is the logarithm of a ratio."""
        return log1p(self.threshold)


def limits(key: Key, settings: Settings) -> RowSettings:
    rules = tuple(
        rule
        for rule in settings.rules
        if (rule.metric == "*" or glob_matches(rule.metric, key.metric))
        and (rule.benchmark == "*" or key.matches(rule.benchmark))
    )
    return _apply_rules(key.metric, rules)


def limits_of(row: Row, settings: Settings) -> RowSettings:
    """`limits`, with what the row itself brings: its direction, its bar for publishing, and whether it can gate."""
    found = _with_row(limits(row.key, settings), row.better, row.required_n)
    is_interpreted = row.caveats and any(note.code == INTERPRETED for note in row.caveats)
    return found._replace(gated=False) if is_interpreted else found


@lru_cache(maxsize=1024)
def _with_row(found: RowSettings, better: Direction | None, required_n: int | None) -> RowSettings:
    better = found.better or better
    return found._replace(
        better=better, gated=found.gated and better is not None, required_n=max(found.required_n, required_n or 0)
    )


@lru_cache(maxsize=1024)
def _apply_rules(metric: str, rules: tuple[Rule, ...]) -> RowSettings:
    usual = metric_named(metric)
    chosen = {
        name: getattr(rule, name)
        for rule in rules
        for name in ("threshold", "resolution", "drift", "required_n", "max_noise", "gated", "better")
        if getattr(rule, name) is not None
    }
    threshold = chosen.get("threshold", usual.threshold)
    scale = threshold or usual.threshold or METRICS[LATENCY].threshold  # No interval can rule out zero.
    return RowSettings(
        threshold=threshold,
        resolution=chosen.get("resolution", RESOLUTION_FACTOR * scale),
        drift=chosen.get("drift", DRIFT),
        drift_is_set="drift" in chosen,
        required_n=1 if usual.exact else chosen.get("required_n", REQUIRED_N),
        max_noise=chosen.get("max_noise"),
        gated=chosen.get("gated", usual.gated),
        better=chosen.get("better"),
    )
