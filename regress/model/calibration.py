"""What a runner can resolve."""

from __future__ import annotations

from dataclasses import dataclass

from regress.model.key import Key
from regress.model.notes import Note


@dataclass(frozen=True, slots=True)
class Calibration:
    """One row, measured against a copy of itself. Sizes are fractions, and None where the row is refused."""

    key: Key
    n: int
    threshold: float
    value: float | None = None
    process_noise: float | None = None  #: The deviation between processes, which a stored comparison faces.
    noise: float | None = None  #: The deviation of the lockstep ratio.
    bias: float | None = None
    bias_interval: tuple[float, float] | None = None  #: 95%, unadjusted.
    biased: bool = False  #: Significant over all rows, and above half the threshold.
    resolves: float | None = None  #: The smallest slowdown that a check would catch 19 times in 20.
    refusal: Note | None = None
