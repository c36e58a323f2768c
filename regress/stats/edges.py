"""Says where exactly a level changed, and by how much, once `changepoints` has shown that it did.

Cuts are found on values without their spikes, and taking a spike out can move an edge. So the place is read from the
values as they were measured. Where several places fit about as well, the answer is their range.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import log1p, sqrt
from statistics import fmean
from typing import Final, NamedTuple

from regress.stats.changepoints import Cut, despiked, deviation
from regress.stats.estimates import Estimate, median

#: The noise and the place of an edge are read from this many values on each side.
_NEAR: Final = 30
#: A level is measured on the most of these many values that still agree with those nearest to the edge.
_WIDTHS: Final = (3, 6, 12, 24, 60)
#: In deviations. A value this far from a level is an outlier.
_OUTLIER: Final = 6.0
#: A place is ruled out if its log likelihood is this far below the best one's: it is 20 times less likely.
_RULED_OUT: Final = 3.0
#: A stair's jump is at least this many deviations, which is over three of a difference between two values.
_JUMP: Final = 4.5
#: Levels of up to this many values are too short for the t-test of a cut.
_TREAD: Final = 4


class Places(NamedTuple):
    """Where the first value of a new level may be."""

    first: int
    likeliest: int
    last: int


class Edge(NamedTuple):
    places: Places
    before: float
    shift: Estimate
    p_value: float


def stairs(values: Sequence[float], found: Sequence[Cut], noise: float, least: float) -> Iterator[list[int]]:
    """The places of each flight of jumps in one direction that one of the cuts stands for."""
    clean, taken = despiked(values), set[int]()
    for cut in found:
        sign = 1 if cut.shift.mean > 0 else -1
        bar = max(least, _JUMP * _deviation_near(values, cut.place, noise))
        flights: list[list[int]] = [[]]
        for place in range(1, len(values)):
            # The way to a spike, or back from one, is no jump.
            moves = [sign * (each[place] - each[place - 1]) for each in (values, clean)]
            if moves[0] < -bar or (flights[-1] and place - flights[-1][-1] > _TREAD):
                flights.append([])
            if min(moves) > bar:
                flights[-1].append(place)
        for flight in filter(None, flights):
            # One value between two jumps may be an outlier beside a single step.
            if flight[-1] - flight[0] > 1 and flight[0] <= cut.place <= flight[-1] and taken.isdisjoint(flight):
                taken.update(flight)
                yield flight


def edges(values: Sequence[float], found: Sequence[Cut], noise: float, least: float) -> list[Edge]:
    """`noise` is a variance that each value is known to have, and `least` the smallest shift that matters."""
    located: list[Places] = []
    sigmas = [_deviation_near(values, cut.place, noise) for cut in found]
    for cut, sigma, stop in zip(found, sigmas, [*(cut.place for cut in found[1:]), len(values)], strict=False):
        start = located[-1].last if located else 0
        before, after = map(median, _sides(values, start, cut.place, cut.place, stop, sigma))
        span = max(start, cut.place - _NEAR), min(stop, cut.place + _NEAR)
        located.append(locate(values, span, before, after, max(sigma, least / 8)))
    result = []
    for index, (cut, sigma, places) in enumerate(zip(found, sigmas, located, strict=True)):
        start = located[index - 1].last if index else 0
        stop = located[index + 1].first if index + 1 < len(located) else len(values)
        old, new = _sides(values, start, places.first, places.last, stop, sigma)
        result.append(Edge(places, *_shift(old, new, sigma, min(len(values), 2 * _NEAR)), cut.p_value))
    return result


def locate(values: Sequence[float], span: tuple[int, int], before: float, after: float, sigma: float) -> Places:
    """Where within `span` the level goes from `before` to `after`. Each keeps at least one value."""
    start, stop = span
    sigma = max(sigma, abs(after - before) / 100, 1e-12)
    gains = {
        at: _gain((values[at] - before) / sigma, (values[at] - after) / sigma) for at in range(start + 1, stop - 1)
    }
    costs = dict(enumerate(accumulate(gains.values(), initial=0.0), start + 1))
    bar = min(costs.values()) + _RULED_OUT
    fitting = [place for place, cost in costs.items() if cost <= bar]
    first, last = fitting[0], fitting[-1]
    # An outlier seldom lands just on the old level. Such a value is the old code, as after a revert.
    for at in range(first, last):
        if gains[at] < -_RULED_OUT and abs(values[at] - after) > _OUTLIER * sigma:
            first = at + 1
    return Places(first, min(range(last, first - 1, -1), key=costs.__getitem__), last)


def _gain(from_old: float, from_new: float) -> float:
    """How much better a value fits the new level than the old, given its distances in deviations.

    This is the log likelihood ratio under Student's t with four degrees of freedom, since real noise has long tails.
    A value that is far from both levels says nothing.
    """
    if min(abs(from_old), abs(from_new)) > _OUTLIER:
        return 0.0
    return 2.5 * (log1p(from_old**2 / 4) - log1p(from_new**2 / 4))


def _deviation_near(values: Sequence[float], place: int, noise: float) -> float:
    return max(sqrt(noise), deviation(values[max(0, place - _NEAR) : place + _NEAR]))


def _sides(
    values: Sequence[float], start: int, first: int, last: int, stop: int, sigma: float
) -> tuple[list[float], list[float]]:
    """The values of the level that ends before `first`, and of the one that begins at `last`."""
    return _level(values[min(start, first - 1) : first][::-1], sigma), _level(values[last:stop], sigma)


def _level(outward: Sequence[float], sigma: float) -> list[float]:
    """The first of these values, as far as they neither slope nor wander, with outliers pulled in."""
    low, high, level = float("-inf"), float("inf"), outward
    for width in _WIDTHS:
        centre = median(outward[:width])
        if not low <= centre <= high:
            break
        room = 4 * sigma / sqrt(width)  # Three standard errors of a median.
        low, high, level = max(low, centre - room), min(high, centre + room), outward[:width]
    centre = median(level)
    return [min(max(value, centre - 3 * sigma), centre + 3 * sigma) for value in level]


def _shift(old: Sequence[float], new: Sequence[float], sigma: float, seen: int) -> tuple[float, Estimate]:
    """`sigma` comes from the median of `seen` values' differences, which is worth about a third as many."""
    before, after = fmean(old), fmean(new)
    squares = sum((value - before) ** 2 for value in old) + sum((value - after) ** 2 for value in new)
    df = len(old) + len(new) - 2
    variance = max(squares / max(df, 1), sigma**2) * (1 / len(old) + 1 / len(new))
    return before, Estimate(after - before, variance, max(df, seen / 3))
