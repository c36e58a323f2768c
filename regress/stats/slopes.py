"""Tells one sudden change from several small ones in a row, which also leave two different levels."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Final

from regress.stats.levels import Cut

_NEAR: Final = 10  # Values on each side of the cut.
_BETTER_BY: Final = 6.0  # How much squared error a ramp must save, in variances: about the 1% point of F.


def is_slope(series: Sequence[float], start: int, cut: Cut, stop: int, least: float) -> bool:
    """Whether the change at `cut` is made of moves no larger than `least`. Its two levels span `start` to `stop`."""
    sign = 1 if cut.shift.mean > 0 else -1
    jump = max(sign * (after - before) for before, after in pairwise(series[max(0, cut.place - 3) : cut.place + 3]))
    if jump <= least and jump < 0.7 * abs(cut.shift.mean):
        return True
    if jump > 2 * least:
        return False
    # Noise can lift one small move over the limit, so see whether a gentle ramp fits far better than a step.
    first = max(start, cut.place - _NEAR)
    near, place = series[first : min(stop, cut.place + _NEAR)], cut.place - first
    step, _ = _fit(near, place - 1, place)
    ramps = (_fit(near, foot, top) for foot in range(place) for top in range(max(place, foot + 2), len(near)))
    best = min((squares for squares, rise in ramps if abs(rise) <= least), default=step)
    return (step - best) * (len(near) - 3) > _BETTER_BY * best


def _fit(values: Sequence[float], foot: int, top: int) -> tuple[float, float]:
    """The squared error of a line that is level up to `foot` and from `top`, and its rise a value between them."""
    shape = [min(max(at, foot), top) for at in range(len(values))]
    middle, mean = sum(shape) / len(shape), sum(values) / len(values)
    product = sum((x - middle) * (y - mean) for x, y in zip(shape, values, strict=True))
    rise = product / sum((x - middle) ** 2 for x in shape)
    return max(0.0, sum((y - mean) ** 2 for y in values) - rise * product), rise
