"""Numba: its compile events, and the caches of `cache=True`."""

from __future__ import annotations

import importlib
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...wire import Compiled, Structure
from ..system import forking
from . import hooks
from .compiler import Compiler, Spans, Spent

_PHASES = _PASSES, _TYPING, _LOWERING, _LLVM = "Numba passes", "Numba type inference", "Numba lowering", "LLVM"


class Overload(NamedTuple):
    dispatcher: Any
    signature: str


class Numba(Compiler):
    module, title = "numba", "Numba"
    cache_folders = {"NUMBA_CACHE_DIR": "numba"}
    hooked_modules = ("numba",)

    def __init__(self) -> None:
        self._clock, self._counts, self._overloads = hooks.PhaseClock(), Counter[str](), list[Overload]()
        self._folder = ""

    def attach(self, module: Any) -> None:
        """A function's cache is placed when it is decorated, so it is moved again before each use."""
        core = module.core
        hooks.before(core.caching.Cache, "__init__", lambda *_: setattr(core.config, "CACHE_DIR", self._folder))
        for method in ("load_overload", "save_overload", "flush"):
            hooks.before(core.caching.Cache, method, self._move)
        hooks.after(core.caching.Cache, "load_overload", self._on_load)
        hooks.after(core.dispatcher.Dispatcher, "add_overload", self._on_overload)
        listener = type("Listener", (core.event.Listener,), {"on_start": self._on_start, "on_end": self._on_end})()
        for kind in ("numba:compile", "numba:run_pass", "numba:llvm_lock"):
            core.event.register(kind, listener)

    def _move(self, cache: Any, *_: object) -> None:
        locator, index = cache._impl.locator, cache._cache_file
        path = str(Path(self._folder, Path(cache._cache_path).name))
        locator.get_cache_path = lambda: path
        cache._cache_path, cache._cache_file = path, type(index)(path, cache._impl.filename_base, index._source_stamp)

    def _on_load(self, found: object, *_: object) -> None:
        self._counts["numba_hits"] += found is not None

    def _on_overload(self, _: None, dispatcher: Any, result: Any) -> None:
        self._overloads.append(Overload(dispatcher, ", ".join(map(str, result.signature.args))))

    def _on_start(self, event: Any) -> None:
        if event.kind == "numba:llvm_lock":
            # Outside a compile the lock is taken to load code or to free it, which may happen at any time.
            self._clock.enter(_LLVM if any(self._clock.open) else "")
            return
        name = event.data.get("name", "").partition(" ")[0]
        if not any(self._clock.open):
            self._counts["numba_misses"] += name in ("", "translate_bytecode")
            self._counts["numba_ufunc_passes"] += bool(name)  # Only a dispatcher announces its compile.
        self._clock.enter(_TYPING if "type_inference" in name else _LOWERING if "lowering" in name else _PASSES)

    def _on_end(self, _: object) -> None:
        self._clock.leave()

    def prime(self, cold: bool) -> None:
        """The first compile loads Numba's tables of types and functions, and builds its runtime."""
        numba, np = map(importlib.import_module, ("numba", "numpy"))

        def throwaway(values: Any) -> float:
            total = 0.0
            for index in range(len(values)):
                total += values[index] * 3
            return total

        numba.njit(throwaway)(np.ones(19))

    def before_first_call(self) -> None:
        """Its compiles are so short that a fork's page faults would add a fifth to them."""
        forking.copy_heap()

    def use_cache(self, folder: Path) -> None:
        self._folder = str(folder / "numba")

    def forget(self) -> None:
        """This includes Numba's own functions, such as its `np.sum`, which the first case to use them compiles."""
        for dispatcher, _ in self._overloads:
            if dispatcher._can_compile:  # Otherwise it was given its signatures, and compiled as it was decorated.
                dispatcher._reset_overloads()
        if self._overloads:
            sys.modules["numba"].core.registry.cpu_target.target_context.cached_internal_func.clear()
        self._overloads.clear()

    def can_forget(self, spent: Spent) -> bool:
        """A loop cannot be taken out of a ufunc."""
        return not spent["numba_ufunc_passes"]

    def counts(self) -> dict[str, float]:
        return {**self._counts, **{phase: self._clock.seconds[phase] for phase in _PHASES}}

    def records(self) -> list[Any]:
        return list(self._overloads)

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any], frozen: Spans) -> None:
        compiled["phases"] |= {phase: spent[phase] for phase in _PHASES if spent[phase]}

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        if compiles := Counter(id(each.dispatcher) for each in _user_overloads(own)):
            structure["recompiles"] = structure.get("recompiles", 0) + compiles.total() - len(compiles)

    def why_recompiled(self, spent: Spent) -> str:
        latest = _user_overloads(self._overloads)[-1:] if spent["numba_misses"] or spent["numba_hits"] else []
        return "".join(f"Numba compiled {each.dispatcher.py_func.__name__}({each.signature})" for each in latest)


def _user_overloads(records: Sequence[Any]) -> list[Overload]:
    overloads = (each for each in records if isinstance(each, Overload))
    return [each for each in overloads if not str(each.dispatcher.py_func.__module__).startswith("numba.")]
