"""The chains of lockstep ratios, in files that the page reads on demand: by chain for charts, by commit to compare."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import exp

from regress.judge.history.chain import Chain
from regress.judge.history.series import Timeline
from regress.report.dashboard.overview import Json, rounded
from regress.report.dashboard.points import COMMITS_PER_FILE, SERIES_PER_FILE
from regress.stats.estimates import SequentialEstimate


def chain_files(timeline: Timeline, chains: Sequence[Chain]) -> Iterator[Json]:
    for start in range(0, len(chains), SERIES_PER_FILE):
        yield {"lists": [_points(timeline, chain) for chain in chains[start : start + SERIES_PER_FILE]]}


def level_files(timeline: Timeline, chains: Sequence[Chain]) -> Iterator[Json]:
    """For each commit, its node in each chain. `reach` is the 95% margin of an error of 1."""
    lists: list[list[tuple[object, ...]]] = [[] for _ in range(max(timeline.commit_of) + 1 if chains else 0)]
    for place, chain in enumerate(chains):
        for number, segment in enumerate(chain.segments):
            reach = round(SequentialEstimate(0, 1, segment.df).margin(), 2)
            for _, job, *sums in segment.nodes:
                if job is not None:
                    lists[timeline.commit_of[job]].append((place, number, reach, *(float(f"{x:.7g}") for x in sums)))
    for start in range(0, len(lists), COMMITS_PER_FILE):
        yield {"lists": lists[start : start + COMMITS_PER_FILE]}


def _points(timeline: Timeline, chain: Chain) -> list[tuple[int, float | None, float, int]]:
    """Each commit's place, its level in percent of the first, that level's margin, and its segment.

    A segment starts at the level where the one before it ended.
    """
    points, offset = [], 0.0
    for number, segment in enumerate(chain.segments):
        for place, node in enumerate(segment.nodes):
            if node.job is not None:
                margin = SequentialEstimate(*segment.between(0, place)).margin()
                level = 100 * exp(min(offset + node.level, 600))
                points.append((timeline.commit_of[node.job], rounded(level), round(min(margin, 100), 4), number))
        offset += segment.nodes[-1].level
    return sorted(points)
