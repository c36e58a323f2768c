"""How regress's values are set beside those of a suite's own harness."""

from __future__ import annotations

from collections.abc import Callable, Mapping

TOLERANCE = 0.15

#: A shared machine runs at half its speed for seconds at a time, so no single run of a whole suite is quiet.
RUNS = 3

#: By case. None stands for one that was listed and not measured.
Values = dict[str, float | None]


def quietest(*tools: Callable[[], Mapping[str, float | None]]) -> list[Values]:
    """The tools run in turn, and each keeps its least value for every case."""
    least: list[Values] = [{} for _ in tools]
    for _ in range(RUNS):
        for kept, tool in zip(least, tools, strict=True):
            for case, value in tool().items():
                kept[case] = min((each for each in (value, kept.get(case)) if each is not None), default=None)
    return least
