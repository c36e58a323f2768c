"""Sample Python's stack by a timer's signal, for code that runs too many lines to follow each.

Python handles a signal only at the start of a function, at the end of a loop's turn and after a call into C. So each
sample counts for all the time since the last, and one that finds a function about to start goes to its caller.
"""

from __future__ import annotations

import dis
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from types import FrameType
from typing import Any

from ...wire import Frame, Stack
from .profiler import Profiler, Sources, hide_from_dynamo, is_worker

_RESUME = dis.opmap.get("RESUME")


class Sampler(Profiler):
    def __init__(self, sources: Sources, interval_s: float, *, only_running: bool) -> None:
        """With `only_running`, time is left out in which the process was frozen or another had its core."""
        super().__init__(sources)
        self._interval_s, self._only_running = interval_s, only_running
        self._random = Random().random  # Uneven intervals cannot fall in step with the calls.
        self._is_on = False
        #: For each sample its codes and lines, innermost first, and then its seconds. One flat list keeps the garbage
        #: collector out of it.
        self._log: list[Any] = []
        self._frames: dict[tuple[int, int], tuple[Frame, object]] = {}

    @contextmanager
    def watch(self) -> Iterator[None]:
        self._log.clear()
        hide_from_dynamo(self._sample)
        before = signal.signal(signal.SIGALRM, self._sample)
        self._is_on, self._last, self._last_cpu = True, time.perf_counter(), time.process_time()
        alarm = signal.setitimer(signal.ITIMER_REAL, self._interval_s * (0.5 + self._random()))
        try:
            yield
        finally:
            self._is_on = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)
            signal.setitimer(signal.ITIMER_REAL, *alarm)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        seconds, log = time.perf_counter() - self._last, self._log
        if not self._is_on:
            return
        if self._only_running:  # A wait, as for a compiler's process, is cut short by each signal, and still counts.
            seconds = min(seconds, max(time.process_time() - self._last_cpu, 1.5 * self._interval_s))
        if frame is not None and not self.is_paused:
            if frame.f_lasti < 0 or frame.f_code.co_code[frame.f_lasti] == _RESUME:
                frame = frame.f_back
            while frame is not None:
                log += frame.f_code, frame.f_lineno
                frame = frame.f_back
            log.append(seconds)
        self._last_cpu = time.process_time()
        signal.setitimer(signal.ITIMER_REAL, self._interval_s * (0.5 + self._random()))
        self._last = time.perf_counter()

    def take(self) -> Iterator[tuple[Stack, float]]:
        entries = iter(self._log)
        stack: list[Frame] = []
        is_harness = False  # Beyond the worker's loop lies whatever started the case, such as a test's function.
        for entry in entries:
            if isinstance(entry, float):
                yield tuple(reversed(stack)), entry
                stack, is_harness = [], False
                continue
            line = next(entries)
            if is_harness:
                continue
            if is_worker(entry.co_filename):
                is_harness = entry.co_name in ("time_calls", "time_each", "watched_calls", "first_call", "serve")
                continue
            if (id(entry), line) not in self._frames:
                self._frames[id(entry), line] = self.sources.frame(entry, line), entry
            stack.append(self._frames[id(entry), line][0])
