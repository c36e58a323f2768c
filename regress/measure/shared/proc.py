"""Read Linux's `/proc` and `/sys`. A file that is missing, as on other systems or after an exit, reads as empty."""

from __future__ import annotations

import os
import re
from pathlib import Path


def read(file: Path | str) -> str:
    try:
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123 (a path costs more than the read)
            return stream.read().decode(errors="replace").strip()
    except OSError:
        return ""


def field(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.+)$", read(file), re.MULTILINE)
    return " ".join(found[1].split()) if found else ""


def field_bytes(file: str, name: str) -> int | None:
    return int(kilobytes.split()[0]) * 1024 if (kilobytes := field(file, name)) else None


def stat(task: int | str) -> list[str]:
    """The fields after a task's name. The first is its state, which is `X` if it is gone, and the second its parent."""
    return read(f"/proc/{task}/stat").rpartition(") ")[2].split() or ["X", "0"]


def ids(folder: str = "/proc") -> list[int]:
    """All processes, or the threads in a process's `task` folder."""
    try:
        return [int(name) for name in os.listdir(folder) if name.isdecimal()]  # noqa: PTH208
    except OSError:
        return []


def tasks(pid: int) -> list[str]:
    """A process's threads, as `stat` takes them."""
    return [f"{pid}/task/{thread}" for thread in ids(f"/proc/{pid}/task")]
