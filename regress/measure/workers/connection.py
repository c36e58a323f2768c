"""regress's end of one worker: requests, replies, time limits and freezing."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Final, Generic

from regress.measure.process import POLL_S, Failure, Process, describe_exit
from regress.measure.wire import Import, Message, R, Request
from regress.measure.workers import machine
from regress.model.notes import Note
from regress.reaper import Reaper

FLOOD_BYTES: Final = 512 << 20
_LOCKED_OUT_S: Final = 0.5


class Pending(Generic[R]):
    """A request that has been sent. Replies come in order, so wait for the earlier ones first."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.message: Message | None = None

    def is_done(self, within_s: float) -> bool:
        if self.message is None:
            self.connection.receive(within_s)
        return self.message is not None

    def result(self) -> R:
        """Raises Failure."""
        blocked_s = 0.0
        while not self.is_done(POLL_S):
            blocked_s = blocked_s + POLL_S if self.connection.is_locked_out() else 0.0
            if blocked_s >= _LOCKED_OUT_S:
                raise self.connection.abandon("timeout", "it waits for a file lock that the other side holds")
        assert self.message is not None
        if "exited" in self.message:
            raise self.connection.death(self.message["exited"])
        if refusal := self.message.get("refusal"):
            raise Failure(refusal["code"], refusal["reason"], memory=refusal["out_of_memory"])
        reply: R = self.message["reply"]
        return reply


class Connection:
    def __init__(self, start: Callable[[Sequence[int]], Process], reaper: Reaper) -> None:
        """`start` is given the worker's ends of the two pipes."""
        self._reaper = reaper
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        try:
            self.process = start((requests, replies))
        except BaseException:
            os.close(self._requests)
            os.close(self._replies)
            raise
        finally:
            os.close(requests)
            os.close(replies)
        self.pid = self.process.pid  #: The process that answers now. It leads its process group.
        self.alive = True
        self.pending: deque[Pending[Any]] = deque()
        self.caveats: list[Note] = []  #: The worker sent these. Whoever takes them clears the list.
        self.imports: list[Import] = []  #: These are taken in the same way.
        self._received = b""
        self._limit_s = self._left_s = 0.0

    def allow(self, seconds: float) -> None:
        """Start a new time limit. Only time spent waiting for this worker counts."""
        self._limit_s = self._left_s = seconds
        self.process.forget_output()

    def ask(self, request: Request[R]) -> R:
        return self.send(request).result()

    def send(self, request: Request[R]) -> Pending[R]:
        pending = Pending[R](self)
        self.pending.append(pending)
        data = json.dumps([type(request).__name__, vars(request)]).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):  # `receive` says how the worker died.
            while data:
                data = data[os.write(self._requests, data) :]
        return pending

    def begin_child(self, pid: int) -> None:
        """From now on a child of the worker answers."""
        self.pid = pid
        self._reaper.watch(pid)

    def end_child(self) -> None:
        if self.pid != self.process.pid:
            self._reaper.end(self.pid)
            self.pid = self.process.pid

    def freeze(self) -> bool:
        return self._signal(signal.SIGSTOP)

    def thaw(self) -> bool:
        return self._signal(signal.SIGCONT)

    def close(self) -> None:
        if self.alive:
            self.alive = False
            self.end_child()
            self.process.close()
            os.close(self._requests)
            os.close(self._replies)

    def receive(self, seconds: float) -> None:
        """Hand the next answer to its request, if it comes within `seconds`."""
        start = time.monotonic()
        while b"\n" not in self._received:
            spent = time.monotonic() - start
            self._reaper.check_time()
            if self.process.printed > FLOOD_BYTES:
                raise self.abandon("crashed", f"flooded its output with over {FLOOD_BYTES >> 20} MB", quote=False)
            if spent >= self._left_s:
                raise self.abandon("timeout", f"no result within {self._limit_s:g} s; fix it or raise --timeout")
            if spent >= seconds:
                self._left_s -= spent
                if (status := self.process.poll()) is not None:  # A child of the dead worker holds the pipe open.
                    raise self.death(status)
                return
            if self.process.wait_for([self._replies], min(seconds, self._left_s) - spent):
                chunk = os.read(self._replies, 1 << 16)
                if not chunk:
                    raise self.death(self.process.finish(5))
                self._received += chunk
        self._left_s -= time.monotonic() - start
        line, _, self._received = self._received.partition(b"\n")
        try:
            message: Message = json.loads(line)
            self.caveats += [Note(*caveat) for caveat in message.get("caveats", ())]
            self.imports += message.get("imports", ())
        except (ValueError, TypeError, AttributeError):
            raise self.abandon("crashed", "wrote to a file descriptor that it does not own") from None
        self.pending.popleft().message = message

    def death(self, status: int | None) -> Failure:
        how = "closed its pipe to regress" if status is None else describe_exit(status)
        return self.abandon("crashed", f"the process {how}", memory=status == -signal.SIGKILL)

    def abandon(self, code: str, reason: str, *, quote: bool = True, memory: bool = False) -> Failure:
        """Close the worker, and return the failure for the caller to raise."""
        failure = Failure(code, reason + (self.process.last_words() if quote else ""), memory=memory)
        self.close()
        return failure

    def is_locked_out(self) -> bool:
        """Whether it waits for a file lock of another worker that is frozen or idle, and so will not let go."""
        holder = machine.lock_holder(self.pid)
        return (
            holder is not None and holder != self.pid and holder in self._reaper.groups and machine.only_waits(holder)
        )

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self.pid, number)
        except ProcessLookupError:
            return True  # The next request says how it died.
        except OSError:
            return False
        return True
