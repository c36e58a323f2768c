"""Follow Python call by call and line by line: to count, and to time code that spends its time in libraries."""

from __future__ import annotations

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from ...wire import Frame, Stack
from .profiler import Profiler, Sources, hide_from_dynamo

#: A call with more lines than this is sampled anyway, so the rest need no counting.
_MOST_LINES = 100_000
_LONGEST_COUNT_S = 1.5


@contextmanager
def _trace_with(function: Callable[..., Any]) -> Iterator[None]:
    hide_from_dynamo(function)
    before = sys.gettrace()
    sys.settrace(function)
    try:
        yield
    finally:
        sys.settrace(before)


class CallCounter(Profiler):
    """Counts each function's calls, and the events that a `LineTracer` would meet."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.events = 0
        self.is_whole = True
        self._codes: dict[int, CodeType] = {}  # By address: hashing a code object is slow.
        self._calls: defaultdict[int, int] = defaultdict(int)

    @contextmanager
    def watch(self) -> Iterator[None]:
        deadline = time.perf_counter() + _LONGEST_COUNT_S
        codes, calls, known = self._codes, self._calls, self.sources.known

        def on_event(frame: FrameType, event: str, _: object) -> Any:
            if self.is_paused:
                return None
            self.events += 1
            if self.events > _MOST_LINES:
                frame.f_trace_lines = False
                if time.perf_counter() > deadline:
                    self.is_whole = False
                    sys.settrace(None)
            if event == "call" and frame.f_trace is None:  # A generator that goes on has its trace function already.
                code = codes[id(frame.f_code)] = frame.f_code
                calls[id(code)] += 1
                if code.co_filename in known and not known[code.co_filename][1]:
                    return None
            return on_event

        with _trace_with(on_event):
            yield

    def calls(self) -> Counter[Frame]:
        found: Counter[Frame] = Counter()
        for address, count in self._calls.items():
            found[self.sources.frame(self._codes[address], None)] += count
        return found


class LineTracer(Profiler):
    """Reads the clock at each of the project's lines, so a library's time goes to the very line that called it.

    It knows the files that a `CallCounter` has met. It calls no Python function, which Dynamo would see.
    """

    _last: float

    @contextmanager
    def watch(self) -> Iterator[None]:
        own = {filename for filename, (_, is_own) in self.sources.known.items() if is_own}
        self._codes: dict[int, CodeType] = {}
        self._spent: defaultdict[tuple[int, ...], float] = defaultdict(float)
        codes, spent, clock = self._codes, self._spent, self.clock
        stacks: list[tuple[int, ...]] = [()]  # Each has a code's address and a line for every frame.

        def on_event(frame: FrameType, event: str, _: object) -> Any:
            now = clock()
            if self.is_paused:
                return None
            spent[stacks[-1]] += now - self._last
            code, local = frame.f_code, on_event
            if event == "line":
                stacks[-1] = (*stacks[-2], id(code), frame.f_lineno)
            elif event == "return":
                stacks.pop()
            elif event == "call" and code.co_filename in own:
                codes[id(code)] = code
                stacks.append((*stacks[-1], id(code), frame.f_lineno))
            elif event == "call":
                local = None  # type: ignore[assignment]
            self._last = clock()
            return local

        self._last = clock()
        with _trace_with(on_event):
            yield

    def resume(self) -> None:
        self.is_paused, self._last = False, self.clock()

    def take(self) -> Iterator[tuple[Stack, float]]:
        for stack, seconds in self._spent.items():
            pairs = zip(stack[::2], stack[1::2], strict=True)
            yield tuple(self.sources.frame(self._codes[address], line) for address, line in pairs), seconds
