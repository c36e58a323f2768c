"""Facts about this machine."""

from __future__ import annotations

import contextlib
import os
import platform
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from regress.measure.shared import proc
from regress.measure.shared.threads import allowed_cores
from regress.model.context import Environment


def describe(environ: Mapping[str, str]) -> Environment:
    cores = len(allowed_cores()) or os.cpu_count() or 1
    asked = environ.get("OMP_NUM_THREADS", "")
    threads = int(asked) if asked.isdecimal() and int(asked) else cores
    info = {"cpu_count": str(cores)}
    if total := proc.field_bytes("/proc/meminfo", "MemTotal"):
        info["memory_bytes"] = str(total)
    return Environment(
        hardware={"cpu": _cpu_model(), "arch": platform.machine(), "threads": str(threads)},
        software={"os": platform.system()},
        info=info,
    )


def memory_bytes(pid: int) -> int:
    return proc.field_bytes(f"/proc/{pid}/status", "RssAnon") or 0


def only_waits(group: int) -> bool:
    """Whether everything in a process group sleeps: on a timer, a socket or a device."""
    if not Path(f"/proc/{group}").is_dir():
        return False
    for pid in (group, *sorted(proc.ids(), reverse=True)):  # The newest processes are the likeliest to be busy.
        with contextlib.suppress(OSError):
            if os.getpgid(pid) == group and any(proc.stat(task)[0] in "RD" for task in proc.tasks(pid)):
                return False
    return True


def lock_holder(group: int) -> int | None:
    """The process group that holds a file lock on which a process of `group` is blocked."""
    holder = None
    for line in proc.read("/proc/locks").splitlines():  # Those who wait follow the holder, after `->`.
        with contextlib.suppress(OSError, ValueError):
            pid = int(line.split()[-4])
            owner = os.getpgid(pid) if pid > 0 else None
            if "->" not in line:
                holder = owner
            elif owner == group:
                return holder
    return None


def _cpu_model() -> str:
    if sys.platform == "darwin":
        return subprocess.run(
            ["sysctl", "-n", "machdep.cpu.brand_string"], capture_output=True, text=True
        ).stdout.strip()
    name, family, model, maker, part = (
        proc.field("/proc/cpuinfo", key) for key in ("model name", "cpu family", "model", "CPU implementer", "CPU part")
    )
    if name and family:  # A hypervisor may give every generation the same name.
        return f"{name} (family {family}, model {model})"
    return name or (f"Arm {maker} {part}" if part else platform.processor() or "unknown")
