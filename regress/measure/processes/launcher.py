"""Starts workers: as new interpreters, or as forks of an ancestor that has paid for the imports once.

A side's first worker is always a new interpreter. It tells which third-party packages the suite imports. If those are
slow to import, ancestors load them, and every later worker of either side is a fork of one. A fork imports the
project itself, so the sides share only files that are the same for both.

Forks of one process repeat its hash seed and the addresses of its libraries. Trials therefore alternate between two
ancestors, and each fork scatters its own heap before it loads anything (`worker/system/layout.py`).
"""

from __future__ import annotations

import os
import random
import socket
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from regress.measure.checkouts.checkout import Checkout
from regress.measure.processes.connection import Connection
from regress.measure.processes.process import Failure, ForkedProcess, Process
from regress.measure.progress import Progress
from regress.measure.worker.ancestor import Fork, Interpreter, Preload, primed
from regress.measure.worker.compilers import COMPILERS
from regress.measure.worker.system import forking
from regress.measure.worker.system.third_party import Import, package_of
from regress.reaper import Reaper

BOOT: Final = Path(__file__).parents[1] / "worker" / "boot.py"

ANCESTORS: Final = 2
#: Imports that take less in all are repeated in every trial, which then has a hash seed of its own.
WORTH_SHARING_S: Final = 0.3
_PRELOAD_S: Final = 600.0


def new_seed() -> int:
    return random.SystemRandom().randrange(10**9, 2**32)  # Always ten digits, in the environment as well.


@dataclass
class _Ancestor:
    connection: Connection
    channel: socket.socket
    remote_channel: int  #: The number of the socket's other end, in the ancestor.
    seed: int
    imports: int = 0  #: How many of the launcher's it has made.
    compilers: set[str] = field(default_factory=set)
    children: list[Connection] = field(default_factory=list)


class Forked(NamedTuple):
    connection: Connection
    compilers: set[str]  #: Those that are primed.


class Launcher:
    def __init__(self, reaper: Reaper, progress: Progress) -> None:
        self.progress = progress
        #: Grows when workers that are alive should give way to new ones.
        self.generation = 0
        self._reaper = reaper
        self._imports: dict[tuple[str, ...], Import] = {}  #: In the order in which they were first made.
        self._packages: dict[str, Import] = {}  #: The first import of each.
        self._compilers: set[str] = set()
        self._unshared: set[str] = set()  #: Packages, and primings, that each worker must do itself.
        self._installations: set[str] = set()
        self._ancestors: list[_Ancestor] = []
        self._turns: dict[int, int] = {}  #: For each trial's seed, the number of its ancestor.

    def start(self, checkout: Checkout, seed: int, extra_fds: Sequence[int] = ()) -> Connection:
        """A new interpreter. Raises OSError if it cannot be started."""

        def start(pipes: Sequence[int]) -> Process:
            command = [checkout.python, str(BOOT), *(f"{pipe:04}" for pipe in pipes)]
            return Process(command, checkout.cwd, self._environ(checkout, seed), self._reaper, [*pipes, *extra_fds])

        return Connection(start, self._reaper)

    def fork(self, checkout: Checkout, interpreter: Interpreter, seed: int) -> Forked | None:
        """None where there is nothing worth sharing. Both sides get the same ancestor for one `seed`."""
        while self._shares:
            if not self._preload(checkout):
                continue
            ancestor = self._ancestors[self._turns.setdefault(seed, len(self._turns) % ANCESTORS)]
            try:
                return Forked(self._fork(ancestor, checkout, interpreter), set(ancestor.compilers))
            except (Failure, OSError):  # Something has killed it, as when memory ran out.
                self.stop_sharing(*self._packages)
        return None

    def meet(self, interpreter: Interpreter) -> None:
        """Sides under different installations of Python share nothing."""
        self._installations.add(interpreter["installation"])

    def learn(self, imports: Iterable[Import], *, is_fork: bool, in_case: bool) -> bool:
        """Take note of a worker's imports. False if it has inherited a package that it would have loaded otherwise."""
        new_s, is_sound = 0.0, True
        for each in imports:
            package = package_of(each["name"])
            first, key = self._packages.setdefault(package, each), (each["name"], *each["fromlist"])
            if package in self._unshared:
                continue
            # A worker that loads only some files may not have set all the variables that the first one had.
            agrees = (
                first["variables"].items() >= each["variables"].items()
                if is_fork or in_case
                else first["variables"] == each["variables"]
            )
            if first["file"] != each["file"] or (each["name"] == first["name"] and not agrees):
                self.stop_sharing(package)
                is_sound = is_sound and not is_fork
            elif key not in self._imports and agrees and each["seconds"] > 0.005:
                self._imports[key] = each
                new_s += each["seconds"]
        if in_case and new_s > WORTH_SHARING_S and self._shares:  # Every other case might pay for them again.
            self.generation += 1
        return is_sound

    def want_primed(self, compilers: Iterable[str]) -> None:
        """Ancestors prime those that they can. Priming would start an accelerator, after which nothing forks."""
        can = {name for name in compilers if name in self._packages and self._unshared.isdisjoint({name, primed(name)})}
        if can - self._compilers and self._shares and not forking.has_accelerator():
            self._compilers |= can
            self.generation += 1

    def stop_sharing(self, *packages: str) -> None:
        """The present ancestors live on until the job ends, since their workers would die with them."""
        self._unshared.update(packages)
        self._imports = {key: each for key, each in self._imports.items() if package_of(key[0]) not in packages}
        self._compilers = {name for name in self._compilers if self._unshared.isdisjoint({name, primed(name)})}
        self.generation += bool(self._ancestors)
        for ancestor in self._ancestors:
            ancestor.channel.close()
            if not any(child.alive for child in ancestor.children):
                ancestor.connection.close()
        self._ancestors = []

    @property
    def _shares(self) -> bool:
        seconds = sum(each["seconds"] for each in self._imports.values())
        return sys.platform == "linux" and len(self._installations) == 1 and seconds > WORTH_SHARING_S

    def _preload(self, checkout: Checkout) -> bool:
        """Bring all ancestors up to date at once. False if something turned out not to be shareable."""
        self._ancestors += [self._new_ancestor(checkout) for _ in range(ANCESTORS - len(self._ancestors))]
        imports, toolchain = list(self._imports.values()), str(self._reaper.scratch / "toolchain")
        compilers = [name for name in COMPILERS if name in self._compilers]
        behind = [each for each in self._ancestors if each.imports < len(imports) or each.compilers != self._compilers]
        pending = [each.connection.send(Preload(imports[each.imports :], compilers, toolchain)) for each in behind]
        for ancestor, reply in zip(behind, pending, strict=True):
            ancestor.connection.allow(_PRELOAD_S)
            primes = ancestor.compilers != self._compilers
            try:
                with self.progress.activity("priming compilers" if primes else "importing"):
                    blamed = [name] if (name := reply.result()) else []
            except Failure:
                blamed = list(map(primed, compilers)) or list(self._packages)
            if blamed:
                self.stop_sharing(*blamed)
                return False
            ancestor.imports, ancestor.compilers = len(imports), set(compilers)
        return True

    def _new_ancestor(self, checkout: Checkout) -> _Ancestor:
        seed, (ours, theirs) = new_seed(), socket.socketpair()
        with theirs:
            return _Ancestor(self.start(checkout, seed, [theirs.fileno()]), ours, theirs.fileno(), seed)

    def _fork(self, ancestor: _Ancestor, checkout: Checkout, interpreter: Interpreter) -> Connection:
        ended = [child.process.pid for child in ancestor.children if not child.alive]
        ancestor.children = [child for child in ancestor.children if child.alive]
        environ = dict(self._environ(checkout, ancestor.seed))

        def start(pipes: Sequence[int]) -> Process:
            ours, theirs = os.pipe()
            try:
                socket.send_fds(ancestor.channel, [b"."], [*pipes, theirs])
            finally:
                os.close(theirs)
            ancestor.connection.allow(_PRELOAD_S)
            pid = ancestor.connection.ask(Fork(ancestor.remote_channel, environ, str(checkout.cwd), interpreter, ended))
            return ForkedProcess(pid, os.fdopen(ours, "rb"), self._reaper)

        ancestor.children.append(Connection(start, self._reaper))
        return ancestor.children[-1]

    def _environ(self, checkout: Checkout, seed: int) -> Mapping[str, str]:
        fixed = {**self._reaper.marker, "PYTHONHASHSEED": str(seed)}
        return {"TORCHINDUCTOR_COMPILE_THREADS": "1", **checkout.environ, **fixed}
