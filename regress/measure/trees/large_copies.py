"""Give a tree its own copies of large files, without spending time or disk on those that it never opens.

Where the file system can clone a file, the copy costs nothing. Elsewhere it starts as a hole of the right size, on
which a helper process holds a lease. Linux then makes any program that opens the copy wait, and tells the helper, which
fills the copy in and lets the program go on. Where there are no leases either, the file is copied at once.

The helper is this file, run as a script.
"""

from __future__ import annotations

import ctypes
import errno
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Final

_FICLONE: Final = 0x40049409
_CHUNK_BYTES: Final = 8 << 20
#: A copy must leave this much of the disk free.
_RESERVE_BYTES: Final = 1 << 30
#: Linux lets a waiting program go on after this many seconds, whether or not the copy is whole.
_LEASE_BREAK_TIME: Final = Path("/proc/sys/fs/lease-break-time")


def start(sources: Mapping[Path, Path], log: Path) -> subprocess.Popen[bytes]:
    """Make each copy in `sources`. The helper that is returned must live for as long as the copies are used.

    A copy that cannot be filled is emptied and deleted, and `log` gets a line that says why.
    """
    command = [sys.executable, "-I", "-S", __file__, str(log)]
    environ = {name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")}
    helper = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environ, start_new_session=True
    )
    assert helper.stdin is not None
    assert helper.stdout is not None
    with helper.stdout:
        helper.stdin.write(json.dumps([[str(source), str(copy)] for copy, source in sources.items()]).encode() + b"\n")
        helper.stdin.flush()
        if not helper.stdout.readline():
            helper.wait()
            raise OSError("the workspace's large files could not be copied")
    return helper


def _serve(log: Path) -> None:
    """Lives until its input closes, which the kernel does however the job ends."""
    import resource

    with suppress(ValueError):  # Each lease needs an open file.
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    most_leases = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 100
    waiting: dict[int, tuple[Path, Path]] = {}
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
        Thread(target=_fill_when_opened, args=(waiting, log), daemon=True).start()
    for source, copy in reversed([(Path(a), Path(b)) for a, b in json.loads(sys.stdin.readline())]):
        if _clone(source, copy):
            continue
        descriptor = os.open(copy, os.O_WRONLY | os.O_CREAT)
        os.ftruncate(descriptor, source.stat().st_size)
        shutil.copystat(source, copy)
        waiting[descriptor] = source, copy
        if len(waiting) > most_leases or not _lease(descriptor):
            _fill(descriptor, *waiting.pop(descriptor), log, math.inf)
    print(flush=True)
    sys.stdin.read()


def _clone(source: Path, copy: Path) -> bool:
    """APFS, Btrfs, XFS and ZFS can copy a file without its blocks."""
    import fcntl

    if sys.platform == "darwin":
        return not ctypes.CDLL(None).clonefile(bytes(source), bytes(copy), 0)
    with suppress(OSError), source.open("rb") as original, copy.open("wb") as clone:
        fcntl.ioctl(clone, _FICLONE, original.fileno())
        shutil.copystat(source, copy)
        return True
    return False


def _lease(descriptor: int) -> bool:
    import fcntl

    if sys.platform == "linux" and _LEASE_BREAK_TIME.exists():
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGRTMIN)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            return True
    return False


def _fill_when_opened(waiting: dict[int, tuple[Path, Path]], log: Path) -> None:
    while True:
        # Python does not expose `si_fd`. It lies at the same place in the structure as `si_status`.
        descriptor = signal.sigwaitinfo([signal.SIGRTMIN]).si_status
        if paths := waiting.pop(descriptor, None):
            deadline = time.monotonic() + 0.9 * (int(_LEASE_BREAK_TIME.read_text()) or math.inf)
            Thread(target=_fill, args=(descriptor, *paths, log, deadline), daemon=True).start()


def _fill(descriptor: int, source: Path, copy: Path, log: Path, deadline: float) -> None:
    """Closing `descriptor` ends its lease."""
    try:
        _copy_data(source, descriptor, deadline)
    except OSError as error:
        with log.open("a", errors="replace") as file:
            print(f"{source} could not be copied for the other commit: {error.strerror}.", file=file)
        os.ftruncate(descriptor, 0)
        copy.unlink(missing_ok=True)
    finally:
        os.close(descriptor)


def _copy_data(source: Path, descriptor: int, deadline: float) -> None:
    """Holes stay holes."""
    about, disk = source.stat(), os.fstatvfs(descriptor)
    if about.st_blocks * 512 + _RESERVE_BYTES > disk.f_bavail * disk.f_frsize:
        raise OSError(errno.ENOSPC, "it would fill the disk")
    with source.open("rb", buffering=0) as original:
        offset = 0
        while (offset := _next_data(original.fileno(), offset)) < about.st_size:
            if time.monotonic() > deadline:
                raise OSError(errno.ETIMEDOUT, f"it takes longer than Linux lets a program wait ({_LEASE_BREAK_TIME})")
            offset += os.pwrite(descriptor, original.read(_CHUNK_BYTES), offset)
    os.ftruncate(descriptor, about.st_size)
    os.utime(descriptor, ns=(about.st_atime_ns, about.st_mtime_ns))


def _next_data(descriptor: int, offset: int) -> int:
    try:
        return os.lseek(descriptor, offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return sys.maxsize


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
