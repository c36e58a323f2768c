"""What regress asks of a compiler. Every part is optional."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...wire import Compiled, Structure
from ..timing.loops import Call

#: The difference between two readings of all compilers' `counts`. An absent name counts as zero.
Spent = Mapping[str, float]

#: Each span has a start and an end, by `perf_counter`.
Spans = Sequence[Sequence[float]]


class Compiler:
    """To add a compiler, subclass this and list an instance in `COMPILERS`.

    Only `prime` may import the compiler. The other methods read what is already loaded, and may use private parts: if
    one fails, its answer is lost and the case gets a caveat. `spent` is what the case added to all compilers' `counts`,
    and `own` is what it added to their `records`.
    """

    module: str  #: Its top-level package, which is also its name.
    title: str  #: The name of its cache, for messages.
    cache_folders: Mapping[str, str] = {}  #: The variables that place a cache, and a folder's name for each.
    switches: Mapping[str, str] = {}  #: Other variables to set, such as those that turn a remote cache off.
    defaults: Mapping[str, str] = {}  #: Variables to set unless the user has.
    hooked_modules: Sequence[str] = ()  #: The modules that `attach` is called for.
    #: By module, the functions within which it compiles, and which a compiled call never enters. A `PhaseClock` will
    #: do instead. With neither, all of a set-up that compiles counts as compile time.
    entry_points: Mapping[str, Sequence[str]] = {}
    slow_to_start = False  #: Priming saves time even where compile time is not measured.
    compiles_inputs = False  #: Merely making an input compiles something, which is no fault of the set-up.
    timeout_advice = ""  #: What to set if a first call runs out of time.
    interpreted_launches = 0  #: How many kernels it has run without compiling them.

    def is_loaded(self) -> bool:
        return self.module in sys.modules

    def attach(self, module: Any) -> None:
        """Install hooks in one of `hooked_modules`. This runs as it is imported, before the suite can use it."""

    def prime(self, cold: bool) -> None:
        """Pay the costs that only a process's first compile has. Without `cold`, a cache hit will do."""

    def use_cache(self, folder: Path) -> None:
        """Move its caches to `folder`, if the loaded compiler no longer reads `cache_folders`."""

    def after_fork(self, folder: Path) -> None:
        """Move the files that a side's cases share and lock to `folder`. The compiler may not be loaded yet."""

    def forget(self) -> None:
        """Drop the compiled code that is in memory, so that the next case in this process cannot reuse it."""

    def can_forget(self, spent: Spent) -> bool:
        """False if `forget` cannot undo this work, so that only a new process compiles it again."""
        return True

    def counts(self) -> Mapping[str, float]:
        """Counters and clocks that only grow. Any growth means that something was compiled.

        `{title}_hits` and `{title}_misses`, in lower case, prove that a compile was cold or warm.
        """
        return {}

    def records(self) -> Sequence[Any]:
        """The objects that compiles have left behind."""
        return []

    def before_first_call(self) -> None:
        """Prepare for a first call that is timed."""

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any], frozen: Spans) -> None:
        """Add phases, metrics and refusals to `compiled`. The call was frozen for the spans in `frozen`."""

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        """Add kernels, graph breaks and recompiles to `structure`."""

    def info(self, own: Sequence[Any]) -> Mapping[str, str]:
        """Settings that the case's rows record."""
        return {}

    def is_tuning(self, spent: Spent) -> bool:
        """Whether it chose among variants by timing them, so that another run may choose another."""
        return False

    def why_recompiled(self, spent: Spent) -> str:
        return ""

    def add_caveats(self, spent: Spent, own: Sequence[Any]) -> None:
        """After the timing, `warn` if what was timed is not what the user meant."""

    def device_wait(self) -> Call | None:
        """A function that waits for a device that it has started. None if torch or the CUDA driver can do that."""
        return None

    def finish(self, output: object) -> None:
        """Wait for all work that it has begun, outside the timed calls. `output` is what a call gave, if any."""

    def make_blocking(self, run: Call, output: object, was_used: bool) -> Call:
        """Wrap `run` to wait for its result, if `output` shows that it returns before the result is ready."""
        return run


class CacheOnly(Compiler):
    """A compiler of which only the place of its cache is known."""

    def __init__(self, module: str, cache_folders: Mapping[str, str]) -> None:
        self.module = self.title = module
        self.cache_folders = cache_folders
