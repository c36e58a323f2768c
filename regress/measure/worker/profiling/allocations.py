"""Which lines of the project allocated what a call holds at its peak.

A trace function follows the project's innermost line, so what a library allocates is charged to the line that called
it. `tracemalloc` knows where each of its blocks came from, and is asked once the peak is reached. torch's profiler
does not, so each change of line leaves a mark among its events.
"""

from __future__ import annotations

import sys
import tracemalloc
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any

from ..suites.api import Case
from ..system import imports, memory

#: A file as Python names it, and a line.
_Place = tuple[str, int]

_FRAMES = 40
#: Two calls do not allocate quite the same, so this share of the first's peak counts as the second's.
_NEARLY = 0.99
_MARK = "regress line "
_MOST_MARKS = 100_000


def by_line(case: Case, root: Path) -> list[tuple[str, str, int, int]]:
    """The reply to `wire.AllocatingLines`."""
    tracer = _Tracer(root)
    held = _in_python(case, tracer) + (_in_torch(case, tracer) if "torch" in sys.modules else Counter())
    return [
        (tracer.names.get((file, line), "?"), Path(file).relative_to(root).as_posix(), line, size)
        for (file, line), size in held.items()
    ]


class _Tracer:
    def __init__(self, root: Path) -> None:
        self.names: dict[_Place, str] = {}
        self.is_own = lru_cache(maxsize=None)(lambda file: imports.is_project_code(Path(file), root))

    def run(self, case: Case, on_line: Callable[[_Place | None], bool]) -> None:
        """Make a call, and tell `on_line` of each line of the project that runs, until it returns False."""

        def trace(frame: FrameType, event: str, value: object) -> Any:
            if not self.is_own(frame.f_code.co_filename):
                return None
            if not on_line(self._place(frame.f_back if event == "return" else frame)):
                sys.settrace(None)
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            case.run()
        finally:
            sys.settrace(before)

    def _place(self, frame: FrameType | None) -> _Place | None:
        while frame is not None and not self.is_own(frame.f_code.co_filename):
            frame = frame.f_back
        if frame is None:
            return None
        code = frame.f_code
        place = code.co_filename, frame.f_lineno or code.co_firstlineno
        self.names[place] = getattr(code, "co_qualname", code.co_name)
        return place


def _in_python(case: Case, tracer: _Tracer) -> Counter[_Place]:
    """What the last line allocated and has freed again is in no snapshot, and is charged to that line."""
    memory.prepare(case.reset)
    with memory.in_python() as first:
        case.run()
    held: Counter[_Place] = Counter()
    last: _Place | None = None

    def on_line(place: _Place | None) -> bool:
        nonlocal last
        now, peak = tracemalloc.get_traced_memory()
        if peak < _NEARLY * first.size or last is None:
            last = place
            return True
        snapshot = tracemalloc.take_snapshot()
        tracemalloc.stop()
        held[last] += peak - now
        for group in snapshot.statistics("traceback"):
            if frame := next((each for each in reversed(group.traceback) if tracer.is_own(each.filename)), None):
                held[frame.filename, frame.lineno] += group.size
        return False

    memory.prepare(case.reset)
    with memory.in_python(_FRAMES):
        tracer.run(case, on_line)
    return held


def _in_torch(case: Case, tracer: _Tracer) -> Counter[_Place]:
    record = sys.modules["torch"]._C._profiler._RecordFunctionFast
    places: list[_Place | None] = []

    def on_line(place: _Place | None) -> bool:
        is_full = len(places) >= _MOST_MARKS  # What comes later is charged to no line.
        with record(f"{_MARK}{len(places)}"):
            places.append(None if is_full else place)
        return not is_full

    memory.prepare(case.reset)
    with memory.in_torch(cpu_only=False) as peak:
        tracer.run(case, on_line)
    marks = [event for event in peak.events if event.name.startswith(_MARK)]
    times = [mark.start_time_ns for mark in marks]
    held: Counter[_Place] = Counter()
    for block in peak.blocks:
        index = bisect_right(times, block.start_ns)
        if index and (place := places[int(marks[index - 1].name.removeprefix(_MARK))]):
            held[place] += block.size
    return held
