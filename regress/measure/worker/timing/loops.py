"""The innermost timed loops."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat

Call = Callable[[], object]
Clock = Callable[[], float]


def time_calls(run: Call, calls: int, clock: Clock, synchronize: Call) -> float:
    """Seconds for `calls` calls in a row. The loop is unrolled, so it costs less per call than `timeit`'s."""
    fours, rest = repeat(None, calls // 4), repeat(None, calls % 4)
    synchronize()
    start = clock()
    for _ in fours:
        run()
        run()
        run()
        run()
    for _ in rest:
        run()
    synchronize()
    return clock() - start


def time_each(run: Call, calls: int, clock: Clock, synchronize: Call, reset: Call) -> float:
    """Seconds for `calls` calls, each after an untimed `reset`."""
    total = 0.0
    for _ in repeat(None, calls):
        reset()
        synchronize()
        start = clock()
        run()
        synchronize()
        total += clock() - start
    return total
