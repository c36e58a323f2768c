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


class Compiler:
    """To add a compiler, subclass this and list an instance in `COMPILERS`.

    Only `prime` may import the compiler. The other methods read what is already loaded, and may use private parts: if
    one fails, that costs its answer and gives a caveat.
    """

    module: str  #: Its top-level package, which is also its name.
    title: str  #: The name of its cache, for messages.
    cache_folders: Mapping[str, str] = {}  #: Variables that place a cache, and a folder's name for each.
    switches: Mapping[str, str] = {}  #: Other variables to set, such as those that turn a remote cache off.
    defaults: Mapping[str, str] = {}  #: Variables to set unless the user has.
    hooked_modules: Sequence[str] = ()  #: Those to `attach` to.
    counter = ""  #: `counts` has `{counter}_hits` and `{counter}_misses`, which prove a compile cold or warm.
    slow_to_start = False  #: Priming saves time even where compile time is not measured.
    compiles_inputs = False  #: Merely making an input compiles something, which is no fault of the set-up.
    timeout_advice = ""  #: What to set if a first call runs out of time.

    def is_loaded(self) -> bool:
        return self.module in sys.modules

    def attach(self, module: Any) -> None:
        """Once for each of `hooked_modules`, as soon as it is imported, and so before the suite can use it."""

    def prime(self, cold: bool) -> None:
        """Pay what a process's first compile pays and later ones do not. Without `cold`, a cache hit will do."""

    def use_cache(self, folder: Path) -> None:
        """Move what the variables no longer move, once the compiler is loaded."""

    def after_fork(self, folder: Path) -> None:
        """Keep in `folder`, which is this side's alone, whatever its cases share and lock. Also before an import."""

    def forget(self) -> None:
        """Drop what is compiled in memory, lest the next case in this process reuse it."""

    def can_forget(self, spent: Spent) -> bool:
        """False if `forget` cannot undo this work, so that only a new process compiles it again."""
        return True

    def counts(self) -> Mapping[str, float]:
        """Counters and clocks that only grow, under names of its own. Any growth means that something was compiled."""
        return {}

    def records(self) -> Sequence[Any]:
        """Objects that compiles have left. Those that were not there before a case are its own."""
        return []

    def before_first_call(self) -> None:
        """Only where the first call is measured."""

    def discount(self, frozen: Sequence[Sequence[float]]) -> None:
        """Take out of its own clock the spans of `perf_counter` for which a sliced first call stood still."""

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any]) -> None:
        """Add to `compiled`. An outer compiler comes first."""

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        """Add to `structure`. An outer compiler comes first."""

    def is_tuning(self, spent: Spent) -> bool:
        """Whether it chose among variants by timing them, so that another run may choose another."""
        return False

    def why_recompiled(self, spent: Spent) -> str:
        return ""

    def add_caveats(self, spent: Spent, own: Sequence[Any]) -> None:
        """After the timing, `warn` of whatever makes the latency another than the user meant."""

    def device_wait(self) -> Call | None:
        """A function that waits for a device that it has started, unless torch or the CUDA driver can."""
        return None

    def finish(self, output: object) -> None:
        """Wait for all work that it has begun, outside the timed calls. `output` is what a call gave, if any."""

    def awaited(self, run: Call, output: object, was_used: bool) -> Call:
        """`run`, made to wait for its result, if `output` shows that it returns before that is ready."""
        return run


class CacheOnly(Compiler):
    """A compiler of which only the place of its cache is known."""

    def __init__(self, module: str, cache_folders: Mapping[str, str]) -> None:
        self.module = self.title = module
        self.cache_folders = cache_folders
