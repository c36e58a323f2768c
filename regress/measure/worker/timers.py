"""Choose how a case's calls are timed."""

from __future__ import annotations

import sys
import time
from dataclasses import dataclass

from . import loops
from .loops import Call, Clock
from .suite import Case


@dataclass(frozen=True)
class Timer:
    name: str
    clock: Clock
    synchronize: Call
    reset: Call | None
    on_device: bool

    def time(self, run: Call, calls: int) -> float:
        if self.reset is None:
            return loops.time_calls(run, calls, self.clock, self.synchronize)
        return loops.time_each(run, calls, self.clock, self.synchronize, self.reset)

    @property
    def is_host_time(self) -> bool:
        """Whether the time is all the wall time of this process's own threads, which the scheduler accounts for."""
        return self.name == "wall" and not self.on_device and self.reset is None

    def protocol(self) -> dict[str, str]:
        return {"timer": self.name, "synchronization": "device" if self.on_device else "none"}


def choose(case: Case) -> Timer:
    if callable(case.timer):
        return Timer("custom", case.timer, synchronizer(), case.reset, device_in_use())
    if case.timer not in (None, "wall"):
        raise ValueError(f"there is no timer {case.timer!r}: use 'wall', or a function that gives seconds")
    return Timer("wall", time.perf_counter, synchronizer(), case.reset, device_in_use())


def device_in_use() -> bool:
    return synchronizer() is not _nothing


def synchronizer() -> Call:
    """A function that waits for the accelerator in use, if any."""
    torch = sys.modules.get("torch")
    for name in ("cuda", "xpu"):
        device = getattr(torch, name, None)
        if device is not None and device.is_initialized():
            wait: Call = device.synchronize
            return wait
    return _nothing


def _nothing() -> None:
    pass
