"""Starts workers: as new interpreters, or as forks of a fork server.

A side's first worker is always a new interpreter. It lists the cases, and tells which third-party packages the suite
imports. Later workers of both sides are forks of one server, and so have Python at the same addresses: two new
interpreters ran the same loop up to 4% apart. A fork imports the project itself, so the sides share only files that are
the same for both.

Forks of one process repeat its hash seed and its addresses, so each trial has a new server. But where the packages are
slow to import, the first workers give the first trial. Later trials alternate between two servers that have loaded the
packages, and those that confirm a change come from new ones. Each fork scatters its own heap before it loads anything
(`worker/system/layout.py`).
"""

from __future__ import annotations

import os
import random
import socket
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from regress.measure.process import Failure, ForkedProcess, Process
from regress.measure.shared.packages import package_of
from regress.measure.shared.resources import has_accelerator
from regress.measure.trees.sources import same
from regress.measure.trees.tree import Tree, counterpart
from regress.measure.trees.watch import Watch
from regress.measure.wire import PRIMING, Fork, Import, Interpreter, Preload
from regress.measure.workers.connection import Connection
from regress.measure.workers.startup import startup_of
from regress.progress import Progress
from regress.reaper import Reaper

BOOT: Final = Path(__file__).parents[1] / "worker" / "boot.py"

FORK_SERVERS: Final = 2
#: If the imports take less than this in all, every worker makes them itself.
WORTH_SHARING_S: Final = 0.3
_PRELOAD_S: Final = 600.0

#: Imports in the order in which they were first made. The key is the module, and the names taken from it.
_Imports = dict[tuple[str, ...], Import]


def new_seed() -> int:
    return random.SystemRandom().randrange(10**9, 2**32)  # Always ten digits, in the environment as well.


@dataclass
class _ForkServer:
    connection: Connection
    channel: socket.socket
    remote_channel: int  #: The number of the socket's other end, in the fork server.
    seed: int
    imports: _Imports = field(default_factory=dict)
    compilers: set[str] = field(default_factory=set)
    children: list[Connection] = field(default_factory=list)


class ForkedWorker(NamedTuple):
    connection: Connection
    compilers: set[str]  #: Those that are primed.


class Launcher:
    def __init__(self, reaper: Reaper, progress: Progress, *, forks: bool = True) -> None:
        """Without `forks`, every worker is a new interpreter."""
        self.progress, self._forks = progress, forks
        #: Grows when workers that are alive should give way to new ones.
        self.generation = 0
        #: For each trial's seed, the hash seed that its workers really have. A fork has its fork server's.
        self.hash_seeds: dict[int, int] = {}
        self.programs = reaper.scratch / "programs"  #: What is compiled for a target lies here, for all sides.
        self._reaper = reaper
        self._asked: dict[str, _Imports] = {}  #: By side.
        self._trees: dict[str, Tree] = {}  #: By side.
        self._compilers: set[str] = set()
        self._is_cold = False  #: Priming must prepare for cold compiles that are timed.
        self._unshared: set[str] = set()  #: Packages, and primings, that each worker must do itself.
        self._startups: set[Hashable] = set()
        self._servers: list[_ForkServer] = []
        self._retired: list[_ForkServer] = []
        self._server_count = FORK_SERVERS
        self._turns: dict[int, int] = {}  #: For each trial's seed, the number of its fork server.

    def start(self, tree: Tree, seed: int, extra_fds: Sequence[int] = ()) -> Connection:
        """A new interpreter. Raises OSError if it cannot be started."""

        def start(pipes: Sequence[int]) -> Process:
            command = [tree.python, str(BOOT), *(f"{pipe:04}" for pipe in pipes)]
            return Process(command, tree.cwd, self._environ(tree, seed), self._reaper, [*pipes, *extra_fds])

        self.hash_seeds[seed] = seed
        return Connection(start, self._reaper)

    def fork(self, tree: Tree, interpreter: Interpreter, seed: int) -> ForkedWorker | None:
        """None where the sides cannot be forks. Both get the same fork server for one `seed`."""
        if seed not in self._turns and not self.shares_imports:
            self._retire()
        while self.can_fork:
            if not self._preload(tree):
                continue
            server = self._servers[self._turns.setdefault(seed, len(self._turns)) % len(self._servers)]
            self.hash_seeds[seed] = server.seed
            try:
                return ForkedWorker(self._fork(server, tree, interpreter), set(server.compilers))
            except (Failure, OSError):  # Something has killed it, as when memory ran out.
                self._share_less(self._packages())
        return None

    @property
    def can_fork(self) -> bool:
        return self._forks and sys.platform == "linux" and len(self._startups) == 1

    def add_side(self, tree: Tree, interpreter: Interpreter) -> None:
        """This replaces any earlier side of that name."""
        self._asked[tree.name], self._trees[tree.name] = {}, tree
        self._startups.add(startup_of(interpreter))

    def record_imports(self, side: str, imports: Sequence[Import], *, is_fork: bool, in_case: bool) -> bool:
        """Take note of a worker's imports. False if it has inherited a package that it would have loaded otherwise."""
        if not imports:
            return True
        asked, before_s, is_sound = self._asked[side], _seconds(self._common_imports()), True
        for each in imports:
            package = package_of(each["name"])
            first = next((other for other in asked.values() if package_of(other["name"]) == package), each)
            if package not in self._unshared and each["is_first"] and not _is_same_import(first, each):
                self.stop_sharing(package)
                is_sound = is_sound and not is_fork
            elif _is_same_import(first, each):
                asked.setdefault((each["name"], *each["fromlist"]), each)
        # Until the next trial, every other case might pay for them again.
        if in_case and _seconds(self._common_imports()) - before_s > WORTH_SHARING_S and self.shares_imports:
            self.generation += 1
        return is_sound

    def want_primed(self, compilers: Iterable[str], *, cold: bool) -> None:
        """Have the fork servers prime these, unless that would start an accelerator, which no fork survives."""
        self._is_cold |= cold
        can = {n for n in self._packages().intersection(compilers) if PRIMING.format(n) not in self._unshared}
        if can - self._compilers and self.shares_imports and not has_accelerator():
            self._compilers |= can
            self.generation += 1

    def renew(self, count: int) -> None:
        """From now on, trials take turns among `count` new fork servers."""
        self._retire()
        self._server_count = count

    def stop_sharing(self, *packages: str) -> None:
        self._unshared.update(packages)
        self._retire()

    def stop_sharing_all(self) -> None:
        self.stop_sharing(*self._packages())

    def close(self) -> None:
        for server in (*self._retired, *self._servers):
            server.channel.close()
            server.connection.close()

    def _share_less(self, blamed: Iterable[str]) -> None:
        """After a fork server has failed. If it had loaded nothing, there are no more forks."""
        self._forks = self.shares_imports
        self.stop_sharing(*blamed)

    def _retire(self) -> None:
        """A fork server lives on while any of its workers does, since they would die with it."""
        self._compilers = {
            name for name in self._compilers & self._packages() if PRIMING.format(name) not in self._unshared
        }
        self.generation += bool(self._servers)
        for server in (*self._retired, *self._servers):
            server.channel.close()
            if not any(child.alive for child in server.children):
                server.connection.close()
        self._retired = [server for server in (*self._retired, *self._servers) if server.connection.alive]
        self._servers = []

    def _common_imports(self) -> _Imports:
        """What every side imports alike. A package that only one imports may change how the others behave."""
        first, *others = self._asked.values()
        return {
            key: each
            for key, each in first.items()
            if package_of(key[0]) not in self._unshared
            and all(key in o and _is_same_import(o[key], each) for o in others)
        }

    def _imported_differently(self) -> set[str]:
        first, *others = self._asked.values()
        pairs = ((each, other[key]) for key, each in first.items() for other in others if key in other)
        return {package_of(one["name"]) for one, other in pairs if not _is_same_import(one, other)}

    def _packages(self) -> set[str]:
        return {package_of(key[0]) for key in self._common_imports()}

    @property
    def shares_imports(self) -> bool:
        return self.can_fork and _seconds(self._common_imports()) > WORTH_SHARING_S

    def _preload(self, tree: Tree) -> bool:
        """Bring all fork servers up to date at once. False if something turned out not to be shareable."""
        imports, count = (self._common_imports(), self._server_count) if self.shares_imports else ({}, 1)
        loaded = [item for server in self._servers for item in server.imports.items()]
        if any(key not in imports or not _is_same_import(imports[key], each) for key, each in loaded):
            self._retire()
        trees = [tree, *(each for each in self._trees.values() if each.name != tree.name and each.cwd.is_dir())]
        self._servers += [self._new_server(trees[n % len(trees)]) for n in range(len(self._servers), count)]
        compilers = self._compilers if imports else set()
        behind = [each for each in self._servers if len(each.imports) < len(imports) or each.compilers != compilers]
        if not behind:
            return True
        with closing(Watch({folder for each in trees for folder in (each.root, each.cwd)})) as watch:
            is_loaded, opened = self._load(behind, imports, compilers), watch.take()
        if is_loaded and opened and any(_differs(file, trees) for file in opened.files):
            self.stop_sharing_all()  # A package reads a file of settings as it loads, such as `matplotlibrc`.
            return False
        return is_loaded

    def _load(self, behind: Sequence[_ForkServer], imports: _Imports, compilers: set[str]) -> bool:
        toolchain, unshared = (
            str(self._reaper.scratch / "toolchain"),
            sorted(self._unshared | self._imported_differently()),
        )
        missing = [[imports[key] for key in imports if key not in each.imports] for each in behind]
        requests = [Preload(each, sorted(compilers), toolchain, self._is_cold, unshared) for each in missing]
        pending = [server.connection.send(request) for server, request in zip(behind, requests, strict=True)]
        for server, reply in zip(behind, pending, strict=True):
            server.connection.allow(_PRELOAD_S)
            primes = server.compilers != compilers
            try:
                with self.progress.activity("priming compilers" if primes else "importing"):
                    blamed = [name] if (name := reply.result()) else []
            except Failure:
                blamed = list(map(PRIMING.format, compilers)) or list(self._packages())
            if blamed:
                self._share_less(blamed)
                return False
            server.imports, server.compilers = imports, set(compilers)
        return True

    def _new_server(self, tree: Tree) -> _ForkServer:
        seed, (ours, theirs) = new_seed(), socket.socketpair()
        with theirs:
            return _ForkServer(self.start(tree, seed, [theirs.fileno()]), ours, theirs.fileno(), seed)

    def _fork(self, server: _ForkServer, tree: Tree, interpreter: Interpreter) -> Connection:
        ended = [child.process.pid for child in server.children if not child.alive]
        server.children = [child for child in server.children if child.alive]
        environ = {**interpreter["environ"], "PYTHONHASHSEED": str(server.seed)}

        def start(pipes: Sequence[int]) -> Process:
            ours, theirs = os.pipe()
            try:
                socket.send_fds(server.channel, [b"."], [*pipes, theirs])
            finally:
                os.close(theirs)
            server.connection.allow(_PRELOAD_S)
            pid = server.connection.ask(Fork(server.remote_channel, environ, str(tree.cwd), interpreter, ended))
            return ForkedProcess(pid, os.fdopen(ours, "rb"), self._reaper)

        server.children.append(Connection(start, self._reaper))
        return server.children[-1]

    def _environ(self, tree: Tree, seed: int) -> Mapping[str, str]:
        fixed = {**self._reaper.marker, "PYTHONHASHSEED": str(seed)}
        return {"TORCHINDUCTOR_COMPILE_THREADS": "1", **tree.environ, **fixed}


def _is_same_import(one: Import, other: Import) -> bool:
    return (one["file"], one["variables"]) == (other["file"], other["variables"])


def _differs(file: Path, trees: Sequence[Tree]) -> bool:
    root = max((each.root for each in trees if file.is_relative_to(each.root)), key=lambda root: len(root.parts))
    return not all(same(file, counterpart(file, root, each.root)) for each in trees)


def _seconds(imports: _Imports) -> float:
    return sum(each["seconds"] for each in imports.values())
