"""One side of a comparison: its checkout, its cases, and the worker that runs them now."""

from __future__ import annotations

import hashlib
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, NamedTuple, cast

from regress.measure import wire
from regress.measure.process import POLL_S, Failure
from regress.measure.record import HEAD
from regress.measure.trees.tree import Tree
from regress.measure.workers.connection import Connection, Pending
from regress.measure.workers.launcher import Launcher
from regress.model.errors import RegressError
from regress.model.key import CaseId
from regress.model.launches import Launch
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.targets import TARGETS

#: Imports and priming are no case's fault, so a short --timeout does not cut them off.
LOAD_S: Final = 120.0
PRIME_S: Final = 600.0
LEAVE_S: Final = 30.0

STARTING: Final = "starting workers"


class DiscoveredCase(NamedTuple):
    file: Path
    info: wire.CaseInfo
    factor: float = 1.0  #: This converts the case's readings to `info`'s unit.


@dataclass
class Worker:
    """One process, and what it has been asked to do so far."""

    connection: Connection
    seed: int
    generation: int  #: The launcher's generation when the worker started.
    is_fork: bool = False
    files: set[Path] = field(default_factory=set)
    compilers: set[str] = field(default_factory=set)
    #: The loads and primings that have not been answered yet. A priming comes with the name of its compiler.
    starting: list[tuple[Pending[Any], str | None]] = field(default_factory=list)
    is_shared: bool = False  #: Its cases run in the worker itself, and not each in a child.


class Side:
    def __init__(self, tree: Tree, launcher: Launcher, options: Options) -> None:
        self.tree, self.name = tree, tree.name
        self.files: Mapping[Path, str] = {}  #: The suite's files, each with the name of its kind.
        self.cases: dict[CaseId, DiscoveredCase] = {}
        self.ambiguous: dict[CaseId, Note] = {}
        self.failures: dict[Path, Note] = {}  #: The files that did not load.
        self.job_caveats: list[Note] = []
        self.trial_caveats: list[Note] = []  #: About the case of the running trial.
        self.failure: Failure | None = None  #: What ended the running trial, if this side caused it.
        self.software: dict[str, str] = {}
        self.facts: dict[str, wire.Facts] = {}  #: Equal facts are stored once, since most cases have the same.
        self.used_sizes: set[str] = set()
        #: Under a target: what each case that has run gave, and its launches.
        self.recorded: dict[CaseId, tuple[wire.Recorded, tuple[Launch, ...]]] = {}
        self.target, self.timeout_s = "".join(options.target), options.timeout  #: A job has one target at most.
        self.programs = launcher.programs
        self.launcher, self._options = launcher, options
        self._folder = tree.scratch / "suite"
        self._worker: Worker | None = None
        self._interpreter: wire.Interpreter | None = None
        self._seed = 0
        self._wanted_files: list[Path] = []
        self._wanted_compilers: set[str] = set()
        self._unprimable: set[str] = set()

    @property
    def worker(self) -> Worker:
        assert self._worker is not None
        return self._worker

    @property
    def connection(self) -> Connection:
        return self.worker.connection

    @property
    def is_current(self) -> bool:
        worker = self._worker
        return bool(
            worker
            and worker.connection.alive
            and (worker.seed, worker.generation) == (self._seed, self.launcher.generation)
        )

    @property
    def inherits(self) -> bool:
        return self.worker.is_fork and self.launcher.shares_imports

    @property
    def hash_seed(self) -> int:
        return self.launcher.hash_seeds[self._seed]

    @property
    def installation(self) -> str:
        """Which Python it runs under, whatever the virtual environment."""
        return self._interpreter["installation"] if self._interpreter else ""

    @property
    def shares_worker(self) -> bool:
        return self._worker is not None and self._worker.is_shared

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Record a failure within the block as this side's, and let it end the trial."""
        try:
            yield
        except Failure as failure:
            self.failure = failure
            raise

    def ask(self, request: wire.Request[wire.R]) -> wire.R:
        return self.result(self.connection.send(request))

    def result(self, pending: Pending[wire.R]) -> wire.R:
        with self.blame():
            return pending.result()

    def start(self, seed: int) -> None:
        """Start a new interpreter, which has loaded nothing. This waits only for a side's first one."""
        self.close()
        self._seed, tree, flag = seed, self.tree, "--python" if self.name == HEAD else "--base-python"
        try:
            self._worker = Worker(self.launcher.start(tree, seed), seed, self.launcher.generation)
        except OSError as error:
            raise RegressError(f"{tree.python}: {error.strerror}. Give a Python interpreter to {flag}.") from None
        self.connection.allow(LOAD_S)
        if self._interpreter is None:
            try:
                self._interpreter = self.connection.ask(wire.DescribeInterpreter())
            except Failure as failure:
                raise RegressError(
                    f"{tree.python} cannot run suites: {failure}. Give Python 3.10 or later to {flag}."
                ) from None
            self.launcher.add_side(tree, self._interpreter)
        self._arrange()

    def report_imports(self, *, in_case: bool) -> bool:
        """False if the worker has inherited a package that it should have imported itself."""
        imports, self.connection.imports = self.connection.imports, []
        return self.launcher.record_imports(self.name, imports, is_fork=self.worker.is_fork, in_case=in_case)

    def expect_files(self) -> None:
        self.connection.send(wire.Expect(list(map(str, self.files))))

    def list_cases(self, file: Path) -> Pending[wire.Listing]:
        self.worker.files.add(file)
        self.connection.allow(max(self._options.timeout, LOAD_S))
        return self.connection.send(wire.ListCases(str(file), self.files[file]))

    def load(self, files: Mapping[Path, str]) -> None:
        """Have the present worker import these files. Raises Failure."""
        self.worker.files.update(files)
        self.connection.allow(max(self._options.timeout, LOAD_S))
        self.ask(wire.Load({str(file): kind for file, kind in files.items()}))

    def begin_trial(self, seed: int, cases: Iterable[CaseId], compilers: Collection[str]) -> None:
        """From now on, workers load only the files of `cases`, and prime only `compilers`."""
        needed = {self.cases[case].file for case in cases}
        self._seed, self._wanted_compilers = seed, set(compilers)
        self._wanted_files = [file for file in self.files if file in needed]

    def want_primed(self, compilers: Collection[str]) -> bool:
        """Have these primed from now on. True if the present worker lacks one of them."""
        self._wanted_compilers.update(compilers)
        self.launcher.want_primed(compilers, cold=self._options.measure_compile_time)
        return bool(self.compilers_to_prime(compilers))

    def compilers_to_prime(self, compilers: Iterable[str]) -> set[str]:
        return set(compilers) - self.worker.compilers - self._unprimable

    def prepare(self, *, may_fork: bool = True) -> None:
        """Begin to get a worker ready without waiting for it, so that two sides load at the same time."""
        may_fork = may_fork and not self.target  # A fork server has the real torch.
        if not self.is_current and not (may_fork and self._fork()):
            self.start(self._seed)
        assert self._interpreter is not None
        worker = self.worker
        if files := [file for file in self._wanted_files if file not in worker.files]:
            worker.files.update(files)
            worker.starting.append(
                (self.connection.send(wire.Load({str(file): self.files[file] for file in files})), None)
            )
        for compiler in sorted(
            self.compilers_to_prime(self._wanted_compilers), key=self._interpreter["compilers"].index
        ):
            worker.compilers.add(compiler)
            priming = self.connection.send(wire.Prime(compiler, self._options.measure_compile_time))
            worker.starting.append((priming, compiler))

    def wait(self) -> None:
        """Wait for what `prepare` began. Raises Failure."""
        while self._worker is not None and self._worker.starting:
            self._finish(*self._worker.starting.pop(0))

    def begin_entering(self) -> Pending[int | None]:
        self.connection.allow(LOAD_S)
        return self.connection.send(wire.Enter())

    def finish_entering(self, entering: Pending[int | None]) -> None:
        child = entering.result()
        self.worker.is_shared = child is None
        if child is not None:
            self.connection.begin_child(child)

    def set_up(self, case: CaseId, *, empty_cache: bool, measures_compile: bool, profiles: bool) -> Pending[wire.Ready]:
        """The case has caches of its own, which outlast the trial."""
        info, cache = self.cases[case].info, self._folder / hashlib.sha256(repr(case).encode()).hexdigest()[:16]
        if empty_cache:
            shutil.rmtree(cache, ignore_errors=True)
        self.connection.allow(info["timeout_s"] or self._options.timeout)
        return self.connection.send(wire.SetUp(info["handle"], str(cache), measures_compile, profiles))

    def begin_leaving(self, *, discard: bool) -> Pending[None] | None:
        """With `discard`, the case may have left a shared worker or its device in any state."""
        # A reply that is still to come belongs to a trial that the other side has ended.
        if not self.connection.alive or self.connection.pending or (discard and self.shares_worker):
            self.close()
            return None
        self.connection.thaw()
        self.connection.allow(LEAVE_S)
        return self.connection.send(wire.Leave())

    def finish_leaving(self, leaving: Pending[None]) -> None:
        try:
            while not leaving.is_done(POLL_S):
                pass
            if self.shares_worker:  # A child answers by ending.
                leaving.result()
            self.connection.end_child()
        except Failure:  # The case's values stand. The next case gets a new worker.
            self.close()

    def close(self) -> None:
        if self._worker is not None:
            self._worker.starting.clear()
            self.connection.close()

    def _fork(self) -> bool:
        self.close()
        while self._interpreter and (forked := self.launcher.fork(self.tree, self._interpreter, self._seed)):
            self._worker = Worker(
                forked.connection, self._seed, self.launcher.generation, True, compilers=forked.compilers
            )
            self.connection.allow(LOAD_S)
            try:
                blamed = self.connection.ask(wire.CheckInherited([str(self.tree.root), *self._arrange()]))
            except Failure:
                return False
            if blamed is None:
                return True
            self.close()
            self.launcher.stop_sharing(blamed)
        return False

    def _arrange(self) -> list[str]:
        """Point the worker at this checkout. Returns the roots of the project's other checkouts."""
        tree = self.tree
        foreign = sorted(map(str, {tree.other_root, tree.workspace} - {None, tree.root}))
        folders = str(tree.scratch), str(self._folder / "bytecode")
        tool_path = [str(Path(entry).absolute()) for entry in sys.path]
        sizes, timers = list(self._options.size), list(self._options.timer)
        arguments = shlex.split(self._options.suite_args or "")
        self.connection.send(
            wire.Start(str(tree.root), foreign, *folders, sizes, tool_path, arguments, timers, self._card())
        )
        self.expect_files()
        return foreign

    def _card(self) -> wire.Target | None:
        if (card := TARGETS.get(self.target)) is None:
            return None
        self.programs.mkdir(exist_ok=True)
        limits = {name: getattr(card, name) for name in wire.Target.__annotations__ if hasattr(card, name)}
        return cast(wire.Target, {**limits, "backend": "hip" if card.is_amd else "cuda", "folder": str(self.programs)})

    def _finish(self, pending: Pending[Any], compiler: str | None) -> None:
        self.connection.allow(max(self._options.timeout, PRIME_S if compiler else LOAD_S))
        try:
            with self.launcher.progress.activity("priming compilers" if compiler else STARTING):
                pending.result()
        except Failure as failure:
            self.close()
            if compiler is None:
                raise
            message = f"Priming {compiler} failed, so compile times include its start-up: {failure}"
            self.job_caveats.append(Note("unprimed", message))
            self._unprimable.add(compiler)
            self.prepare()
