"""How much memory a call takes, and how much a case may."""

from __future__ import annotations

import contextlib
import re
import sys
from itertools import accumulate
from pathlib import Path

from ..timing.loops import Call
from . import gpu_state


def peak_bytes(run: Call) -> int | None:
    """The most that one call holds of torch's memory, beyond what was held before it."""
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if gpu_state.in_use():
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        torch.cuda.synchronize()
        return int(torch.cuda.max_memory_allocated() - before)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    events = sorted((e for e in profile.kineto_results.events() if e.name() == "[memory]"), key=lambda e: e.start_ns())
    return int(max(accumulate((event.nbytes() for event in events), initial=0)))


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
