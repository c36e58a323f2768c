"""Steps and creep in the chains of ratios, and how they take the place of what absolute values show."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import copysign, exp, log1p
from typing import Final, NamedTuple

import numpy as np

from regress.judge.history.chain import LEANING, Chain, Hop, Segment
from regress.judge.history.series import Timeline
from regress.judge.row_settings import RowSettings
from regress.judge.verdict import worsening
from regress.model.context import Origin
from regress.model.trends import CommitLog, Move, MovePart, Status
from regress.stats.estimates import Estimate, SequentialEstimate, combine
from regress.stats.scale import LOG

#: The chance that a flat chain shows a step, and again that it shows creep.
_ALPHA: Final = 0.005
#: The newest commit alone is one place, not many. A slowdown there shows as unconfirmed at this p-value.
_FRESH: Final = 0.0005
#: Stretches whose scores differ by less than this fit about as well: the 95% bound for the place of a change point.
_AS_LIKELY: Final = 7.35
#: A slowdown has recovered once no more than this share of it is left.
_LEFT_OVER: Final = 0.25
#: Noise may misplace a step in absolute values by this many of them.
_LEEWAY: Final = 3


class _Change(NamedTuple):
    segment: Segment
    first: int  #: The node before it.
    last: int
    shift: Estimate
    p_value: float  #: Corrected for the places where it could have been.


def with_chains(
    timeline: Timeline,
    chains: Sequence[Chain],
    found: tuple[Sequence[Move], Sequence[Move]],
    ended: Collection[int],
    log: CommitLog,
    since: int,
) -> tuple[list[Move], list[Move]]:
    """The steps and the creep after the job at `since`. `found` has those that absolute values show."""
    chain_of = {place: index for index, chain in enumerate(chains) for place in chain.series}
    absolute: dict[int | None, tuple[list[Move], list[Move]]] = {}
    for kind, moves in enumerate(found):
        for move in moves:
            absolute.setdefault(chain_of.get(move.parts[0].series), ([], []))[kind].append(move)
    steps, creep = absolute.get(None, ([], []))
    for index, chain in enumerate(chains):
        own = [
            [_move(timeline, chain, change, log, all(place in ended for place in chain.series)) for change in changes]
            for changes in _changes(timeline, chain, since)
        ]
        others = [_unexplained(timeline, chain, moves, [*own[0], *own[1]]) for moves in absolute.get(index, ([], []))]
        undone = _undone([*own[0], *own[1], *others[0]])
        for result, mine, theirs in zip((steps, creep), own, others, strict=True):
            result += [replace(move, status="recovered") if id(move) in undone else move for move in mine] + theirs
    return steps, creep


def _changes(timeline: Timeline, chain: Chain, since: int) -> tuple[list[_Change], list[_Change]]:
    limits = timeline.series[chain.links[-1].series].limits
    hops = [hop for segment in chain.segments for hop in segment.hops]
    places, newest = len(hops), max(hops, key=lambda hop: hop.link.job, default=None)
    steps: list[_Change] = []
    creep: list[_Change] = []
    for segment in chain.segments:
        start = sum(node.job is None or node.job <= since for node in segment.nodes) - 1 if since else 0
        sudden = list(_steps(segment, max(0, start), limits, places, newest))
        sudden = _apart_from_creep(segment, sudden, limits.log_threshold, places, max(0, start))
        steps += sudden
        creep += _Creep(segment, {step.first for step in sudden}, limits.log_threshold, places).within(max(0, start))
    return steps, creep


def _apart_from_creep(
    segment: Segment, steps: list[_Change], threshold: float, places: int, start: int
) -> list[_Change]:
    """Without the steps below the threshold that are only the clearest commits of a slope. The rest would go unseen."""
    small = [step for step in steps if abs(step.shift.mean) < threshold]
    large = {step.first for step in steps} - {step.first for step in small}
    absorbed: set[int] = set()
    for slope in _Creep(segment, large, threshold, places).within(start) if small else ():
        inside = [s for s in small if slope.first <= s.first < slope.last and s.shift.mean * slope.shift.mean > 0]
        rest = abs(slope.shift.mean) - max((abs(step.shift.mean) for step in inside), default=0.0)
        if rest > max(threshold, slope.shift.margin(_ALPHA / places)):
            absorbed.update(step.first for step in inside)
    return [step for step in steps if step.first not in absorbed]


def _steps(segment: Segment, start: int, limits: RowSettings, places: int, newest: Hop | None) -> Iterator[_Change]:
    """A step of just the threshold reads smaller every other time, so it is enough that its interval reaches that."""
    threshold = limits.log_threshold
    for first, hop in enumerate(segment.hops[start:], start):
        shift = SequentialEstimate(*hop.shift)
        size = abs(shift.mean)
        if size < threshold / 2 or size + shift.margin() < threshold:
            continue
        p_value = 2 * shift.p_value()
        is_fresh = hop is newest and worsening(shift.mean, limits) > threshold and p_value <= _FRESH
        if p_value * places <= _ALPHA or is_fresh:
            yield _Change(segment, first, first + 1, shift, min(1.0, p_value * places))


class _Creep:
    """Scans for the stretches of commits whose sum, without the steps, stands out most from its error."""

    def __init__(self, segment: Segment, steps: Collection[int], threshold: float, places: int) -> None:
        self._segment, self._steps, self._threshold = segment, steps, threshold
        self._tests = 2 * places  # Stretches overlap, so they count as far fewer tests than there are.
        _, _, *columns = zip(*segment.nodes, strict=True)
        level, self._along, self._spine, self._off, self._errors = map(np.array, columns)
        jumps = [hop.shift.mean if place in steps else 0.0 for place, hop in enumerate(segment.hops)]
        self._level = level - np.cumsum([0.0, *jumps])
        weights = np.array([0.0 if at in steps else 1 / hop.shift.variance for at, hop in enumerate(segment.hops)])
        self._weights = np.cumsum([0.0, *weights])
        self._weighted = np.cumsum([0.0, *(weights * np.diff(self._level))])

    def within(self, start: int, stop: int | None = None) -> list[_Change]:
        """Between those two nodes."""
        stop = len(self._level) - 1 if stop is None else stop
        if stop - start < 2 or np.ptp(self._level[start : stop + 1]) <= self._threshold:
            return []
        first, last = self._clearest(start, stop)
        shift = self._estimate(first, last)
        p_value = 2 * shift.p_value() * self._tests
        if abs(shift.mean) <= self._threshold or p_value > _ALPHA:
            return []
        first, last = self._widened(start, first, last, stop)
        found = _Change(self._segment, first, last, self._estimate(first, last), p_value)
        return [*self.within(start, first), found, *self.within(last, stop)]

    def _clearest(self, start: int, stop: int) -> tuple[int, int]:
        """Lengths are tried in strides of a fifth, and then each end of the best stretch is moved by itself."""
        lengths = np.unique(np.geomspace(2, stop - start, 40).round().astype(int))
        firsts = np.concatenate([np.arange(start, stop - length + 1) for length in lengths])
        first, last = self._best(firsts, firsts + np.repeat(lengths, stop - start - lengths + 1))
        first, last = self._best(np.arange(start, last - 1), np.full(last - 1 - start, last))
        return self._best(np.full(stop - first - 1, first), np.arange(first + 2, stop + 1))

    def _widened(self, start: int, first: int, last: int, stop: int) -> tuple[int, int]:
        """The clearest stretch leaves out the commits at its ends that read low by chance. This takes them back."""
        firsts, lasts = np.arange(start, first + 1), np.arange(last, stop + 1)
        ends = [first, last]
        for score in (self._scores, self._slope_scores):
            left, right = score(firsts, np.full_like(firsts, last)), score(np.full_like(lasts, first), lasts)
            least = right[0] - _AS_LIKELY
            ends += [*firsts[left >= least], *lasts[right >= least]]
        return int(min(ends)), int(max(ends))

    def _slope_scores(self, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        """How well one slope fits each stretch. A noisy link blurs a sum, but is no sign that the slope has ended."""
        weights = self._weights[lasts] - self._weights[firsts]
        scores: np.ndarray = (self._weighted[lasts] - self._weighted[firsts]) ** 2 / np.maximum(weights, 1.0)
        return scores

    def _best(self, firsts: np.ndarray, lasts: np.ndarray) -> tuple[int, int]:
        best = np.argmax(self._scores(firsts, lasts))
        return int(firsts[best]), int(lasts[best])

    def _scores(self, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        """The square of each stretch's sum over its variance, or zero if the sum is below the threshold."""
        size = abs(self._level[lasts] - self._level[firsts])
        by_spine = abs(self._spine[lasts] - self._spine[firsts]) + self._off[firsts] + self._off[lasts]
        chance = np.minimum(self._along[lasts] - self._along[firsts], by_spine)
        leaning = LEANING * (self._errors[lasts] - self._errors[firsts])
        return np.where(size > self._threshold, size**2 / (chance + leaning**2), 0.0)

    def _estimate(self, first: int, last: int) -> Estimate:
        whole = self._segment.between(first, last)
        steps = [self._segment.hops[place].shift for place in self._steps if first <= place < last]
        return SequentialEstimate(*combine(float(self._level[last] - self._level[first]), whole, *steps))


def _move(timeline: Timeline, chain: Chain, change: _Change, log: CommitLog, ended: bool) -> Move:
    segment, first, last, shift, p_value = change
    old, new, link = segment.nodes[first], segment.nodes[last], segment.hops[last - 1].link
    assert new.job is not None  # Only a segment's first node can lack one.
    after_job = link.job if link.head == new.commit else new.job
    before_job = max(0, (segment.nodes[1].job or 0) - 1) if old.job is None else old.job
    series, (size, interval) = timeline.series[link.series], LOG.change(0.0, shift)
    if interval and last > first + 1:
        further = shift.mean + copysign(segment.shortfall(first, last, shift.mean), shift.mean)
        ends = (*interval, *(LOG.change(0.0, shift._replace(mean=further))[1] or ()))
        interval = min(ends), max(ends)
    after = link.value if link.head == new.commit else link.value / exp(link.shift.mean)
    before = after / exp(shift.mean)
    status: Status = "unconfirmed" if p_value > _ALPHA else "ended" if ended else "standing"
    depths = [log.depths.get(node.commit) for node in (old, new)]
    return Move(
        key=series.key,
        job_key=series.job_key,
        unit=series.newest.unit,
        better=series.limits.better,
        gated=series.limits.gated,
        parts=(MovePart(link.series, series.environment, (before_job, after_job), before, after, size),),
        start=Origin(old.commit) if old.job is None else timeline.jobs[old.job].origin,
        end=timeline.jobs[after_job].origin,
        span=(timeline.commit_of[before_job], timeline.commit_of[after_job]),
        commits=None if depths[0] is None or depths[1] is None else max(0, depths[1] - depths[0]),
        before=before,
        after=after,
        change=size,
        interval=interval,
        p_value=p_value,
        worse=series.is_worse(size),
        status="accepted" if _is_accepted(chain, change) else status,
    )


def _is_accepted(chain: Chain, change: _Change) -> bool:
    """Whether one accepted run spans the change. A scheduled run accepts what earlier commits brought."""
    places = {node.commit: place for place, node in enumerate(change.segment.nodes)}
    spans = ((places.get(link.base, 0), places.get(link.head, -1)) for link in chain.links if link.accepted)
    return any(base <= change.first and change.last <= head for base, head in spans)


def _size(move: Move) -> float:
    return log1p(max(move.change or 0.0, -0.999))


def _unexplained(timeline: Timeline, chain: Chain, absolute: Sequence[Move], own: Sequence[Move]) -> list[Move]:
    """The moves of absolute values that are not the chain's own again. Those that it contradicts are `cleared`."""
    kept = []
    for move in absolute:
        size, (start, stop) = _size(move), _reach(timeline, move)
        near = (_size(each) for each in own if each.span[1] > start and each.span[0] < stop)
        explained = sum(each for each in near if each * size > 0) / size if size else 0.0
        shift = _in_lockstep(timeline, chain, move.span) if size else None
        if explained >= 0.5:
            continue
        if shift and shift.mean / size + shift.margin() / abs(size) < 0.5:  # That rules out half of it.
            kept += [replace(move, status="cleared")] if move.status != "unconfirmed" else []
        elif not (shift and explained):  # Otherwise the chain has the same change, and its size is the better one.
            kept.append(move)
    return kept


def _reach(timeline: Timeline, move: Move) -> tuple[int, int]:
    """The places of the commits between which a move of absolute values may really lie."""
    jobs = timeline.series[move.parts[0].series].jobs
    first, last = bisect_left(jobs, move.parts[0].jobs[0]), bisect_left(jobs, move.parts[0].jobs[1])
    start, stop = jobs[max(0, first - _LEEWAY)], jobs[min(len(jobs) - 1, last + _LEEWAY)]
    return timeline.commit_of[start], timeline.commit_of[stop]


def _in_lockstep(timeline: Timeline, chain: Chain, span: tuple[int, int]) -> Estimate | None:
    """What the commits of `span` brought, if links join its ends."""
    for segment in chain.segments if span[0] < span[1] else ():
        places = [
            timeline.commit_of[segment.nodes[1].job or 0] - 1 if node.job is None else timeline.commit_of[node.job]
            for node in segment.nodes
        ]
        first, last = bisect_right(places, span[0]) - 1, bisect_left(places, span[1])
        if first >= 0 and last < len(places):
            return segment.between(first, last)
    return None


def _undone(moves: Sequence[Move]) -> set[int]:
    """The ids of the slowdowns that later gains made up for. A gain goes first to a slowdown of its own size."""
    left: list[tuple[Move, float]] = []
    for move in sorted((move for move in moves if move.status != "cleared"), key=lambda move: move.span[1]):
        gain = abs(_size(move))
        if move.worse:
            left.append((move, gain))
        elif move.worse is not None:
            order = sorted(range(len(left)), key=lambda at: (abs(left[at][1] - gain) > _LEFT_OVER * gain, -at))
            for at in order:
                slowdown, owed = left[at]
                left[at], gain = (slowdown, max(0.0, owed - gain)), max(0.0, gain - owed)
    return {id(move) for move, owed in left if move.status != "accepted" and owed <= _LEFT_OVER * abs(_size(move))}
