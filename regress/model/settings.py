"""How to judge."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from regress.model.run import Direction

FailOn = Literal["regressed", "lost", "inconclusive", "missing", "refused"]


@dataclass(frozen=True, slots=True)
class Rule:
    """Limits for the rows that match both patterns. None leaves a limit as it was."""

    benchmark: str = "*"
    metric: str = "*"
    threshold: float | None = None
    resolution: float | None = None
    drift: float | None = None
    required_n: int | None = None
    max_noise: float | None = None
    gated: bool | None = None
    better: Direction | None = None


class Acceptance(NamedTuple):
    pattern: str
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Settings:
    alpha: float = 0.01
    rules: tuple[Rule, ...] = ()  #: The last match wins: the file's defaults, then its rules, then the flags.
    accept: tuple[Acceptance, ...] = ()
    fail_on: frozenset[FailOn] = frozenset({"regressed", "lost"})
    ignore_environment: tuple[str, ...] = ()  #: Patterns of hardware fields that may differ.
