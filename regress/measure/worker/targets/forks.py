"""Run many tasks at once, each in a fork of its own, so that a crash or a hang costs that task alone."""

from __future__ import annotations

import json
import os
import signal
import tempfile
import traceback
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

from ..system import forking


class Ended(NamedTuple):
    value: Any  #: What the task returned, if `status` is 0.
    status: int  #: A negative number is a signal.
    output: str

    @property
    def timed_out(self) -> bool:
        return self.status == -signal.SIGALRM

    @property
    def how(self) -> str:
        how = f"was killed by {signal.Signals(-self.status).name}" if self.status < 0 else f"exited with {self.status}"
        lines = [" ".join(line.split()) for line in self.output.partition("Fatal Python error")[0].splitlines()]
        last = " / ".join([line for line in lines if line][-3:])[-450:]
        return f"the process {how}" + (f". Last output: {last}" if last else "")


def run_all(
    tasks: Sequence[Callable[[], object]], processes: int, timeout_s: float, then: Callable[[Ended], None] | None = None
) -> list[Ended]:
    """`then` runs in this process as each task ends, so that later forks inherit what it does."""
    running: dict[int, tuple[int, IO[bytes], IO[bytes]]] = {}
    ended: dict[int, Ended] = {}

    def wait() -> None:
        child, status = os.wait()
        if child in running:  # The suite's import may have left a child of its own.
            index, reply, output = running.pop(child)
            value, code = _drain(reply), os.waitstatus_to_exitcode(status)
            is_done = bool(value) and code == 0
            ended[index] = Ended(json.loads(value) if is_done else None, code or int(not is_done), _drain(output))
            if then:
                then(ended[index])

    for index, task in enumerate(tasks):
        while len(running) >= processes:
            wait()
        reply, output = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        if not (child := forking.fork()):
            _run(task, reply, output, timeout_s)
        running[child] = index, reply, output
    while running:
        wait()
    return [ended[index] for index in range(len(tasks))]


def _run(task: Callable[[], object], reply: IO[bytes], output: IO[bytes], timeout_s: float) -> None:
    status, pid = 1, os.getpid()
    try:
        forking.die_with_parent()
        for fd in (1, 2):
            os.dup2(output.fileno(), fd)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, timeout_s)
        value = task()
        if os.getpid() == pid:  # The task may itself have forked.
            reply.write(json.dumps(value).encode())
            reply.flush()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _drain(file: IO[bytes]) -> str:
    with file:
        file.seek(0)
        return file.read(64 << 20).decode(errors="replace")
