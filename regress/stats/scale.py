"""The scale on which values are tested: logarithms, or where a count is zero, shares of the largest value."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, expm1, log
from typing import Final, NamedTuple

from regress.stats.estimates import Estimate

_LARGEST_LOG: Final = 600.0  # An interval from two trials can be wider than a float.


class Scale(NamedTuple):
    unit: float = 0.0  #: The value that counts as 1, or zero for logarithms.

    def all(self, values: Sequence[float]) -> list[float]:
        return [value / self.unit for value in values] if self.unit else list(map(log, values))

    def back(self, level: float) -> float:
        if self.unit:
            return level * self.unit if level > 1e-12 else 0.0
        return exp(level)

    def relative(self, distance: float, value: float) -> float:
        """A small `distance` from `value`, on this scale."""
        return distance / (self.unit or value)

    def change(self, base: float, shift: Estimate) -> tuple[float | None, tuple[float, float] | None]:
        """The relative change from the level `base`, and its 95% interval. From zero there is none."""
        mean, margin = shift.mean, shift.margin()
        if not self.unit:
            return expm1(mean), (expm1(mean - margin), expm1(min(mean + margin, _LARGEST_LOG)))
        if not self.back(base):
            return (None if self.back(base + mean) else 0.0), None
        return mean / base, (max(-1.0, (mean - margin) / base), (mean + margin) / base)


LOG: Final = Scale()


def scale_for(values: Sequence[float]) -> Scale:
    return LOG if min(values) > 0 else Scale(max(values) or 1.0)
