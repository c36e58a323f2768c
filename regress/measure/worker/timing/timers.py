"""Choose how a case's calls are timed."""

from __future__ import annotations

import sys
import time
from dataclasses import dataclass
from typing import Any

from ..suites.api import Case, WarmCache
from . import cuda, loops
from .loops import Call, Clock

DEVICE_TIMERS = ("cuda_events", "cuda_graph")


@dataclass(frozen=True)
class Timer:
    name: str
    clock: Clock
    synchronize: Call
    reset: Call | None
    on_device: bool
    events: cuda.Events | None = None

    def prepare(self, run: Call) -> None:
        """Once for each function, before it is timed."""
        if self.events is not None:
            self.events.prepare(run)

    def time(self, run: Call, calls: int) -> float:
        if self.events is not None:
            return self.events.time(run, calls)
        if self.reset is None:
            return loops.time_calls(run, calls, self.clock, self.synchronize)
        return loops.time_each(run, calls, self.clock, self.synchronize, self.reset)

    @property
    def is_host_time(self) -> bool:
        """Whether the time is all the wall time of this process's own threads, which the scheduler accounts for."""
        return self.name == "wall" and not self.on_device and self.reset is None

    def protocol(self) -> dict[str, str]:
        fields = {"timer": self.name, "synchronization": "device" if self.on_device else "none"}
        return fields if self.events is None else {**fields, "l2_cache": "flushed" if self.events.flushes else "warm"}


def choose(case: Case) -> Timer:
    if callable(case.timer):
        return Timer("custom", case.timer, synchronizer(), case.reset, device_in_use())
    if case.timer in DEVICE_TIMERS:
        events = cuda.Events(case.timer, case.reset, flushes=not isinstance(case, WarmCache))
        return Timer(case.timer, time.perf_counter, synchronizer(), case.reset, True, events)
    if case.timer not in (None, "wall"):
        raise ValueError(
            f"there is no timer {case.timer!r}: use 'wall', 'cuda_events', 'cuda_graph', or a clock in seconds"
        )
    return Timer("wall", time.perf_counter, synchronizer(), case.reset, device_in_use())


def device_in_use() -> bool:
    return synchronizer() is not _nothing


def synchronizer() -> Call:
    """A function that waits for the accelerator in use, if any."""
    torch = sys.modules.get("torch")
    for name in ("cuda", "xpu", "npu", "mps"):
        device = getattr(torch, name, None)
        if device is not None and _has_started(name, device):
            wait: Call = device.synchronize
            return wait
    return _nothing


def _has_started(name: str, device: Any) -> bool:
    if name == "mps":
        return sys.platform == "darwin" and bool(device.device_count() and device.current_allocated_memory())
    return bool(device.is_initialized())


def _nothing() -> None:
    pass
