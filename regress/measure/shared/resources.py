"""The machine's free memory and its accelerators."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from . import proc

#: An accelerator's runtime opens one of these as it starts, and from then on does not survive a fork.
DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/accel", "/dev/davinci_manager")


def has_accelerator() -> bool:
    return any(Path(device).exists() for device in DEVICES)


def free_bytes() -> int | None:
    """What a process could still take, within the container's limit if there is one."""
    free, limit = proc.field_bytes("/proc/meminfo", "MemAvailable"), proc.read("/sys/fs/cgroup/memory.max")
    if free is not None and limit.isdecimal():
        used = re.search(r"^anon (\d+)", proc.read("/sys/fs/cgroup/memory.stat"), re.MULTILINE)
        return min(free, int(limit) - int(used[1] if used else 0))
    return free


def limit_to_free() -> None:
    """Make an allocation that cannot fit fail with its size, before the kernel picks a process to kill."""
    import resource

    free, held = free_bytes(), proc.field_bytes("/proc/self/status", "VmData")
    if free is not None and held is not None:
        limit, (soft, hard) = held + int(0.9 * free), resource.getrlimit(resource.RLIMIT_DATA)
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (limit if soft < 0 else min(soft, limit), hard))
