"""Run a case's program, and account for the processor time of everything that it starts."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator

from ... import wire
from ...shared import threads
from ...shared.descendants import Descendants, children_cpu_s
from ..state import State
from ..suites.kind import Program

PR_SET_CHILD_SUBREAPER = 36


def reset(state: State, _: wire.Reset) -> None:
    if (function := _program(state).reset) is not None:
        function()


def trace(state: State, _: wire.Trace) -> wire.Origins | None:
    if (function := _program(state).trace) is None:
        return None
    reset(state, wire.Reset())
    with _end_orphans():
        modules, libraries = function()
    return wire.Origins(modules=modules, libraries=libraries, opened=[])


def run(state: State, request: wire.RunProgram) -> wire.ProgramTimes:
    own, allowed = threads.thread_ids()[:1], threads.allowed_cores()
    pinned = bool(request.cores) and threads.pin(own, [request.cores])
    before = children_cpu_s()
    try:
        with _end_orphans():
            start = time.perf_counter()
            reading = _program(state).run()
            wall_s = time.perf_counter() - start
    finally:
        threads.pin(own, [allowed])
    reading = None if reading is None else float(reading)
    return wire.ProgramTimes(reading=reading, wall_s=wall_s, cpu_s=children_cpu_s() - before, pinned=pinned)


def _program(state: State) -> Program:
    assert isinstance(state.case.subject, Program)
    return state.case.subject


@contextlib.contextmanager
def _end_orphans() -> Iterator[None]:
    """Adopt what the program leaves behind and end it, so that its time counts and it disturbs no later run."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    started = Descendants(os.getpid())
    try:
        yield
    finally:
        while orphans := started.children():
            for pid in orphans:
                with contextlib.suppress(ProcessLookupError, ChildProcessError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
