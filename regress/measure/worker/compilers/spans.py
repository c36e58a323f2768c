"""When compilers were at work, which tells a set-up's compiles from the rest of it."""

from __future__ import annotations

import functools
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

#: Each span has a start and an end, by `perf_counter`. They may overlap. The limit is for a case that keeps compiling.
_spans: deque[tuple[float, float]] = deque(maxlen=100_000)


def add(start: float) -> None:
    """Note a span that ends now."""
    _spans.append((start, time.perf_counter()))


def take() -> list[tuple[float, float]]:
    taken = list(_spans)
    _spans.clear()
    return taken


def follow(module: Any, names: Sequence[str]) -> None:
    """From now on, each call of these functions is a span. Those that this version lacks are passed over."""
    for name in names:
        path, _, last = name.rpartition(".")
        owner = getattr(module, path, None) if path else module
        if (function := getattr(owner, last, None)) is not None:
            setattr(owner, last, _timed(function))


def _timed(function: Any) -> Any:
    @functools.wraps(function)
    def timed(*args: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        try:
            return function(*args, **keywords)
        finally:
            add(start)

    return timed


def seconds(spans: Sequence[Sequence[float]], frozen: Sequence[Sequence[float]]) -> float:
    """The time that lies in one of `spans`, and in none of `frozen`."""
    return _covered([*spans, *frozen]) - _covered(frozen)


def _covered(spans: Sequence[Sequence[float]]) -> float:
    total, reached = 0.0, float("-inf")
    for start, end in sorted(map(tuple, spans)):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
