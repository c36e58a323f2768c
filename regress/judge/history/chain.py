"""A row's history from its lockstep ratios, which hold nothing of a runner's speed or processor model.

Each ratio links two commits. Along single links, a commit's level is their running sum, and their variances add up.
A scheduled run links commits that others join already. Least squares then weighs the ways against each other, so the
one long link corrects the error that the many short ones have gathered.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import accumulate, pairwise
from math import sqrt
from typing import Final, NamedTuple

import numpy as np

from regress.judge.history.series import Series, Timeline
from regress.model.key import Patterns
from regress.model.run import Ratio
from regress.stats.estimates import Estimate, median

#: Head may read slow or fast in every link alike, by up to about this share of the link's error. That is nothing in
#: one link, but it adds up in full, where chance adds up in squares.
LEANING: Final = 0.15
#: Trials stop early when they read small, and go on when they read large, so a small change reads smaller than it is.
#: One such decision costs at most this share of the error, which is the peak of the normal density.
SHRINKAGE: Final = 0.4
#: No link counts as known better than to 0.01%, so that weights stay finite.
_LEAST_VARIANCE: Final = 1e-8
#: The other links of a chain add at most this many degrees of freedom to one link's own.
_BORROWED_DF: Final = 20
#: The scatter between links is estimated from at least this many.
_ENOUGH_LINKS: Final = 10


class Link(NamedTuple):
    base: str
    head: str
    job: int
    series: int  #: The place of the series that the job belongs to.
    shift: Estimate
    value: float  #: Head's, on that job's machine.
    accepted: bool


class Node(NamedTuple):
    """A commit of a chain. The differences between two nodes of one segment tell how they compare."""

    commit: str
    job: int | None  #: The commit's first job. None for a base that has no job of its own.
    level: float  #: A logarithm.
    along: float  #: The running sum of the variances between neighbours.
    spine: float  #: The same along the most certain way through the whole segment, up to where this node joins it.
    off: float  #: The variance from there to this node.
    errors: float  #: The running sum of the links' errors, weighed as `level` is.


class Hop(NamedTuple):
    """From one node to the next."""

    shift: Estimate
    link: Link  #: One that ends at the later node, or else one that starts there.


@dataclass(frozen=True, slots=True)
class Segment:
    """Commits that links join, oldest first. A job without lockstep ends a segment, unless a link spans it."""

    nodes: Sequence[Node]
    hops: Sequence[Hop]
    df: float

    def between(self, first: int, last: int) -> Estimate:
        """The change from one node to a later one. The dashboard's `chain.js` does the same sum."""
        if last == first + 1:
            return self.hops[first].shift
        old, new = self.nodes[first], self.nodes[last]
        chance = min(new.along - old.along, abs(new.spine - old.spine) + old.off + new.off)
        return Estimate(new.level - old.level, chance + (LEANING * (new.errors - old.errors)) ** 2, self.df)

    def shortfall(self, first: int, last: int, shift: float) -> float:
        """How much further from zero a sum of links may lie. A flat stretch has nothing to fall short of."""
        return min(SHRINKAGE * abs(self.nodes[last].errors - self.nodes[first].errors), abs(shift) / 2)


@dataclass(frozen=True, slots=True)
class Chain:
    """One row of one job key, on all processor models."""

    series: Sequence[int]  #: Places among the timeline's series.
    links: Sequence[Link]
    segments: Sequence[Segment]


def chains_of(timeline: Timeline) -> list[Chain]:
    groups: dict[Hashable, list[int]] = {}
    for place, series in enumerate(timeline.series):
        groups.setdefault(_identity(series), []).append(place)
    accepted = [Patterns(job.accepted) for job in timeline.jobs]
    chains = []
    for places in groups.values():
        if links := _links(timeline, places, accepted):
            jobs = sorted(job for place in places for job in timeline.series[place].jobs)
            first_jobs: dict[str, int] = {}
            for job in jobs:
                first_jobs.setdefault(timeline.jobs[job].origin.commit or "", job)
            chains.append(Chain(places, links, _segments(links, first_jobs)))
    return chains


def _identity(series: Series) -> Hashable:
    """Another GPU or architecture runs other code, so a change on one says nothing of the other."""
    row, hardware = series.newest, series.environment.hardware
    work = row.unit, row.workload.version, row.workload.digest
    return series.key, series.job_key, work, hardware.get("gpu"), hardware.get("arch")


def _links(timeline: Timeline, places: Sequence[int], accepted: Sequence[Patterns]) -> list[Link]:
    """Oldest first. Five trials can agree by luck, so no link counts as less noisy than is usual in its chain."""
    found = sorted((job, place, ratio) for place in places for job, ratio in timeline.series[place].ratios)
    if not found:
        return []
    series, ratios = timeline.series[places[0]], [ratio for _, _, ratio in found]
    usual = median([ratio.error**2 * ratio.n for ratio in ratios])
    unseen, total_df = _unseen_variance(ratios, series.limits.log_threshold), sum(ratio.n - 1 for ratio in ratios)
    links = []
    for job, place, ratio in found:
        variance = max(ratio.error**2, usual / ratio.n, _LEAST_VARIANCE) + unseen
        shift = Estimate(ratio.log_ratio, variance, min(total_df, ratio.n - 1 + _BORROWED_DF))
        head = timeline.jobs[job].origin.commit
        if head and head != ratio.base:
            links.append(Link(ratio.base, head, job, place, shift, ratio.value, accepted[job].match(series.key)))
    return links


def _unseen_variance(ratios: Sequence[Ratio], threshold: float) -> float:
    """What the trials of one job cannot show, such as the luck of a build: small links that scatter far too much.

    Luck goes both ways and changes from one link to the next. Creep does neither, so it does not pass for luck.
    """
    small = [ratio for ratio in ratios if abs(ratio.log_ratio) < threshold]
    if len(small) < _ENOUGH_LINKS:
        return 0.0
    shifts = [ratio.log_ratio for ratio in small]
    turns = [abs(after - before) / sqrt(2) for before, after in pairwise(shifts)]
    sides = ([abs(shift) for shift in shifts if shift * sign > 0] or [0.0] for sign in (1, -1))
    seen = (1.4826 * min(map(median, (turns, *sides)))) ** 2  # The factor makes a deviation of a median distance.
    return max(0.0, seen - 2 * median([ratio.error**2 for ratio in small]))


#: For each commit, the links to each of its neighbours.
_Graph = dict[str, dict[str, list[Link]]]


def _segments(links: Sequence[Link], first_jobs: dict[str, int]) -> list[Segment]:
    graph: _Graph = {}
    for link in links:
        graph.setdefault(link.base, {}).setdefault(link.head, []).append(link)
        graph.setdefault(link.head, {}).setdefault(link.base, []).append(link)
    variances = {one: {other: _pooled(each, one).variance for other, each in graph[one].items()} for one in graph}
    segments, left = [], set(graph)
    for link in links:
        if link.head in left:
            joined = _distances(variances, [link.head]).keys()
            left -= joined
            own = [each for each in links if each.head in joined]
            segments.append(_segment(_in_order(own, first_jobs), own, graph, variances, first_jobs))
    return segments


def _in_order(links: Sequence[Link], first_jobs: dict[str, int]) -> list[str]:
    """The measured commits, after the base of the first. Nothing tells where any other base without a job belongs."""
    commits = {commit for link in links for commit in (link.base, link.head)} & first_jobs.keys()
    line = sorted(commits, key=first_jobs.__getitem__)
    starts = [link.base for link in links if link.head == line[0] and link.base not in commits]
    return [*starts[:1], *line]


def _segment(
    line: Sequence[str],
    links: Sequence[Link],
    graph: _Graph,
    variances: dict[str, dict[str, float]],
    first_jobs: dict[str, int],
) -> Segment:
    levels, df = _least_squares(links, line[0]), sum(link.shift.df for link in links)
    df = min(df, max(link.shift.df for link in links) * sqrt(len(links)))
    hops = []
    for old, new in pairwise(line):
        if direct := graph[new].get(old):
            hops.append(Hop(_pooled(direct, old), direct[0]))
        else:
            near = [link for each in graph[new].values() for link in each]
            shift = Estimate(levels[new][0] - levels[old][0], _distances(variances, [old], new)[new].variance, df)
            hops.append(Hop(shift, min(near, key=lambda link: link.head != new)))
    from_start = _distances(variances, line[:1])
    spine = [line[-1]]
    while spine[-1] != line[0]:
        spine.append(from_start[spine[-1]].previous)
    from_spine = _distances(variances, spine)
    nodes = []
    for commit, along in zip(line, accumulate((hop.shift.variance for hop in hops), initial=0.0), strict=True):
        (level, errors), way = levels[commit], from_spine[commit]
        on_spine = from_start[way.source].variance
        nodes.append(Node(commit, first_jobs.get(commit), level, along, on_spine, way.variance, errors))
    return Segment(nodes, hops, df)


def _pooled(links: Sequence[Link], base: str) -> Estimate:
    """Links between the same two commits as one, from `base` to the other."""
    weight = sum(1 / link.shift.variance for link in links)
    total = sum((1 if link.base == base else -1) * link.shift.mean / link.shift.variance for link in links)
    return Estimate(total / weight, 1 / weight, max(link.shift.df for link in links))


def _least_squares(links: Sequence[Link], start: str) -> dict[str, tuple[float, float]]:
    """For each commit, its level above `start`, and what that would be if each link were off by its own error."""
    commits = list(dict.fromkeys([start, *(commit for link in links for commit in (link.base, link.head))]))
    if [(link.base, link.head) for link in links] == list(pairwise(commits)):  # One way leaves nothing to weigh.
        levels = accumulate((link.shift.mean for link in links), initial=0.0)
        sums = accumulate((link.shift.error for link in links), initial=0.0)
        return dict(zip(commits, zip(levels, sums, strict=True), strict=True))
    from scipy.sparse import csc_matrix
    from scipy.sparse.linalg import splu

    column = {commit: place for place, commit in enumerate(commits)}
    errors = np.array([link.shift.error for link in links])
    rows = np.repeat(np.arange(len(links)), 2)
    columns = [column[commit] for link in links for commit in (link.base, link.head)]
    design = csc_matrix((np.outer(1 / errors, [-1, 1]).ravel(), (rows, columns)))[:, 1:]
    seen = np.column_stack([np.array([link.shift.mean for link in links]) / errors, np.ones(len(links))])
    solved = splu((design.T @ design).tocsc()).solve(design.T @ seen).tolist()
    return {commit: (level, sum_) for commit, (level, sum_) in zip(commits, [(0.0, 0.0), *solved], strict=True)}


class _Way(NamedTuple):
    variance: float
    source: str
    previous: str


def _distances(variances: dict[str, dict[str, float]], sources: Sequence[str], goal: str = "") -> dict[str, _Way]:
    """Dijkstra's search for the most certain ways. Least squares uses all ways at once, and is at least as certain."""
    found: dict[str, _Way] = {}
    waiting = sorted((_Way(0.0, source, source), source) for source in sources)
    while waiting and goal not in found:
        way, commit = heappop(waiting)
        if commit not in found:
            found[commit] = way
            for other, variance in variances[commit].items():
                heappush(waiting, (_Way(way.variance + variance, way.source, commit), other))
    return found
