"""End the job's processes and delete its scratch folder when the job ends, even if it is killed.

The reaper is this file run as a script, in a session of its own. It reads `+GROUP` and `-GROUP` lines, and acts when
its input closes, which the kernel does however the parent dies.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MARKER = "REGRESS_JOB"


class OutOfTime(Exception):
    """The job's budget is spent."""


class Reaper:
    def __init__(self, budget_s: float | None = None) -> None:
        self._deadline = None if budget_s is None else time.monotonic() + budget_s
        self.scratch = Path(tempfile.mkdtemp(prefix="regress-")).resolve()
        #: Workers carry this variable, which finds those of their children that left their process group.
        self.marker = {MARKER: self.scratch.name}
        self.groups: set[int] = set()  #: The process groups that are alive.
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(self.scratch)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")},
            start_new_session=True,
            bufsize=0,
        )

    def time_left(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    def check_time(self) -> None:
        if (self.time_left() or 0) < 0:
            raise OutOfTime

    def watch(self, group: int) -> None:
        self.groups.add(group)
        self._tell(f"+{group}\n")

    def end(self, group: int) -> None:
        _kill(-group)
        self.groups.discard(group)
        self._tell(f"-{group}\n")

    def close(self) -> None:
        self._process.communicate()

    def _tell(self, line: str) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(line.encode())


def _kill(target: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, signal.SIGKILL)


def _guard(scratch: Path) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        _kill(-group)
    marker = f"{MARKER}={scratch.name}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if marker in (process / "environ").read_bytes().split(b"\0"):
                _kill(int(process.name))
    for _ in range(3):  # A dying process may still write a file.
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _guard(Path(sys.argv[1]))
