"""What the operating system's scheduler did to this process, and where it may run it."""

from __future__ import annotations

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from .proc import ids, read

TASKS = Path("/proc/self/task")


def thread_ids() -> list[int]:
    """This thread comes first."""
    own = threading.get_native_id()
    return [own, *sorted(set(ids(str(TASKS))) - {own})]


class Threads:
    """Linux's account of each thread that exists now. Elsewhere there are none, and no delay."""

    def __init__(self) -> None:
        self._files: dict[int, int] = {}
        for thread in thread_ids():
            with contextlib.suppress(OSError):
                self._files[thread] = os.open(TASKS / str(thread) / "schedstat", os.O_RDONLY)
        self._last = dict.fromkeys(self._files, (0, 0))

    def read(self) -> dict[int, tuple[int, int]]:
        """Nanoseconds that each thread has run, and has waited for a core while ready to run."""
        for thread, file in self._files.items():
            with contextlib.suppress(OSError, ValueError):  # The thread has ended.
                ran, waited, _ = os.pread(file, 96, 0).split()
                self._last[thread] = int(ran), int(waited)
        return dict(self._last)

    def delay_s(self) -> float:
        return sum(waited for _, waited in self.read().values()) / 1e9

    def close(self) -> None:
        for file in self._files.values():
            os.close(file)
        self._files.clear()


def pin(threads: Sequence[int], cores: Sequence[Sequence[int]]) -> bool:
    """Allow each thread the cores at its place in `cores`. False where the system does not allow it."""
    if not hasattr(os, "sched_setaffinity"):
        return False
    for thread, allowed in zip(threads, cores, strict=False):
        try:
            os.sched_setaffinity(thread, allowed)
        except ProcessLookupError:
            continue
        except OSError:
            return False
    return True


def allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def usable_cores(system: Path = Path("/sys")) -> list[int]:
    """Allowed cores, as many as the CPU quota lets run at once. Every physical core comes before any one's sibling."""
    seen: Counter[str] = Counter()
    ranks = {}
    for core in allowed_cores():
        siblings = read(system / f"devices/system/cpu/cpu{core}/topology/thread_siblings_list") or str(core)
        ranks[core] = seen[siblings]
        seen[siblings] += 1
    return sorted(ranks, key=ranks.__getitem__)[: _quota(system / "fs/cgroup")]


def _quota(groups: Path) -> int | None:
    """The fewest cores that this process's control group or one above it allows."""
    own = next((line[3:] for line in read("/proc/self/cgroup").splitlines() if line.startswith("0::")), "/")
    limits = [read(groups / str(folder).lstrip("/") / "cpu.max").split() for folder in (Path(own), *Path(own).parents)]
    limits.append([read(groups / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")])  # Version 1.
    shares = [int(limit[0]) / int(limit[1]) for limit in limits if limit and limit[0].isdecimal()]
    return max(1, int(min(shares))) if shares else None


@contextlib.contextmanager
def confine(thread: int, cores: Sequence[int]) -> Iterator[None]:
    """Keep a thread on `cores` for a while. 0 is this one, and with no cores it stays as it is."""
    before = None
    with contextlib.suppress(OSError):
        if cores:
            before = os.sched_getaffinity(thread)
            os.sched_setaffinity(thread, cores)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if before:
                os.sched_setaffinity(thread, before)
