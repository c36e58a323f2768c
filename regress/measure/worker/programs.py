"""Run a case's program, and account for the processor time of everything that it starts."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

from .protocol import Request
from .server import Origins, Server
from .suites.kind import Program
from .system import threads
from .system.descendants import Descendants

PR_SET_CHILD_SUBREAPER = 36


class Ran(TypedDict):
    reading: float | None  #: The program's own.
    wall_s: float
    cpu_s: float
    pinned: bool


@dataclass(frozen=True)
class Reset(Request[None]):
    def answer(self, server: Server) -> None:
        if (reset := _program(server).reset) is not None:
            reset()


@dataclass(frozen=True)
class RunsOnce(Request[bool]):
    def answer(self, server: Server) -> bool:
        return _program(server).once


@dataclass(frozen=True)
class Trace(Request["Origins | None"]):
    """An untimed run, which also fills the caches of files and bytecode. None if the program cannot be traced."""

    def answer(self, server: Server) -> Origins | None:
        trace = _program(server).trace
        if trace is None:
            return None
        Reset().answer(server)
        with _ending_orphans():
            modules, libraries = trace()
        return Origins(modules=modules, libraries=libraries)


@dataclass(frozen=True)
class RunProgram(Request[Ran]):
    cores: list[int]  #: Every process of the program inherits them. With none, it has all.

    def answer(self, server: Server) -> Ran:
        own, allowed = threads.thread_ids()[:1], threads.allowed_cores()
        pinned = bool(self.cores) and threads.pin(own, [self.cores])
        before = _children_s()
        try:
            with _ending_orphans():
                start = time.perf_counter()
                reading = _program(server).run()
                wall_s = time.perf_counter() - start
        finally:
            threads.pin(own, [allowed])
        cpu_s = _children_s() - before
        return Ran(reading=None if reading is None else float(reading), wall_s=wall_s, cpu_s=cpu_s, pinned=pinned)


def _program(server: Server) -> Program:
    subject = server.case.subject
    assert isinstance(subject, Program)
    return subject


def _children_s() -> float:
    """Only processes that have been waited for count, at any depth."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def _ending_orphans() -> Iterator[None]:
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
