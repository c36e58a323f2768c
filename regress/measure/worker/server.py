"""The worker's loop, and the requests that take it from its start to a case and back."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import json
import os
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, cast

from . import compilers, protocol, suites
from .case import Ready, RunningCase, seed_generators
from .compilers import caches
from .protocol import Message, Refusal, Request
from .suites import api
from .suites.api import Incorrect, Refuse
from .suites.kind import Declared, Project, Subject
from .system import forking, gpu_state, imports, layout, versions
from .system.third_party import Recorder


def serve(request_fd: int, reply_fd: int) -> None:
    forking.die_with_parent()
    faulthandler.enable(all_threads=False)
    Server(request_fd, reply_fd).serve()


class _CopyEnded(Exception):
    """With its exit status."""


class Server:
    def __init__(self, request_fd: int, reply_fd: int) -> None:
        for fd in (request_fd, reply_fd):
            os.set_inheritable(fd, False)
        self._requests, self._replies = os.fdopen(request_fd, "rb"), os.fdopen(reply_fd, "wb")
        self.pid = os.getpid()
        self.project = Project(Path(), Path())
        self.recorder = Recorder(Path(), ())
        self.toolchain = Path()  #: The compilers' caches outside any case.
        self.declared: dict[str, Declared] = {}  #: By `CaseInfo`'s handle.
        self.forks: bool | None = None
        self.is_copy = False
        self.running: RunningCase | None = None

    @property
    def case(self) -> RunningCase:
        assert self.running is not None
        return self.running

    def load(self, file: str, kind: str) -> list[tuple[str, Declared]]:
        with self.recorder.recording():
            cases = suites.KINDS[kind].load(Path(file), self.project)
        found = [(json.dumps([file, each.suite, each.name, sorted(each.params.items())]), each) for each in cases]
        self.declared.update(found)
        self.forks = None
        gc.freeze()  # Else a collection during a case would walk through all of torch.
        return found

    def serve(self) -> None:
        """Answer requests until one ends the running case. With no more to come, the process ends."""
        while line := self._requests.readline():
            request = protocol.decode(line)
            if isinstance(request, TearDown):
                return
            try:
                message = Message(reply=request.answer(self))
            except _CopyEnded as ended:
                message = Message(exited=ended.args[0])
            except BaseException as error:  # `sys.exit` in a case is that case's failure too.
                message = Message(refusal=self._refusal(error))
            self.send(message)
        os._exit(0)

    def send(self, message: Message) -> None:
        if os.getpid() != self.pid:
            os._exit(0)  # The case forked, and its copy came back here.
        if caveats := protocol.take_caveats():
            message["caveats"] = caveats
        if imported := self.recorder.take():
            message["imports"] = imported
        self._replies.write(json.dumps(message).encode() + b"\n")
        self._replies.flush()

    def close(self) -> None:
        self._requests.close()
        self._replies.close()

    def _refusal(self, error: BaseException) -> Refusal:
        if isinstance(error, Refuse):
            return Refusal(code="declined", reason=str(error) or "declined without a reason", out_of_memory=False)
        if isinstance(error, Incorrect):
            return Refusal(code="incorrect", reason=str(error), out_of_memory=False)
        memory = isinstance(error, MemoryError) or any(
            words in str(error).lower() for words in ("out of memory", "can't allocate memory")
        )
        return Refusal(code="crashed", reason=self._explained(error), out_of_memory=memory)

    def _explained(self, error: BaseException) -> str:
        """The error, and the last line of the project's own code that led to it."""
        reason = " ".join("".join(traceback.format_exception_only(error)).split())[:1000]
        root, worker = self.project.root, Path(__file__).parent
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            file = Path(frame.filename)
            if imports.in_tree(file, root) and not file.is_relative_to(worker):
                return f"{reason} (at {file.relative_to(root)}:{frame.lineno})"
        return reason


@dataclass(frozen=True)
class Start(Request[None]):
    root: str
    foreign_roots: list[str]  #: Other checkouts of the project, at which an editable install may point.
    scratch: str
    bytecode: str
    sizes: list[str]

    def answer(self, server: Server) -> None:
        layout.settle()
        layout.scatter()
        server.project = Project(Path(self.root), Path(self.scratch), self.sizes)
        server.toolchain = Path(self.scratch) / "toolchain"
        caches.use(server.toolchain)
        imports.arrange(Path(self.root), list(map(Path, self.foreign_roots)), Path(self.bytecode))
        sys.modules["regress"] = api.as_module(Path(self.root))
        server.recorder = Recorder(Path(self.root), {"TMPDIR", *caches.FOLDERS})


@dataclass(frozen=True)
class Survey(Request[dict[str, str]]):
    """Which files are suites, and of which kind. Nothing is imported into this worker."""

    paths: list[str]  #: Files and folders. With none, the usual places from the working directory.

    def answer(self, server: Server) -> dict[str, str]:
        found = suites.survey(list(map(Path, self.paths)), Path.cwd(), server.project.root)
        return {str(file): kind.name for file, kind in found.items()}


class CaseInfo(TypedDict):
    handle: str  #: Names the case in every worker of its side.
    suite: str | None
    benchmark: str
    params: dict[str, str]
    source: str | None
    metric: str
    unit: str
    better: str | None
    timeout_s: float | None


class Listing(TypedDict):
    cases: list[CaseInfo]
    software: dict[str, str]
    used_sizes: list[str]


@dataclass(frozen=True)
class Load(Request[None]):
    files: list[list[str]]  #: Each with the name of its kind.

    def answer(self, server: Server) -> None:
        for file, kind in self.files:
            server.load(file, kind)


@dataclass(frozen=True)
class ListCases(Request[Listing]):
    """Load one file."""

    file: str
    kind: str

    def answer(self, server: Server) -> Listing:
        return Listing(
            cases=[_info(handle, declared) for handle, declared in server.load(self.file, self.kind)],
            software=versions.versions(everything=True),
            used_sizes=sorted(server.project.used_sizes),
        )


def _info(handle: str, declared: Declared) -> CaseInfo:
    return CaseInfo(
        handle=handle,
        suite=declared.suite,
        benchmark=declared.name,
        params=dict(declared.params),
        source=declared.source(),
        metric=declared.metric,
        unit=declared.unit,
        better=declared.better,
        timeout_s=declared.timeout_s,
    )


@dataclass(frozen=True)
class Expect(Request[None]):
    """Before any is loaded: all files of the suite, since one may import another."""

    files: list[str]

    def answer(self, server: Server) -> None:
        importlib.invalidate_caches()  # Head's files may just have been laid over base's.
        server.project.suite_files.update(map(Path, self.files))


class Origins(TypedDict):
    modules: dict[str, str]  #: The file of each.
    libraries: list[str]


@dataclass(frozen=True)
class ListOrigins(Request[Origins]):
    def answer(self, server: Server) -> Origins:
        return Origins(modules=imports.origins(), libraries=imports.libraries())


@dataclass(frozen=True)
class Prime(Request[None]):
    """Pay a compiler's one-off costs, so that no case does."""

    compiler: str
    cold: bool  #: For cold compiles that are timed.

    def answer(self, server: Server) -> None:
        server.forks = None
        caches.use(server.toolchain)
        compilers.prime(self.compiler, cold=self.cold)
        gc.collect()
        gc.freeze()


@dataclass(frozen=True)
class Enter(Request["int | None"]):
    """Go on as a copy, where that is safe, and give its process id. The original then only says that it has ended."""

    def answer(self, server: Server) -> int | None:
        if server.forks is None:
            # Each copy would have to start the device again, which takes longer than most cases.
            server.forks = not forking.has_accelerator() and forking.is_safe()
        if not server.forks:
            return None
        if child := forking.fork():
            raise _CopyEnded(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os.setpgid(0, 0)
        forking.die_with_parent()
        server.pid, server.is_copy = os.getpid(), True
        return server.pid


@dataclass(frozen=True)
class SetUp(Request[Ready]):
    """Set a case up, and answer requests about it until `TearDown`.

    Harnesses such as pytest call the benchmark, and cannot be called by it. So the reply is sent from within the
    harness, while its fixtures are alive, and what `answer` returns or raises at last is the reply to `TearDown`.
    """

    handle: str
    cache: str
    measures_compile: bool

    def answer(self, server: Server) -> Ready:
        declared = server.declared.get(self.handle)
        if declared is None:
            raise LookupError("the suite declares other cases in each process; make its parameters the same every time")
        layout.scatter()
        monitor = compilers.Monitor(Path(self.cache), server.project.root, self.measures_compile)

        def measure(subject: Subject) -> None:
            server.recorder.stop()
            if server.running is not None:
                raise RuntimeError("the case times more than one thing")
            server.running = RunningCase(subject, declared, monitor)
            server.send(Message(reply=server.running.ready()))
            server.serve()
            server.running.close()

        seed_generators()
        with server.recorder.recording():
            declared.enter(measure)
        if server.running is None:
            raise RuntimeError("the case ended without timing anything")
        return cast("Ready", None)


@dataclass(frozen=True)
class TearDown(Request[None]):
    """Let the harness finish the case. It may still fail, as by an assertion."""


@dataclass(frozen=True)
class Leave(Request[None]):
    """Forget the case. A copy ends."""

    def answer(self, server: Server) -> None:
        if server.is_copy:
            os._exit(0)
        server.running = None
        compilers.forget()
        gc.collect()
        gpu_state.release()
