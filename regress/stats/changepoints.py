"""Splits a series into levels: propose many cuts, then keep those that a t-test of their two sides supports."""

from __future__ import annotations

from bisect import insort
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import sqrt
from typing import Final, NamedTuple

from regress.stats.estimates import Estimate, median

#: The chance of a cut between two stretches of one level, corrected for the places where it could have fallen.
ALPHA: Final = 0.001
#: The same for a series of several windows, where a cut is also chosen among those windows.
_LONG_ALPHA: Final = 0.0001
#: One value is an outlier and never a level.
_SHORTEST: Final = 2
#: Cuts are proposed in windows of this length, so that a short level inside a long series is seen.
_WINDOW: Final = 32
#: A level is measured on at most this many values next to the cut, since real series wander.
_REACH: Final = 60
_PROPOSE_FROM: Final = 2.5  # A t statistic.
_SPIKE: Final = 3.0  # Deviations from the neighbours.
_MAD_TO_SIGMA: Final = 1.4826 / sqrt(2)  # For differences of neighbours, under normal noise.


class Cut(NamedTuple):
    place: int  #: Of the first value of the new level.
    before: float
    shift: Estimate
    p_value: float  #: Two-sided, and corrected for the choice of the place.


def deviation(values: Sequence[float]) -> float:
    """The noise of two or more values, from the differences of neighbours. Steps and outliers hardly move it."""
    return _MAD_TO_SIGMA * median([abs(b - a) for a, b in pairwise(values)])


def despiked(values: Sequence[float]) -> list[float]:
    """Pulls each value that leaves both its neighbours back to within the series' usual noise of them."""
    if len(values) < 4:
        return list(values)
    reach = _SPIKE * deviation(values)
    smooth = [sorted(three)[1] for three in zip(values, values[1:], values[2:], strict=False)]
    # An end has one neighbour to vouch for it, and gets less room.
    centres, reaches = (smooth[0], *smooth, smooth[-1]), (reach / 3, *[reach] * len(smooth), reach / 3)
    return [
        centre - room if value < centre - room else centre + room if value > centre + room else value
        for value, centre, room in zip(values, centres, reaches, strict=True)
    ]


def cuts(values: Sequence[float], noise: float = 0.0) -> list[Cut]:
    """Where the level of `values` changes. `noise` is a variance that each value is known to have at least."""
    if len(values) < 2 * _SHORTEST:
        return []
    series = _Series(despiked(values), noise)
    n, places = len(values), [0, len(values)]
    for start in range(0, max(1, n - _WINDOW // 2), _WINDOW // 2):
        for place in series.proposals(start, min(n, start + _WINDOW)):
            _add(places, place)
    series.prune(places)
    for start, stop in list(pairwise(places)):  # A small step shows only between long levels.
        for place in series.proposals(start, stop):
            _add(places, place)
    series.prune(places)
    for at in range(1, len(places) - 1):
        places[at] = series.best(max(places[at - 1], places[at] - _REACH), min(places[at + 1], places[at] + _REACH))
    series.prune(places)
    return [series.cut(*three) for three in zip(places, places[1:], places[2:], strict=False)]


def _add(places: list[int], place: int) -> None:
    if not any(near in places for near in range(place - _SHORTEST + 1, place + _SHORTEST)):
        insort(places, place)


class _Series:
    def __init__(self, values: Sequence[float], noise: float) -> None:
        self._origin, self._noise = values[0], max(noise, 1e-12)  # Above the rounding error of the sums.
        self._alpha = ALPHA if len(values) <= _WINDOW else _LONG_ALPHA
        centred = [value - self._origin for value in values]
        self._sums = [0.0, *accumulate(centred)]
        self._squares = [0.0, *accumulate(value * value for value in centred)]

    def best(self, start: int, stop: int) -> int:
        """The cut that leaves the least squared error."""
        sums, n = self._sums, stop - start
        first, mean = sums[start], (sums[stop] - sums[start]) / n
        gains = [
            (sums[start + left] - first - left * mean) ** 2 / (left * (n - left))
            for left in range(_SHORTEST, n - _SHORTEST + 1)
        ]
        return start + _SHORTEST + gains.index(max(gains))

    def proposals(self, start: int, stop: int) -> list[int]:
        found, waiting, whole = [], [(start, stop)], (start, stop)
        while waiting:
            start, stop = waiting.pop()
            if stop - start >= 2 * _SHORTEST:
                place = self.best(start, stop)
                _, shift = self._shift(start, place, stop)
                # The first cut is always tried: either edge of a bump is weak until the other is cut too.
                if (start, stop) == whole or abs(shift.mean) >= _PROPOSE_FROM * shift.error:
                    found.append(place)
                    waiting += [(start, place), (place, stop)]
        return found

    def prune(self, places: list[int]) -> None:
        """Drop the weakest cut and test its neighbours again, until all hold."""
        p_values = [self.cut(*three).p_value for three in zip(places, places[1:], places[2:], strict=False)]
        while p_values and (weakest := max(p_values)) > self._alpha:
            at = p_values.index(weakest)
            del p_values[at], places[at + 1]
            for near in range(max(0, at - 1), min(len(p_values), at + 1)):
                p_values[near] = self.cut(*places[near : near + 3]).p_value

    def cut(self, start: int, place: int, stop: int) -> Cut:
        before, shift = self._shift(max(start, place - _REACH), place, min(stop, place + _REACH))
        return Cut(place, before, shift, 2 * shift.p_value() * (stop - start - 2 * _SHORTEST + 1))

    def _shift(self, start: int, place: int, stop: int) -> tuple[float, Estimate]:
        left, right = place - start, stop - place
        before = (self._sums[place] - self._sums[start]) / left
        after = (self._sums[stop] - self._sums[place]) / right
        squares = self._squares[stop] - self._squares[start] - left * before * before - right * after * after
        df = left + right - 2
        variance = max(squares / df, self._noise) * (1 / left + 1 / right)
        return self._origin + before, Estimate(after - before, variance, df)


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
