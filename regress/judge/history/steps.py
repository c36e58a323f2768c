"""Steps and creep in one series of values. The baseline, the comment, `history` and the dashboard all use these."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import log1p, sqrt
from typing import Final, NamedTuple

from regress.stats.changepoints import ALPHA, cuts, despiked, is_slope
from regress.stats.edges import Edge, Places, edges, stairs
from regress.stats.estimates import Estimate, mean_of, median
from regress.stats.scale import Scale, scale_for

#: Two values on each side of a step.
SHORTEST_SERIES: Final = 4
#: Each end of a creep is measured on at most this many values.
_END: Final = 10


class Step(NamedTuple):
    places: Places
    before: float
    after: float
    change: float | None  #: after / before - 1; None from zero.
    interval: tuple[float, float] | None  #: 95%.
    p_value: float  #: Corrected for the places where a step could have fallen.

    @property
    def place(self) -> int:
        """Of the first value of the new level, most likely."""
        return self.places.likeliest


class Creep(NamedTuple):
    change: float  #: From start to end, without the steps.
    interval: tuple[float, float]
    p_value: float


def find_steps(values: Sequence[float], threshold: float, noise: float = 0.0) -> list[Step]:
    """Lasting, sudden changes beyond `threshold`. `noise` is a relative variance that each value is known to have."""
    if len(values) < SHORTEST_SERIES or max(values) <= min(values) * (1 + threshold):
        return []
    scale = scale_for(values)
    series = scale.all(values)
    return [_step(edge, scale) for edge in _sudden(series, threshold, noise)]


def find_creep(values: Sequence[float], threshold: float, noise: float = 0.0, since: int = 0) -> Creep | None:
    """A change beyond `threshold` from the value at `since` to the last that the steps do not account for."""
    if len(values) < SHORTEST_SERIES or min(values) <= 0 or max(values) <= min(values) * (1 + threshold):
        return None
    scale = scale_for(values)
    series = scale.all(values)
    steps = _sudden(series, threshold, noise)
    rest = _without(series, steps)
    slide = _slide(list(rest.values()), noise, sum(place < since for place in rest))
    total = slide._replace(
        variance=slide.variance + sum(each.shift.variance for each in steps if each.places.last > since)
    )
    if not total.df or abs(total.mean) <= log1p(threshold) or 2 * total.p_value() > ALPHA:
        return None
    change, interval = scale.change(series[0], total)
    return Creep(change, interval, 2 * total.p_value()) if change and interval else None


def _step(edge: Edge, scale: Scale) -> Step:
    before, after = scale.back(edge.before), scale.back(edge.before + edge.shift.mean)
    return Step(edge.places, before, after, *scale.change(edge.before, edge.shift), edge.p_value)


def _sudden(series: Sequence[float], threshold: float, noise: float) -> list[Edge]:
    """The changes that are large enough, and are not merely the middle of a slope."""
    least = log1p(threshold)
    large = [cut for cut in cuts(series, noise) if abs(cut.shift.mean) > least]
    if not large:
        return []
    clean, bounds = despiked(series), [0, *(cut.place for cut in large), len(series)]
    sudden = {
        cut.place: cut
        for start, cut, stop in zip(bounds, large, bounds[2:], strict=False)
        if not is_slope(clean, start, cut, stop, least)
    }
    for flight in stairs(series, list(sudden.values()), noise, least):
        within = [sudden.pop(place) for place in range(flight[0], flight[-1] + 1) if place in sudden]
        sudden |= {place: within[0]._replace(place=place) for place in flight if within}
    found = edges(series, [sudden[place] for place in sorted(sudden)], noise, least)
    # One value at either end of the series is no level.
    return [
        edge
        for edge in found
        if edge.places.last > 1 and edge.places.first < len(series) - 1 and abs(edge.shift.mean) > least
    ]


def _without(series: Sequence[float], steps: Sequence[Edge]) -> dict[int, float]:
    """The values by place, had the steps not happened. Those within a step's range belong to neither level."""
    rest: dict[int, float] = {}
    start, offset = 0, 0.0
    for step in steps:
        rest |= {place: series[place] - offset for place in range(start, step.places.first)}
        start, offset = step.places.last, offset + step.shift.mean
    return rest | {place: series[place] - offset for place in range(start, len(series))}


def _slide(level: Sequence[float], noise: float, since: int) -> Estimate:
    """How far one level moved from `since` to its end, with the noise that its neighbouring values show."""
    if len(level) < SHORTEST_SERIES or len(level) - since < 2:
        return Estimate(0.0, 0.0, 0)
    moves = [after - before for before, after in pairwise(level)]
    bends = [after - before for before, after in pairwise(moves)]
    clean = despiked(level)
    for end, next_to, beyond in ((0, 1, 2), (-1, -2, -3)):  # An end may go on with the trend before it.
        clean[end] = median((level[end], clean[end], 2 * clean[next_to] - clean[beyond]))
    # A stair inflates the bends and the end of a slope the moves, so the smaller is nearer to the noise.
    seen = min(mean_of(moves).variance * len(moves) / 2, sum(bend * bend for bend in bends) / len(bends) / 6)
    variance, clean = max(noise, seen), clean[since:]
    # As few values at each end as the noise allows: more would reach into the slope itself.
    width = max(1, min(_END, len(clean) // 4, round(sqrt(variance) / 0.003)))
    # Neighbouring differences overlap, which leaves two thirds of their degrees of freedom.
    return Estimate((sum(clean[-width:]) - sum(clean[:width])) / width, 2 * variance / width, len(bends) * 2 / 3)
