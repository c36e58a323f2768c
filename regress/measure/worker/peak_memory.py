"""The peak memory of a case's call."""

from __future__ import annotations

import contextlib
import gc
import sys
import time
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

from .protocol import Request
from .suites.api import Case
from .system import gpu_state, memory

if TYPE_CHECKING:
    from .server import Server

#: Any smaller peak is recorded as this. Down there one more frame or tuple would be a change of over 10%.
FLOOR = 64 << 10
#: Peaks are rounded up to this, so that most cases give one value in every trial and are compared exactly.
GRAIN = 1 << 10

#: The least of several calls counts, since one may happen to grow a cache or one of the interpreter's tables.
MOST_CALLS = 3
ENOUGH_S = 2.0


@dataclass(frozen=True)
class PeakMemory(Request["int | str"]):
    """In bytes, or why it cannot be told. Tracing slows a call, so nothing may be timed after this."""

    def answer(self, server: Server) -> int | str:
        case, deadline = server.case.subject, time.monotonic() + ENOUGH_S
        assert isinstance(case, Case)
        try:
            peaks = [_of_one_call(case)]
            while len(peaks) < MOST_CALLS and peaks[-1] not in (FLOOR, *peaks[:-1]) and time.monotonic() < deadline:
                peaks.append(_of_one_call(case))
        except Exception as error:  # The case's other metrics stand.
            return f"{type(error).__name__}: {error}".partition("\n")[0][:300]
        return min(peaks)


def prepare(case: Case) -> None:
    """What `reset` allocates is no part of the call. A collection first makes later ones come at the same points."""
    if case.reset is not None:
        case.reset()
    gc.collect()


def _of_one_call(case: Case) -> int:
    """The sum of each allocator's own peak. Python's is innermost, so that it does not see the others' records."""
    prepare(case)
    allocators = [
        *([memory.on_gpu()] if gpu_state.in_use() else []),
        *([memory.in_torch()] if "torch" in sys.modules else []),
        memory.in_python(),
    ]
    with contextlib.ExitStack() as stack:
        peaks = [stack.enter_context(allocator) for allocator in allocators]
        case.run()
    return max(FLOOR, GRAIN * ceil(sum(peak.size for peak in peaks) / GRAIN))
