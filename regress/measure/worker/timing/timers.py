"""Choose how a case's calls are timed."""

from __future__ import annotations

import gc
import time
from collections.abc import Collection
from dataclasses import dataclass

from ..caveats import warn
from ..suites.api import Case, WarmCache
from . import cuda, devices, loops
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
        """Call this once for each function, before it is timed."""
        if self.events is not None:
            self.events.prepare(run)

    def time(self, run: Call, calls: int) -> float:
        if not gc.isenabled():
            collect_due_garbage()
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
        if self.name == "cuda_graph":  # Its first method counted the graph's launch as a part of each call.
            fields["method"] = "2"
        return fields if self.events is None else {**fields, "l2_cache": "flushed" if self.events.flushes else "warm"}


def choose(case: Case, used: Collection[devices.Device] = ()) -> Timer:
    """`used` are the devices that the case is known to use."""
    wait, on_device = synchronizer(), bool(used)
    if callable(case.timer):
        return Timer("custom", case.timer, wait, case.reset, on_device)
    if case.timer in DEVICE_TIMERS and len(used) > 1:
        warn("several_devices", "The case uses several devices, and events time only one. So this is wall time.")
        return Timer("wall", time.perf_counter, wait, case.reset, on_device)
    if case.timer in DEVICE_TIMERS:
        device = next((each.number for each in used if each.kind == "cuda"), None)
        events = cuda.Events(case.timer, case.reset, flushes=not isinstance(case, WarmCache), device=device)
        return Timer(case.timer, time.perf_counter, wait, case.reset, True, events)
    if case.timer not in (None, "wall"):
        raise ValueError(
            f"there is no timer {case.timer!r}: use 'wall', 'cuda_events', 'cuda_graph', or a clock in seconds"
        )
    return Timer("wall", time.perf_counter, wait, case.reset, on_device)


def collect_due_garbage() -> None:
    """A harness that turns the collector off lets it run between samples. Otherwise cycles would fill the memory."""
    gc.enable()
    _ = set[None]()  # Any allocation starts a collection that has come due.
    gc.disable()


def synchronizer() -> Call:
    """A function that waits for every accelerator that has started."""
    waits = devices.waits()
    if len(waits) > 1:
        return lambda: [wait() for wait in waits]
    return waits[0] if waits else _nothing


def _nothing() -> None:
    pass
