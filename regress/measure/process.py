"""A child process. Its output is read as it comes, and the end of it is kept to explain a failure."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Final

from regress.config.secrets import Secrets, arguments
from regress.measure.shared import proc
from regress.model.notes import Note
from regress.reaper import Reaper

TAIL_BYTES: Final = 16_384
POLL_S: Final = 0.1


class Failure(Exception):
    """A case or a command gave no result."""

    def __init__(self, code: str, reason: str, *, memory: bool = False) -> None:
        super().__init__(reason)
        self.note = Note(code, reason)
        self.memory = memory  #: It may have run out of memory.


class Process:
    """It has a process group of its own, so that Ctrl-C reaches only regress, and a kill reaches its children."""

    _script, _cwd = "", Path()  #: What a shell was given to run, which its output may repeat, and where.

    def __init__(
        self, command: Sequence[str], cwd: Path, environ: Mapping[str, str], reaper: Reaper, fds: Sequence[int] = ()
    ) -> None:
        self._child = subprocess.Popen(
            command,
            cwd=cwd,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=fds,
            start_new_session=True,
        )
        self._script, self._cwd = command[-1] if "-c" in command[-2:] else "", cwd
        assert self._child.stdout is not None
        self._attach(self._child.pid, self._child.stdout, reaper)

    def _attach(self, pid: int, output: IO[bytes], reaper: Reaper) -> None:
        self.pid, self._output, self._reaper = pid, output, reaper
        reaper.watch(pid)
        self._open = [self._output.fileno()]
        self._tail = b""
        self.printed = 0  #: Bytes since `forget_output`.

    def poll(self) -> int | None:
        return self._child.poll()

    def wait_for(self, fds: Sequence[int], seconds: float) -> bool:
        """Wait until there is output or one of `fds` can be read; say whether one can."""
        ready = select.select([*fds, *self._open], [], [], max(0.0, seconds))[0]
        if self._open and self._open[0] in ready:
            chunk = os.read(self._open[0], 1 << 20)
            self._tail = (self._tail + chunk[-TAIL_BYTES:])[-TAIL_BYTES:]
            self.printed += len(chunk)
            if not chunk:
                self._open = []
        return any(fd in ready for fd in fds)

    def finish(self, timeout: float | None) -> int | None:
        """The exit status, or None if the time ran out."""
        start = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - start > timeout:
                return None
            self._reaper.check_time()
            self.wait_for([], POLL_S if self._open else 0.002)
        return self.poll()

    def forget_output(self) -> None:
        self._tail, self.printed = b"", 0

    def last_words(self, lines: int = 4) -> str:
        """The end of the output on one line, to follow a reason."""
        for _ in range(8):
            self.wait_for([], 0)
        # Masked first: once the text is respaced and cut, a secret may no longer be found in it.
        secrets = Secrets(os.environ, [self._script], arguments(self._script, self._cwd))
        text = secrets.masked(self._tail.decode(errors="replace"))
        if fatal := re.search(r'Fatal Python error: .*?File "([^"]*)", line (\d+)', text, re.DOTALL):
            before = " ".join(text[: fatal.start()].split())[-300:]
            return f" at {Path(fatal[1]).name}:{fatal[2]}" + (f". Last output: {before}" if before else "")
        kept = [" ".join(line.split()) for line in text.splitlines() if line.strip()][-lines:]
        return f". Last output: {' / '.join(kept)[-150 * lines :]}" if kept else ""

    def close(self) -> None:
        self._reaper.end(self.pid)
        deadline = time.monotonic() + 10  # A process stuck in a driver ignores even SIGKILL.
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(0.0005)
        self._output.close()
        self._open = []


class ForkedProcess(Process):
    """The child of a fork server. The server does not reap it until it is closed, so its status can be read."""

    def __init__(self, pid: int, output: IO[bytes], reaper: Reaper) -> None:
        self._attach(pid, output, reaper)

    def poll(self) -> int | None:
        fields = proc.stat(self.pid)
        if fields[0] == "X":  # It died with its fork server.
            return -signal.SIGKILL
        return os.waitstatus_to_exitcode(int(fields[-1])) if fields[0] == "Z" else None


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with code {status}"
    if -status == signal.SIGKILL:
        return "was killed by SIGKILL, as when memory runs out"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"
