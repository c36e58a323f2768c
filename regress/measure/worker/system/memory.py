"""How much memory a call takes."""

from __future__ import annotations

import contextlib
import gc
import sys
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..timing.loops import Call
from . import gpu_state


class Allocation(NamedTuple):
    size: int
    start_ns: int


@dataclass
class Peak:
    """The most that an allocator held within a `with` block, beyond what it held before. It is set as that ends."""

    size: int = 0
    kept: int = 0  #: What torch still held as the block ended.
    blocks: list[Allocation] = field(default_factory=list)  #: What torch held at the peak.
    events: list[Any] = field(default_factory=list)  #: All that torch's profiler recorded, in order.


def prepare(reset: Call | None) -> None:
    """Reset the case before tracing begins, and collect garbage so that later collections come at the same points."""
    if reset is not None:
        reset()
    gc.collect()


def peak_bytes(run: Call) -> int | None:
    """The most that one call holds of torch's memory, on the device if one is in use."""
    if "torch" not in sys.modules:
        return None
    with on_gpu() if gpu_state.in_use() else in_torch() as peak:
        run()
    return peak.size


@contextlib.contextmanager
def in_python(frames: int = 1) -> Iterator[Peak]:
    """Python's objects, and the buffers of libraries that tell `tracemalloc` of them, as NumPy does."""
    peak, was_tracing = Peak(), tracemalloc.is_tracing()
    tracemalloc.start(frames)
    try:
        tracemalloc.clear_traces()
        yield peak
        peak.size = tracemalloc.get_traced_memory()[1]
    finally:
        if not was_tracing:
            tracemalloc.stop()


@contextlib.contextmanager
def on_gpu() -> Iterator[Peak]:
    """The sum over the case's devices. torch counts as it hands memory out, so no device need be waited for."""
    peak, cuda, devices = Peak(), sys.modules["torch"].cuda, gpu_state.cuda_numbers()
    for device in devices:
        cuda.reset_peak_memory_stats(device)
    before = sum(map(cuda.memory_allocated, devices))
    yield peak
    peak.size = int(sum(map(cuda.max_memory_allocated, devices)) - before)
    peak.kept = max(0, int(sum(map(cuda.memory_allocated, devices)) - before))


@contextlib.contextmanager
def in_torch(*, cpu_only: bool = True) -> Iterator[Peak]:
    """Tensors, also those of compiled code. The CPU's allocator keeps no statistics, but reports to the profiler."""
    peak = Peak()
    with sys.modules["torch"].autograd.profiler.profile(profile_memory=True) as profile:
        yield peak
    waiting = list(profile.kineto_results.experimental_event_tree())
    while waiting:
        peak.events.append(waiting.pop())
        waiting += peak.events[-1].children
    peak.events.sort(key=lambda event: event.start_time_ns)
    # Blocks are followed by address: whether the release of an older one is reported depends on earlier profiles.
    held: dict[int, Allocation] = {}
    total, is_rising = 0, False
    for event in peak.events:
        if event.name != "[memory]" or (cpu_only and event.extra_fields.device.type != "cpu"):
            continue
        address, size = event.extra_fields.ptr, event.extra_fields.alloc_size
        if size < 0 and is_rising:
            peak.blocks, is_rising = list(held.values()), False
        total -= held.pop(address, Allocation(0, 0)).size
        if size > 0:
            held[address] = Allocation(size, event.start_time_ns)
            total += size
        if total > peak.size:
            peak.size, is_rising = total, True
    if is_rising:
        peak.blocks = list(held.values())
    peak.kept = total
