"""What regress asks of a compiler. Every part is optional."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from ..protocol import Remark
from .kernel_source import Kernel

#: The difference between two readings of all compilers' `counts`. An absent name counts as zero.
Spent = Mapping[str, float]


class Compiled(TypedDict):
    """What a first call compiled."""

    phases: dict[str, float]  #: Seconds, each phase without those inside it.
    metrics: dict[str, float]  #: Seconds by the compiler's own clock.
    refusals: dict[str, Remark]  #: By metric.


class Structure(TypedDict, total=False):
    kernels: list[Kernel] | None  #: None where a compiler ran whose output cannot be read.
    graph_breaks: list[dict[str, Any]]
    recompiles: int
    peak_memory_bytes: int | None


class Compiler:
    """To add a compiler, subclass this and list an instance in `COMPILERS`.

    Only `prime` may import the compiler. The other methods read what is already loaded, and may use private parts: if
    one fails, that costs its answer and gives a caveat.
    """

    module: str  #: Its top-level package, which is also its name.
    title: str  #: The name of its cache, for messages.
    cache_folders: Mapping[str, str] = {}  #: Variables that place a cache, and a folder's name for each.
    switches: Mapping[str, str] = {}  #: Other variables to set, such as those that turn a remote cache off.
    counter = ""  #: `counts` has `{counter}_hits` and `{counter}_misses`, which prove a compile cold or warm.
    slow_to_start = False  #: Priming saves time even where compile time is not measured.
    has_own_clock = False  #: It gives `metrics`, which would count the time for which a sliced compile is frozen.

    def is_loaded(self) -> bool:
        return self.module in sys.modules

    def prime(self) -> None:
        """Pay what a process's first compile pays and later ones do not."""

    def use_cache(self, folder: Path) -> None:
        """Move what the variables no longer move, once the compiler is loaded."""

    def after_fork(self, folder: Path) -> None:
        """In a worker forked from an ancestor that both sides share: move to `folder` whatever a side may lock."""

    def forget(self) -> None:
        """Drop what is compiled in memory, lest the next case in this process reuse it."""

    def counts(self) -> Mapping[str, float]:
        """Counters and clocks that only grow, under names of its own. Any growth means that something was compiled."""
        return {}

    def records(self) -> Sequence[Any]:
        """Objects that compiles have left. Those that were not there before a case are its own."""
        return []

    def before_first_call(self) -> None:
        """Only where the first call is measured."""

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any]) -> None:
        """Add to `compiled`. An outer compiler comes first."""

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        """Add to `structure`. An outer compiler comes first."""

    def is_tuning(self, spent: Spent) -> bool:
        """Whether it chose among variants by timing them, so that another run may choose another."""
        return False

    def why_recompiled(self, spent: Spent) -> str:
        return ""


class CacheOnly(Compiler):
    """A compiler of which only the place of its cache is known."""

    def __init__(self, module: str, cache_folders: Mapping[str, str], switches: Mapping[str, str] = {}) -> None:
        self.module = self.title = module
        self.cache_folders, self.switches = cache_folders, switches
