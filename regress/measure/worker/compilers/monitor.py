"""Follows the compilers through one case, by reading their records between the timed parts."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...wire import CacheState, Compiled, Remark, SetUpTimes, Structure
from ..caveats import warn
from ..timing.loops import Call
from . import caches, known, spans
from .compiler import Compiler, Spans, Spent

_T = TypeVar("_T")

_INTERPRETED = (
    "Triton's interpreter ran the kernel in Python, which says nothing about its speed on a GPU. So this latency "
    "never fails a check. To gate it, measure on a GPU without TRITON_INTERPRET."
)


class _State(NamedTuple):
    counts: dict[str, Spent]  #: By compiler.
    records: dict[str, Sequence[Any]]
    files: int
    modules: int
    interpreted: int


class Monitor:
    """It is made before the set-up. From then on the case has `cache` to itself."""

    def __init__(self, cache: Path, root: Path, measures_compile: bool) -> None:
        self._cache, self._root, self.measures_compile = cache, root, measures_compile
        self._began = time.time()
        self._is_whole = True
        self.counters: dict[str, int] = {}  #: The hits and misses that belong to the compile time.
        self.info: dict[str, str] = {}  #: What the compilers say of how they were set up.
        caches.use(cache)
        self._start = self._set_up = self._first = self._paused = self._resumed = self._state()
        self._counted_from = self._start  #: Compile time covers what follows this.
        self._set_up_span = [time.perf_counter()] * 2
        self._compiling: Spans = ()
        spans.take()

    def attempt(self, read: Callable[[], _T]) -> _T | None:
        """As `known.attempt`. A failure also marks the records as incomplete."""
        return known.attempt(read, failed=partial(setattr, self, "_is_whole", False))

    def after_set_up(self) -> None:
        self._set_up_span[1], self._compiling = time.perf_counter(), spans.take()
        caches.use(self._cache)  # The set-up may have pointed at the user's caches.
        self._set_up = self._state()
        if self.measures_compile:
            for compiler in known.loaded():
                self.attempt(compiler.before_first_call)

    def to_prime(self, *, used: bool) -> list[str]:
        """The compilers whose start-up is worth paying beforehand.

        With `used`, they are those that the case has used. Before its first call that is unknown, so they are the
        loaded ones that are slow to start.
        """
        compilers = self._used_compilers() if used else known.loaded()
        return [
            compiler.module
            for compiler in compilers
            if known.can_be_primed(compiler) and (compiler.slow_to_start or (used and self.measures_compile))
        ]

    def after_first_call(self, cache: CacheState, frozen: Spans) -> tuple[bool, Compiled]:
        """Whether the case has compiled anything that counts, and what is known of that."""
        self._first = self._paused = self._resumed = self._state()
        if self._first.interpreted > self._set_up.interpreted:
            warn("interpreted", _INTERPRETED)
        counts_set_up = self.measures_compile and self._has_compiled_in_set_up()
        self._counted_from = self._start if counts_set_up else self._set_up
        spent, compiled = _difference(self._counted_from, self._first), Compiled(phases={}, metrics={}, refusals={})
        self.counters = {name: int(n) for name, n in spent.items() if name.endswith(("_hits", "_misses")) and n}
        if cache != "any":
            own = _new_records(self._start, self._first)
            for compiler in known.loaded():
                self.attempt(partial(compiler.after_first_call, compiled, spent, own, frozen))
        if cache != "cold":
            compiled = Compiled(phases={}, metrics={}, refusals={})
        compiled["refusals"] |= _cache_refusals(cache, spent)
        return _has_compiled(self._counted_from, self._first), compiled

    def set_up_times(self, frozen: Spans) -> SetUpTimes:
        """Ask after the first call."""
        return SetUpTimes(
            has_compiled=self._counted_from is self._start,
            compiling_s=spans.seconds(self._compiling, frozen),
            whole_s=spans.seconds([self._set_up_span], frozen),
        )

    @property
    def has_filled_cache(self) -> bool:
        return caches.count_files(self._cache) > self._start.files

    @property
    def is_tuned(self) -> bool:
        """Whether a choice made by timing may now lie in the case's cache. An unknown compiler's files may hold one."""
        spent, active = _difference(self._start, self._first), _active(self._start, self._first)
        if not active:
            return self._first.files > self._start.files
        return any(self.attempt(partial(known.COMPILERS[name].is_tuning, spent)) for name in active)

    @property
    def can_forget(self) -> bool:
        """Whether known compilers did the work that counts, and this process can be made to do it again."""
        spent, names = _difference(self._counted_from, self._first), _active(self._counted_from, self._first)
        return bool(names) and all(self.attempt(partial(known.COMPILERS[name].can_forget, spent)) for name in names)

    @property
    def imported(self) -> bool:
        """Whether the first call imported a module."""
        return self._first.modules > self._set_up.modules

    def other_caches(self) -> list[str]:
        """The caches other than the case's own that were written to while it ran."""
        return caches.written_elsewhere(self._began, self._root)

    def make_blocking(self, run: Call, output: object) -> Call:
        """`run` itself, unless `output`, which its first call gave, shows that its results must be waited for."""
        for compiler in known.loaded():
            run = self.attempt(partial(compiler.make_blocking, run, output, compiler in self._used_compilers())) or run
        return run

    @contextmanager
    def ignore(self) -> Iterator[None]:
        """Leave out what is compiled within the block, as by the reference."""
        self._paused = self._state()
        yield
        self._resumed = self._state()

    def after_timing(self, inspect: bool) -> Structure | None:
        now = self._state()
        late = _difference(self._first, self._paused) + _difference(self._resumed, now)
        recompiled = _has_compiled(self._first, self._paused) or _has_compiled(self._resumed, now)
        if recompiled:
            why = "".join(self.attempt(partial(compiler.why_recompiled, late)) or "" for compiler in known.loaded())
            warn(
                "recompiled",
                f"The case compiled again after its first call{f' ({why})' if why else ''}, "
                "so its latency may include compiling. Give every call the same shapes and arguments.",
            )
        spent = _difference(self._start, self._first) + late
        own = _new_records(self._start, self._set_up, but_inputs=True) + _new_records(self._set_up, self._paused)
        own += _new_records(self._resumed, now)
        for compiler in known.loaded():
            self.attempt(partial(compiler.add_caveats, spent, own))
            self.info |= self.attempt(partial(compiler.info, own)) or {}
        # After a failed reading, the missing records would look like kernels that were removed.
        if not (inspect and self._is_whole and (recompiled or _has_compiled(self._start, self._first))):
            return None
        structure = Structure()
        for compiler in known.loaded():
            self.attempt(partial(compiler.describe, structure, spent, own, self._root))
        return structure if self._is_whole else {**structure, "kernels": None}

    def _used_compilers(self) -> list[Compiler]:
        return [known.COMPILERS[name] for name in _active(self._start, self._first)]

    def _has_compiled_in_set_up(self) -> bool:
        """A compiler that also compiles to make inputs counts only if it has left nothing to the first call."""
        names = _active(self._start, self._set_up)
        if names and all(known.COMPILERS[name].compiles_inputs for name in names):
            return not _has_compiled(self._set_up, self._first)
        return _has_compiled(self._start, self._set_up)

    def _state(self) -> _State:
        loaded = known.loaded()
        counts = {compiler.module: self.attempt(compiler.counts) or {} for compiler in loaded}
        records = {compiler.module: self.attempt(compiler.records) or () for compiler in loaded}
        interpreted = sum(compiler.interpreted_launches for compiler in loaded)
        return _State(counts, records, caches.count_files(self._cache), len(sys.modules), interpreted)


def _growth(old: _State, new: _State, name: str) -> Counter[str]:
    """The growth of one compiler's counts. It is never below zero, since a suite may reset them."""
    return Counter(new.counts[name]) - Counter(old.counts.get(name, {}))


def _difference(old: _State, new: _State) -> Counter[str]:
    return sum((_growth(old, new, name) for name in new.counts), Counter[str]())


def _active(old: _State, new: _State) -> list[str]:
    return [name for name in new.counts if _growth(old, new, name) or _added_records(old, new, name)]


def _added_records(old: _State, new: _State, name: str) -> list[Any]:
    before = set(map(id, old.records.get(name, ())))
    return [record for record in new.records[name] if id(record) not in before]


def _new_records(old: _State, new: _State, *, but_inputs: bool = False) -> list[Any]:
    names = [name for name in new.records if not (but_inputs and known.COMPILERS[name].compiles_inputs)]
    return [record for name in names for record in _added_records(old, new, name)]


def _has_compiled(old: _State, new: _State) -> bool:
    return new.files > old.files or bool(_active(old, new))


def _cache_refusals(cache: CacheState, spent: Spent) -> dict[str, Remark]:
    """Refuse a compile that was not as cold or as warm as meant. Hits beside misses are fine: a graph may repeat."""
    for compiler in known.loaded():
        title = compiler.title
        hits, misses = spent[f"{title.lower()}_hits"], spent[f"{title.lower()}_misses"]
        if cache == "cold" and hits and not misses:
            message = f"The compile was not cold: {title} found all in a cache. Do not fill or move it in the suite."
            return {"compile_time": ["invalid_value", message]}
        if cache == "warm" and misses and not hits:
            message = f"The compile was not warm: {title} found nothing in its cache, which is off or was bypassed."
            return {"compile_time_warm": ["declined", message]}
        if hits or misses:
            break
    return {}
