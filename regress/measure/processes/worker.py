"""One side's workers: start them, load the suite, prime the toolchain, and enter a case."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from regress.measure.checkouts.checkout import Checkout
from regress.measure.discovery import DiscoveredCase
from regress.measure.processes.connection import Connection
from regress.measure.processes.process import Failure
from regress.measure.record import HEAD
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import Note
from regress.reaper import Reaper

#: Imports and priming are no case's fault, so a short --timeout does not cut them off.
LOAD_S: Final = 120.0
PRIME_S: Final = 600.0


class Worker:
    def __init__(self, tree: Checkout, files: Sequence[Path], reaper: Reaper, timeout_s: float) -> None:
        self.tree = tree
        self.name = tree.name
        self.files = list(files)
        self.timeout_s = timeout_s
        self.cases: dict[Key, DiscoveredCase] = {}
        self.problems: list[Note] = []
        self.caveats: list[Note] = []
        self.software: dict[str, str] = {}
        self.seed = 0
        self._reaper = reaper
        self._channel: Connection | None = None
        self._needs_toolchain = self._cannot_prime = False
        self._loading = self._priming = self.is_primed = self._used = False

    @property
    def channel(self) -> Connection:
        assert self._channel is not None
        return self._channel

    def begin_trial(self, seed: int) -> None:
        """Start a fresh worker without waiting for it, so that two sides load at the same time."""
        if seed != self.seed or not self._is_alive:
            self.seed = seed
            self._spawn_and_load()
        self._begin_priming()

    def want_toolchain(self) -> bool:
        """Prime this and every later worker. True if that changes anything."""
        changed = not (self._needs_toolchain or self._cannot_prime)
        self._needs_toolchain = not self._cannot_prime
        return changed

    def prepare(self, *, untouched: bool) -> None:
        """Begin to get a worker ready. With `untouched`, it is one in which no case has run."""
        if not self._is_alive or (untouched and self._used):
            self._spawn_and_load()
        self._begin_priming()

    def wait(self) -> None:
        if self._loading:
            self._loading = False
            self.channel.allow(max(self.timeout_s, LOAD_S))
            try:
                self.channel.receive()
            except Failure:
                self.close()
                raise
        if self._priming:
            self._finish_priming()

    def enter(self, key: Key, seed: int, *, cold: bool, measures_compile: bool) -> None:
        """Begin to set a case up. It has caches of its own, which outlast the trial unless the next is `cold`."""
        cache = self.tree.scratch / "caches" / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        if cold:
            shutil.rmtree(cache, ignore_errors=True)
        self.channel.allow(self.timeout_s)
        self._used = not self.channel.enter()
        case = {"file": str(self.cases[key].file), "benchmark": key.benchmark, "params": dict(key.params)}
        self.channel.send("set_up", **case, cache=str(cache), seed=seed, measures_compile=measures_compile)

    def leave(self, *, failed: bool = False) -> None:
        if failed and self._used:
            self.close()  # The failure may have left the process or its device in any state.
        elif self._is_alive and self.channel.unanswered:
            self.close()  # The other side failed first. This reply would be taken for the next request's.
        elif self._is_alive:
            with contextlib.suppress(Failure):  # The case is measured; the next one gets a new worker.
                self.channel.leave()

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()

    def spawn(self) -> None:
        """Start a worker that has loaded nothing."""
        self.close()
        tree, flag = self.tree, "--python" if self.name == HEAD else "--base-python"
        environ = {
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            **tree.environ,
            **self._reaper.marker,
            "PYTHONHASHSEED": str(self.seed),
        }
        try:
            self._channel = channel = Connection(tree.python, tree.cwd, environ, self._reaper)
        except OSError as error:
            raise RegressError(f"{tree.python}: {error.strerror}. Give a Python interpreter to {flag}.") from None
        places = {
            "root": str(tree.root),
            "twin": tree.other_root and str(tree.other_root),
            "scratch": str(tree.scratch),
        }
        channel.allow(LOAD_S)
        try:
            channel.ask("start", **places, files=list(map(str, self.files)), seed=self.seed)
        except Failure as failure:
            raise RegressError(
                f"{tree.python} cannot run suites: {failure}. Give Python 3.10 or later to {flag}."
            ) from None
        self._loading = self._priming = self.is_primed = self._used = False

    @property
    def _is_alive(self) -> bool:
        return self._channel is not None and self._channel.alive

    def _spawn_and_load(self) -> None:
        self.spawn()
        self.channel.send("load", files=list(map(str, self.files)))
        self._loading = True

    def _begin_priming(self) -> None:
        if self._needs_toolchain and not self.is_primed:
            self.is_primed = self._priming = True
            self.channel.send("prime")

    def _finish_priming(self) -> None:
        self._priming = False
        self.channel.allow(max(self.timeout_s, PRIME_S))
        try:
            self.channel.receive()
        except Failure as failure:
            message = f"Priming the compiler failed, so compile times include its start-up: {failure}"
            self.caveats.append(Note("unprimed", message))
            self._needs_toolchain, self._cannot_prime = False, True
            self._spawn_and_load()
            self.wait()
