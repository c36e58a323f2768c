"""The machine's free memory and its accelerators."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

#: An accelerator's runtime opens one of these as it starts, and from then on does not survive a fork.
DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/accel", "/dev/davinci_manager")


def has_accelerator() -> bool:
    return any(Path(device).exists() for device in DEVICES)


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
