"""Answer the parent's requests, one JSON line each way."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import json
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import caches, forking, gpu, helion_probe, imports, layout, loading, software, toolchain, triton_probe
from .active import Active, Reply
from .blocks import Blocks
from .suite import Declared, Incorrect, Refuse


def serve(request_fd: int, reply_fd: int) -> None:
    forking.die_with_parent()
    faulthandler.enable(all_threads=False)
    for fd in (request_fd, reply_fd):
        os.set_inheritable(fd, False)
    server = Server()
    with os.fdopen(request_fd, "rb") as requests, os.fdopen(reply_fd, "wb") as replies:
        for line in requests:
            reply = server.answer(**json.loads(line))
            if os.getpid() != server.pid:
                os._exit(0)  # The case forked, and its copy came back here.
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()
    os._exit(0)


class Server:
    """Each public method is a request. Those that are not here go to the active case."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self._root = self._toolchain = Path()
        self._files: set[Path] = set()
        self._cases: dict[str, list[Declared]] = {}
        self._forks: bool | None = None
        self._is_copy = False
        self._active: Active | None = None
        self._blocks: Blocks | None = None

    def answer(self, request: str, **arguments: Any) -> Reply:
        try:
            owner = next(part for part in (self, self._blocks, self._active) if hasattr(part, request))
            handler: Callable[..., Reply] = getattr(owner, request)
            return handler(**arguments)
        except Refuse as refusal:
            return {"refused": "declined", "reason": str(refusal) or "declined without a reason"}
        except Incorrect as fault:
            return {"refused": "incorrect", "reason": str(fault)}
        except BaseException as error:  # `sys.exit` in a case is that case's failure too.
            memory = isinstance(error, MemoryError) or any(
                words in str(error).lower() for words in ("out of memory", "can't allocate memory")
            )
            return {"refused": "crashed", "reason": self._explain(error), "memory": memory}

    def start(self, root: str, twin: str | None, scratch: str, files: list[str], seed: int) -> Reply:
        layout.settle()
        layout.scatter(seed)
        self._root, self._files = Path(root), {Path(file) for file in files}
        self._toolchain = Path(scratch) / "toolchain"
        caches.use(self._toolchain)
        imports.arrange(self._root, Path(twin) if twin else None, Path(scratch) / "bytecode")
        return {}

    def load(self, files: list[str]) -> Reply:
        for file in files:
            self._cases[file] = loading.load(Path(file), self._files)
        gc.freeze()  # Else a collection during a case would walk through all of torch.
        return {}

    def describe(self, file: str) -> Reply:
        self.load([file])
        cases = [loading.describe(case, self._root) for case in self._cases[file]]
        return {"cases": cases, "software": software.versions(everything=True)}

    def origins(self) -> Reply:
        return {"modules": imports.origins(), "libraries": imports.libraries()}

    def prime(self) -> Reply:
        self._forks = None
        caches.use(self._toolchain)
        toolchain.prime()
        gc.collect()
        gc.freeze()
        return {}

    def enter(self) -> Reply:
        """Go on as a copy, where that is safe. The original answers again only to say that the copy has ended."""
        if self._forks is None:
            self._forks = forking.is_safe()
        if not self._forks:
            return {"copy": None}
        child = forking.fork()
        if child:
            return {"exited": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}
        os.setpgid(0, 0)
        forking.die_with_parent()
        self.pid, self._is_copy = os.getpid(), True
        return {"copy": self.pid}

    def set_up(
        self, file: str, benchmark: str, params: dict[str, str], cache: str, seed: int, measures_compile: bool
    ) -> Reply:
        for declared in self._cases[file]:
            if declared.name == benchmark and loading.labels(declared, self._root) == params:
                layout.scatter(seed)
                self._active = Active(declared, Path(cache), self._root, measures_compile)
                self._blocks = Blocks(self._active)
                return self._active.after_set_up()
        raise LookupError("the suite declares other cases in each process; make its parameters the same every time")

    def leave(self) -> Reply:
        if self._is_copy:
            os._exit(0)
        if self._blocks is not None:
            self._blocks.close()
        self._active = self._blocks = None
        caches.forget_compiled()
        for probe in (helion_probe, triton_probe):
            with contextlib.suppress(Exception):  # They reach into private parts.
                probe.forget()
        gc.collect()
        gpu.release()
        return {}

    def _explain(self, error: BaseException) -> str:
        """The error, and the last line of the project's own code that led to it."""
        reason = " ".join("".join(traceback.format_exception_only(error)).split())[:1000]
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            file = Path(frame.filename)
            if file.is_relative_to(self._root) and not imports.INSTALLED.intersection(file.parts):
                if file.parent == Path(__file__).parent:
                    continue
                return f"{reason} (at {file.relative_to(self._root)}:{frame.lineno})"
        return reason
