"""The peak memory of a case's call."""

from __future__ import annotations

import contextlib
import sys
import time
from math import ceil

from ... import wire
from ..profiling import allocations
from ..profiling import kept as first_call
from ..state import State
from ..suites.api import Case
from ..system import gpu_state, memory

#: The least of several calls counts, since one may happen to grow a cache or one of the interpreter's tables.
MOST_CALLS = 3
ENOUGH_S = 2.0


def peak(state: State, _: wire.PeakMemory) -> int | str:
    case, deadline = state.case.subject, time.monotonic() + ENOUGH_S
    assert isinstance(case, Case)
    try:
        peaks = [_of_one_call(case)]
        while len(peaks) < MOST_CALLS and peaks[-1] not in (0, *peaks[:-1]) and time.monotonic() < deadline:
            peaks.append(_of_one_call(case))
    except Exception as error:  # The case keeps its other metrics.
        return _describe(error)
    return min(peaks)


def kept(state: State, request: wire.KeptMemory) -> list[wire.HeldBytes] | str:
    assert isinstance(state.case.subject, Case)
    try:
        return first_call.by_line(state.case.subject, state.project.root, request.in_python)
    except Exception as error:
        return _describe(error)


def allocating_lines(state: State, _: wire.AllocatingLines) -> list[wire.HeldBytes]:
    assert isinstance(state.case.subject, Case)
    return allocations.by_line(state.case.subject, state.project.root)


def _of_one_call(case: Case) -> int:
    """The sum of each allocator's own peak. Python's is innermost, so that it does not see the others' records."""
    memory.prepare(case.reset)
    allocators = [
        *([memory.on_gpu()] if gpu_state.in_use() else []),
        *([memory.in_torch()] if "torch" in sys.modules else []),
        memory.in_python(),
    ]
    with contextlib.ExitStack() as stack:
        peaks = [stack.enter_context(allocator) for allocator in allocators]
        case.run()
    return wire.MEMORY_GRAIN * ceil(sum(peak.size for peak in peaks) / wire.MEMORY_GRAIN)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]
