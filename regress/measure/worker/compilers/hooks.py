"""Ways to follow a compiler that has no counters, or that fixes the place of its cache as it is imported."""

from __future__ import annotations

import functools
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from . import spans


class AfterImport:
    """A finder for `sys.meta_path`, which calls `then` as soon as one of `modules` has run."""

    def __init__(self, modules: Sequence[str], then: Callable[[str], None]) -> None:
        self._modules, self._then = frozenset(modules), then
        self._finding: set[str] = set()  # Another finder may itself ask all the others.

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._modules or name in self._finding:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # An earlier finder may be the one that asks.
        others = (finder for finder in later if hasattr(finder, "find_spec"))
        self._finding.add(name)
        try:
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        finally:
            self._finding.remove(name)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):  # No other module shares this loader.
            after(spec.loader, "exec_module", lambda *_: self._then(name))
        return spec


def before(owner: Any, name: str, hook: Callable[..., object]) -> None:
    """From now on, `hook` gets the positional arguments of each call of `owner.name`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def hooked(*args: Any, **keywords: Any) -> Any:
        hook(*args)
        return original(*args, **keywords)

    setattr(owner, name, hooked)


def after(owner: Any, name: str, hook: Callable[..., object]) -> None:
    """From now on, `hook` gets the result and the positional arguments of each call of `owner.name`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def hooked(*args: Any, **keywords: Any) -> Any:
        result = original(*args, **keywords)
        hook(result, *args)
        return result

    setattr(owner, name, hooked)


class PhaseClock:
    """Seconds in each phase, without the phases inside it."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.open: list[str] = []  #: The innermost is last.
        self._since = self._began = 0.0

    def enter(self, phase: str) -> None:
        self._charge()
        if not self.open:
            self._began = self._since
        self.open.append(phase)

    def leave(self) -> None:
        self._charge()
        if len(self.open) == 1:
            spans.add(self._began)
        del self.open[-1:]

    def _charge(self) -> None:
        now = time.perf_counter()
        if self.open:
            self.seconds[self.open[-1]] += now - self._since
        self._since = now
