"""What a worker holds between two requests."""

from __future__ import annotations

import faulthandler
import json
import os
from collections.abc import Callable
from pathlib import Path

from ..wire import Message
from . import caveats
from .case import RunningCase
from .suites.kind import Declared, Project
from .system import forking
from .system.settings import Settings
from .system.third_party import Recorder


class ChildExited(Exception):
    """The child that ran a case has ended. The argument is its exit status."""


class State:
    def __init__(self, request_fd: int, reply_fd: int, serve: Callable[[State], None]) -> None:
        forking.die_with_parent()
        faulthandler.enable(all_threads=False)
        for fd in (request_fd, reply_fd):
            os.set_inheritable(fd, False)
        self.requests, self.replies = os.fdopen(request_fd, "rb"), os.fdopen(reply_fd, "wb")
        self.serve = serve  #: The worker's loop, which the handlers of `SetUp` and `Fork` enter again.
        self.pid = os.getpid()
        self.project = Project(Path(), Path())
        self.recorder = Recorder(Path(), ())
        self.toolchain = Path()  #: The folder for the compilers' caches outside any case.
        self.declared: dict[str, Declared] = {}  #: By `CaseInfo`'s handle.
        self.can_fork: bool | None = None  #: None until it is checked, and again after anything is loaded.
        self.is_child = False
        self.settings: Settings | None = None  #: As they were before the case, if the worker runs it itself.
        self.running: RunningCase | None = None

    @property
    def case(self) -> RunningCase:
        assert self.running is not None
        return self.running

    def send(self, message: Message) -> None:
        if os.getpid() != self.pid:
            os._exit(0)  # The case itself forked, and its child has returned into the worker's code.
        if found := caveats.take():
            message["caveats"] = found
        if imported := self.recorder.take():
            message["imports"] = imported
        self.replies.write(json.dumps(message).encode() + b"\n")
        self.replies.flush()
