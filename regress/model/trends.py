"""What a history of jobs shows: steps and creep."""

from __future__ import annotations

from dataclasses import dataclass

from regress.model.context import Environment, Origin
from regress.model.key import Key
from regress.model.run import Direction


@dataclass(frozen=True, slots=True)
class Move:
    """A change of one series' level between two jobs."""

    key: Key
    unit: str
    better: Direction | None
    environment: Environment
    start: Origin  #: The last job before a step, or the first of a creep.
    end: Origin  #: The first job after a step, or the last of a creep.
    before: float
    after: float
    change: float | None  #: None from zero. That of a creep leaves out the steps.
    interval: tuple[float, float] | None  #: 95%.
    p_value: float
    worse: bool | None  #: None where the direction is not known.
    accepted: bool = False


@dataclass(frozen=True, slots=True)
class Trends:
    jobs: int
    series: int
    too_short: int  #: Of the series, those with too few values to show anything.
    refused: int  #: The values that were left out.
    steps: tuple[Move, ...]  #: Newest first.
    creep: tuple[Move, ...]  #: Worst first.
