"""How regress's values are set beside those of a suite's own harness."""

from __future__ import annotations

import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

TOLERANCE = 0.15

#: A shared machine runs at half its speed for seconds at a time. So the tools take turns on a few cases, until each has
#: come within `STEADY` of its own least value twice. Whether the two tools agree plays no part in when they stop.
BATCH = 6
STEADY = 0.05
MOST_TURNS = 6

#: By case. None stands for one that was listed and not measured.
Values = dict[str, float | None]
Tool = Callable[[Sequence[str]], Mapping[str, float | None]]


def sample(cases: Collection[str], size: int, among: str = "") -> list[str]:
    eligible = sorted(case for case in cases if re.search(among, case))
    return sorted(random.Random(0).sample(eligible, min(size, len(eligible))))


def quietest(cases: Sequence[str], *tools: Tool) -> list[Values]:
    """Each tool's least value for every case."""
    seen = [defaultdict[str, list[float]](list) for _ in tools]
    for turn in range(MOST_TURNS):
        due = [case for case in cases if turn < 2 or not all(_is_steady(each[case]) for each in seen)]
        for batch in (due[start : start + BATCH] for start in range(0, len(due), BATCH)):
            for values, tool in list(zip(seen, tools, strict=True))[:: -1 if turn % 2 else 1]:
                for case, value in tool(batch).items():
                    values[case] += [] if value is None else [value]
    return [{case: min(values[case], default=None) for case in cases} for values in seen]


def count_close(theirs: Mapping[str, float | None], ours: Mapping[str, float | None]) -> str:
    """Of the cases that the harness measured. Each miss is also printed, to standard error."""
    measured = {case: value for case, value in theirs.items() if value is not None}
    close = {c for c, value in measured.items() if (own := ours.get(c)) is not None and _is_close(own, value)}
    for case in sorted(measured.keys() - close):
        print(f"Not within {TOLERANCE:.0%}: {case}: {ours.get(case)} against {measured[case]}", file=sys.stderr)
    return f"{len(close)} of {len(measured)}" if measured else "not measured"


def _is_close(own: float, theirs: float) -> bool:
    return abs(own - theirs) <= TOLERANCE * abs(theirs)


def _is_steady(values: Sequence[float]) -> bool:
    """A tool that gave no value in two turns will give none."""
    least = sorted(values)[:2]
    return not least or (len(least) == 2 and least[1] - least[0] <= STEADY * abs(least[0]))
