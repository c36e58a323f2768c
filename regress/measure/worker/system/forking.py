"""Fork this process, where the child would work."""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import signal
import sys
import threading
import warnings
from pathlib import Path

from ...shared.resources import DEVICES
from . import imports

PR_SET_PDEATHSIG = 1
OMP_PAUSE_HARD = 2
MAP_FIXED = 0x10
MADV_POPULATE_WRITE = 23


def die_with_parent() -> None:
    """The kernel ends this process, frozen or not, when its parent dies."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def is_safe() -> bool:
    """Whether a child would work: no device is open, and all other threads can be stopped."""
    if sys.platform != "linux" or _has_device_open():
        return False
    if _has_one_thread():
        return True
    _stop_progress_monitors()
    for library in imports.libraries():
        if Path(library).name.startswith("libgomp"):
            pause = getattr(ctypes.CDLL(library), "omp_pause_resource_all", None)
            if pause is not None:
                pause(OMP_PAUSE_HARD)
    child = fork()  # OpenBLAS stops its pool at a fork.
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return _has_one_thread()


def _has_one_thread() -> bool:
    return len(list(Path("/proc/self/task").iterdir())) == 1


def _has_device_open() -> bool:
    opened = map(os.path.realpath, Path("/proc/self/fd").iterdir())
    return any(path.startswith((*DEVICES, "/dev/nvidia", "/dev/dri/")) for path in opened)


def _stop_progress_monitors() -> None:
    """Inductor makes a tqdm bar, even a hidden one, and that leaves a thread which only redraws stalled bars."""
    for thread in threading.enumerate():
        if thread.name == "tqdm_monitor" and hasattr(thread, "exit"):
            thread.exit()


def copy_shared_memory() -> None:
    """Swap the nameless memory that a fork shares with its parent, such as a `multiprocessing` lock, for a copy.

    Otherwise all forks would have one such lock, and a side that is frozen while it holds it would block the other.
    """
    pointer, number = ctypes.c_void_p, ctypes.c_int
    signature = ctypes.CFUNCTYPE(pointer, pointer, ctypes.c_size_t, number, number, number, ctypes.c_long)
    remap, flags = signature(("mmap", ctypes.CDLL(None))), mmap.MAP_SHARED | mmap.MAP_ANONYMOUS | MAP_FIXED
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        addresses, permissions = line.split()[:2]
        if permissions == "rw-s" and line.endswith(" (deleted)"):
            start, end = (int(address, 16) for address in addresses.split("-"))
            content = ctypes.string_at(start, end - start)
            if remap(start, len(content), mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0) == start:
                ctypes.memmove(start, content, len(content))


def copy_heap() -> None:
    """Copy now the pages that a fork would copy as it first writes to each. Linux can do so from 5.14 on."""
    if sys.platform != "linux":
        return
    advise = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
        ("madvise", ctypes.CDLL(None))
    )
    mappings = Path("/proc/self/smaps").read_text(errors="replace")
    for start, end, used_kb in re.findall(
        r"^(\w+)-(\w+) rw-p .*?^Anonymous: +(\d+)", mappings, re.MULTILINE | re.DOTALL
    ):
        size = int(end, 16) - int(start, 16)
        if int(used_kb) * 1024 > size / 2:  # The rest are reserves, such as stacks.
            advise(int(start, 16), size, MADV_POPULATE_WRITE)


def fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # It warns of threads, which `is_safe` has counted.
        return os.fork()
