"""Follows the compilers through one case, by reading their records between the timed parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..protocol import Remark, warn
from . import caches, known
from .compiler import Compiled, Spent, Structure

_T = TypeVar("_T")


class _State(NamedTuple):
    counts: dict[str, Spent]  #: By compiler.
    records: list[Any]
    files: int


class Monitor:
    """Made before the set-up. From then on the case has `cache` to itself."""

    def __init__(self, cache: Path, root: Path, measures_compile: bool) -> None:
        self._cache, self._root, self._measures_compile = cache, root, measures_compile
        self._no_own_clock = cache.with_suffix(".no-own-clock")  # Beside the cache, so that it outlasts a trial.
        self._is_whole = True
        self.counters: dict[str, int] = {}  #: The hits and misses of the first call.
        caches.use(cache)
        self._start = self._set_up = self._first = self._paused = self._resumed = self._state()

    def attempt(self, probe: Callable[[], _T]) -> _T | None:
        """Probes read private parts of other projects. One that fails costs its answer, and nothing else."""
        try:
            return probe()
        except Exception as error:
            self._is_whole = False
            said = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
            warn("probe_failed", f"A probe failed, so the explanation is incomplete ({said}).")
            return None

    def after_set_up(self) -> None:
        caches.use(self._cache)  # The set-up may have pointed at the user's.
        self._set_up = self._state()
        if not self._measures_compile:
            return
        if _compiled(self._start, self._set_up):
            warn(
                "compiled_in_set_up",
                "Something was compiled during set-up, which compile time leaves out. "
                "Leave a kernel's first call to the function that the benchmark returns.",
            )
        for compiler in known.loaded():
            self.attempt(compiler.before_first_call)

    @property
    def may_use_own_clock(self) -> bool:
        return any(compiler.has_own_clock for compiler in known.loaded()) and not self._no_own_clock.exists()

    def to_prime(self, *, used: bool) -> list[str]:
        """The compilers whose start-up is worth paying beforehand: of those loaded, or only of those `used` so far."""
        return [
            compiler.module
            for compiler in known.loaded()
            if known.can_be_primed(compiler) and (self._measures_compile or compiler.slow_to_start)
            if not used or compiler.module in _active(self._start, self._first)
        ]

    def after_first_call(self, cache: str) -> tuple[bool, Compiled]:
        """Whether the call compiled anything, and what is known of that. `cache` is `cold`, `warm` or `any`."""
        self._first = self._paused = self._resumed = self._state()
        spent, compiled = _difference(self._set_up, self._first), Compiled(phases={}, metrics={}, refusals={})
        self.counters = {name: int(n) for name, n in spent.items() if name.endswith(("_hits", "_misses")) and n}
        for compiler in known.loaded() if cache != "any" else ():
            self.attempt(partial(compiler.after_first_call, compiled, spent, _new(self._start, self._first)))
        if cache != "cold":
            compiled = Compiled(phases={}, metrics={}, refusals={})
        elif not compiled["metrics"]:
            self._no_own_clock.touch()
        compiled["refusals"] |= _unproven(cache, spent)
        return _compiled(self._set_up, self._first), compiled

    @property
    def is_tuned(self) -> bool:
        """Whether a choice made by timing may now lie in the case's cache. An unknown compiler's files may hold one."""
        spent, active = _difference(self._start, self._first), _active(self._start, self._first)
        if not active:
            return self._first.files > self._start.files
        return any(self.attempt(partial(known.COMPILERS[name].is_tuning, spent)) for name in active)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What the reference compiles within is no part of the case."""
        self._paused = self._state()
        yield
        self._resumed = self._state()

    def after_timing(self, inspect: bool) -> Structure | None:
        now = self._state()
        late = _difference(self._first, self._paused) + _difference(self._resumed, now)
        recompiled = _compiled(self._first, self._paused) or _compiled(self._resumed, now)
        if recompiled:
            why = "".join(self.attempt(partial(compiler.why_recompiled, late)) or "" for compiler in known.loaded())
            warn(
                "recompiled",
                f"The case compiled again after its first call{f' ({why})' if why else ''}, "
                "so its latency may include compiling. Give every call the same shapes and arguments.",
            )
        # Half of the records would read as kernels that went.
        if not (inspect and self._is_whole and (recompiled or _compiled(self._start, self._first))):
            return None
        structure, own = Structure(), _new(self._start, self._paused) + _new(self._resumed, now)
        spent = _difference(self._start, self._first) + late
        for compiler in known.loaded():
            self.attempt(partial(compiler.describe, structure, spent, own, self._root))
        return structure if self._is_whole else {**structure, "kernels": None}

    def _state(self) -> _State:
        loaded = known.loaded()
        counts = {compiler.module: self.attempt(compiler.counts) or {} for compiler in loaded}
        records = [record for compiler in loaded for record in self.attempt(compiler.records) or ()]
        return _State(counts, records, caches.count_files(self._cache))


def _grown(old: _State, new: _State, name: str) -> Counter[str]:
    """Never below zero, since a suite may reset the compiler's counters."""
    return Counter(new.counts[name]) - Counter(old.counts.get(name, {}))


def _difference(old: _State, new: _State) -> Counter[str]:
    return sum((_grown(old, new, name) for name in new.counts), Counter[str]())


def _active(old: _State, new: _State) -> list[str]:
    return [name for name in new.counts if _grown(old, new, name)]


def _new(old: _State, new: _State) -> list[Any]:
    before = set(map(id, old.records))
    return [record for record in new.records if id(record) not in before]


def _compiled(old: _State, new: _State) -> bool:
    return new.files > old.files or bool(_active(old, new) or _new(old, new))


def _unproven(cache: str, spent: Spent) -> dict[str, Remark]:
    """Hits beside misses prove nothing amiss: a case may compile one graph twice."""
    for compiler in known.loaded():
        hits, misses, title = spent[f"{compiler.counter}_hits"], spent[f"{compiler.counter}_misses"], compiler.title
        if cache == "cold" and hits and not misses:
            message = f"The compile was not cold: {title} found all in a cache. Do not fill or move it in the suite."
            return {"compile_time": ["invalid_value", message]}
        if cache == "warm" and misses and not hits:
            message = f"The compile was not warm: {title} found nothing in its cache, which is off or was bypassed."
            return {"compile_time_warm": ["declined", message]}
        if hits or misses:
            break
    return {}
