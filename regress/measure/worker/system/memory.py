"""How much memory a call takes, and how much a case may."""

from __future__ import annotations

import contextlib
import re
import sys
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..timing.loops import Call
from . import gpu_state


class Allocation(NamedTuple):
    size: int
    start_ns: int


@dataclass
class Peak:
    """The most that an allocator held within a `with` block, beyond what it held before. Known once that has ended."""

    size: int = 0
    blocks: list[Allocation] = field(default_factory=list)  #: From torch's profiler: what was held at that moment,
    events: list[Any] = field(default_factory=list)  #: and all that it recorded, in order.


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
    peak, cuda = Peak(), sys.modules["torch"].cuda
    cuda.synchronize()
    cuda.reset_peak_memory_stats()
    before = cuda.memory_allocated()
    yield peak
    cuda.synchronize()
    peak.size = int(cuda.max_memory_allocated() - before)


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


def free_bytes() -> int | None:
    """What a process could still take, within the container's limit if there is one."""
    try:
        free = _kilobytes("/proc/meminfo", "MemAvailable")
    except (OSError, LookupError):
        return None
    with contextlib.suppress(OSError, ValueError):
        used = re.search(r"^anon (\d+)", Path("/sys/fs/cgroup/memory.stat").read_text(), re.MULTILINE)
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - int(used[1] if used else 0))
    return free


def limit_to_free() -> None:
    """Make an allocation that cannot fit fail with its size, before the kernel picks a process to kill."""
    import resource

    free = free_bytes()
    with contextlib.suppress(OSError, LookupError, ValueError):
        if free is not None:
            limit = _kilobytes("/proc/self/status", "VmData") + int(0.9 * free)
            soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
            resource.setrlimit(resource.RLIMIT_DATA, (limit if soft < 0 else min(soft, limit), hard))


def _kilobytes(file: str, name: str) -> int:
    return int(re.findall(rf"^{name}:\s*(\d+)", Path(file).read_text(errors="replace"), re.MULTILINE)[0]) * 1024
