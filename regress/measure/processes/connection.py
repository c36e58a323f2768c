"""The parent's end of one worker: requests, replies, time limits and freezing."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from regress.measure.processes.process import POLL_S, Failure, Process, describe_exit
from regress.reaper import Reaper

Reply = dict[str, Any]

BOOT: Final = Path(__file__).parents[1] / "worker" / "boot.py"
FLOOD_BYTES: Final = 512 << 20


class Connection:
    def __init__(self, python: str, cwd: Path, environ: Mapping[str, str], reaper: Reaper) -> None:
        self._reaper = reaper
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        try:
            command = [python, str(BOOT), f"{requests:04}", f"{replies:04}"]
            self.process = Process(command, cwd, environ, reaper, (requests, replies))
        finally:
            os.close(requests)
            os.close(replies)
        self.pid = self.process.pid  #: Of the process that answers now, which leads its process group.
        self.alive = True
        self.unanswered = 0  #: Requests whose replies are still to come.
        self._received = b""
        self._limit_s = self._left_s = 0.0

    def allow(self, seconds: float) -> None:
        """Start a new time limit. Only time spent waiting for this worker counts."""
        self._limit_s = self._left_s = seconds
        self.process.forget_output()

    def ask(self, request: str, **arguments: object) -> Reply:
        self.send(request, **arguments)
        return self.receive()

    def send(self, request: str, **arguments: object) -> None:
        self.unanswered += 1
        with contextlib.suppress(BrokenPipeError):  # `receive` says how the worker died.
            os.write(self._requests, json.dumps({"request": request, **arguments}).encode() + b"\n")

    def receive(self) -> Reply:
        while (reply := self.poll(POLL_S)) is None:
            pass
        return reply

    def poll(self, seconds: float) -> Reply | None:
        """The reply, if it comes within `seconds`."""
        reply = self._read(seconds)
        if reply is None:
            return None
        if "exited" in reply:
            raise self._died(reply["exited"])
        if "refused" in reply:
            raise Failure(reply["refused"], reply["reason"], memory=reply.get("memory", False))
        return reply

    def enter(self) -> bool:
        """Begin a case. True if it runs in a copy of the worker, and so leaves no trace in it."""
        copy = self.ask("enter")["copy"]
        if copy is not None:
            self.pid = copy
            self._reaper.watch(copy)
        return copy is not None

    def leave(self) -> None:
        self.thaw()
        self.allow(30)
        self.send("leave")
        while self._read(POLL_S) is None:
            pass
        self._end_copy()

    def freeze(self) -> bool:
        return self._signal(signal.SIGSTOP)

    def thaw(self) -> bool:
        return self._signal(signal.SIGCONT)

    def close(self) -> None:
        if self.alive:
            self.alive = False
            self._end_copy()
            self.process.close()
            os.close(self._requests)
            os.close(self._replies)

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self.pid, number)
        except ProcessLookupError:
            return True  # The next request says how it died.
        except OSError:
            return False
        return True

    def _end_copy(self) -> None:
        if self.pid != self.process.pid:
            self._reaper.end(self.pid)
            self.pid = self.process.pid

    def _read(self, seconds: float) -> Reply | None:
        start = time.monotonic()
        while b"\n" not in self._received:
            spent = time.monotonic() - start
            self._reaper.check_time()
            if self.process.printed > FLOOD_BYTES:
                raise self._broken("crashed", f"flooded its output with over {FLOOD_BYTES >> 20} MB", quote=False)
            if spent >= self._left_s:
                raise self._broken("timeout", f"no result within {self._limit_s:g} s; fix it or raise --timeout")
            if spent >= seconds:
                self._left_s -= spent
                if (status := self.process.poll()) is not None:  # A child of the dead worker holds the pipe open.
                    raise self._died(status)
                return None
            if self.process.wait_for([self._replies], min(seconds, self._left_s) - spent):
                chunk = os.read(self._replies, 1 << 16)
                if not chunk:
                    raise self._died(self.process.finish(5))
                self._received += chunk
        self._left_s -= time.monotonic() - start
        self.unanswered -= 1
        line, _, self._received = self._received.partition(b"\n")
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError):
            raise self._broken("crashed", "wrote to a file descriptor that it does not own") from None

    def _died(self, status: int | None) -> Failure:
        how = "closed its pipe to regress" if status is None else describe_exit(status)
        return self._broken("crashed", f"the process {how}", memory=status == -signal.SIGKILL)

    def _broken(self, code: str, reason: str, *, quote: bool = True, memory: bool = False) -> Failure:
        failure = Failure(code, reason + (self.process.last_words() if quote else ""), memory=memory)
        self.close()
        return failure
