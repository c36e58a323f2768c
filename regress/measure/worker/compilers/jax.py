"""JAX: its monitoring events, its persistent cache, and results that are still being computed."""

from __future__ import annotations

import importlib
import numbers
import os
import sys
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...wire import Compiled, Structure
from ..timing.loops import Call
from .compiler import Compiler, Spans, Spent
from .hooks import PhaseClock

_BACKEND = "/jax/core/compile/backend_compile_duration"  # JAX also sends this for a read of the cache.
_HIT = "/jax/compilation_cache/cache_hits"
_LAST_RESULTS = 4  # Earlier ones are mostly their inputs, and holding them all would cost memory.
_PHASES = {
    "/jax/core/compile/jaxpr_trace_duration": "JAX tracing",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "JAX lowering",
    _BACKEND: "XLA",
}


class Executable(NamedTuple):
    function: str


class Jax(Compiler):
    module, title = "jax", "JAX"
    cache_folders = {"JAX_COMPILATION_CACHE_DIR": "jax"}
    switches = {
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Otherwise the first side takes three quarters of the GPU.
    }
    hooked_modules = ("jax",)
    compiles_inputs = True

    def __init__(self) -> None:
        self._clock, self._executables = PhaseClock(), list[Executable]()
        self._seconds: dict[str, float] = {}  # Only traces that led to a compile count.
        self._hits, self._folder = 0, ""

    def attach(self, module: Any) -> None:
        cache = sys.modules["jax._src.compilation_cache"]
        open_cache = cache.get_file_cache
        cache.get_file_cache = lambda _: open_cache(self._folder)  # type: ignore[attr-defined]
        module.monitoring.register_event_listener(self._on_event)
        module.monitoring.register_event_duration_secs_listener(self._on_end)
        module.monitoring.register_scalar_listener(self._on_start)

    def _on_event(self, event: str, **_: object) -> None:
        self._hits += event == _HIT

    def _on_start(self, event: str, _value: float, **_: object) -> None:
        if event in _PHASES:
            self._clock.enter(_PHASES[event])

    def _on_end(self, event: str, _seconds: float, **details: object) -> None:
        if event in _PHASES:
            self._clock.leave()
        if event == _BACKEND:
            self._executables.append(Executable(str(details.get("fun_name", ""))))
            self._seconds = dict(self._clock.seconds)

    def prime(self, cold: bool) -> None:
        jax, np = map(importlib.import_module, ("jax", "numpy"))

        salt = 1 + int.from_bytes(os.urandom(2), "big") / 2**17  # New code each time, so that XLA runs.

        def throwaway(a: Any, b: Any) -> Any:
            return jax.numpy.tanh(jax.nn.softmax(a @ b) * salt).sum(0)

        jax.jit(throwaway)(np.ones((3, 19), "float32"), np.ones((19, 37), "float32")).block_until_ready()

    def use_cache(self, folder: Path) -> None:
        self._folder, config = str(folder / "jax"), sys.modules["jax"].config
        config.update("jax_compilation_cache_dir", self._folder)
        config.update("jax_persistent_cache_min_compile_time_secs", 0)
        config.update("jax_persistent_cache_min_entry_size_bytes", -1)
        sys.modules["jax._src.compilation_cache"].reset_cache()

    def forget(self) -> None:
        sys.modules["jax"].clear_caches()
        self._executables.clear()
        self._hits, self._clock, self._seconds = 0, PhaseClock(), {}

    def can_forget(self, spent: Spent) -> bool:
        """XLA keeps what it has tuned for as long as the process lives."""
        return not self.is_tuning(spent)

    def counts(self) -> dict[str, float]:
        """JAX's own count of misses is one of writes, which a cache that is off never makes."""
        return {"jax_hits": self._hits, "jax_misses": len(self._executables) - self._hits, **self._seconds}

    def records(self) -> list[Any]:
        return list(self._executables)

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any], frozen: Spans) -> None:
        compiled["phases"] |= {phase: spent[phase] for phase in _PHASES.values() if spent[phase]}

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        if compiles := Counter(each for each in own if isinstance(each, Executable)):
            structure["recompiles"] = structure.get("recompiles", 0) + compiles.total() - len(compiles)

    def is_tuning(self, spent: Spent) -> bool:
        return bool(spent["jax_misses"]) and sys.modules["jax"].default_backend() == "gpu"

    def why_recompiled(self, spent: Spent) -> str:
        return f"JAX compiled {self._executables[-1].function}" if spent["jax_misses"] or spent["jax_hits"] else ""

    def finish(self, output: object) -> None:
        jax = sys.modules["jax"]
        if sys.modules["jax._src.xla_bridge"].backends_are_initialized():
            jax.block_until_ready([output, [array for array in jax.live_arrays() if not array.is_deleted()]])
            jax.effects_barrier()

    def make_blocking(self, run: Call, output: object, was_used: bool) -> Call:
        wait = sys.modules["jax"].block_until_ready
        if not _has_arrays(output):
            is_on_host = isinstance(output, numbers.Number) or hasattr(output, "__array_interface__")
            return _block_on_last_results(run) if was_used and not is_on_host else run

        def one_array() -> object:
            result: Any = run()
            try:
                return result.block_until_ready()  # Much cheaper than a walk through a tree.
            except AttributeError:
                return wait(result)

        return one_array if hasattr(output, "block_until_ready") else lambda: wait(run())


def _block_on_last_results(run: Call) -> Call:
    """Wrap a case that does not return its arrays. The hook with which JAX looks for NaNs catches them."""
    jax, hook = sys.modules["jax"], sys.modules["jax._src.api"]._post_hook_state
    results: deque[Any] = deque(maxlen=_LAST_RESULTS)

    def keep(_function: object, _args: object, _keywords: object, result: object) -> None:
        results.append(result)

    def blocking() -> object:
        previous = hook.swap_local(keep)
        try:
            output = run()
        finally:
            hook.set_local(previous)
        while results:
            for array in jax.tree_util.tree_leaves(results.pop()):
                if not array.is_deleted():  # A donated array is deleted.
                    array.block_until_ready()
        return output

    return blocking


def _has_arrays(output: object) -> bool:
    jax = sys.modules["jax"]
    try:
        return any(isinstance(leaf, jax.Array) for leaf in jax.tree_util.tree_leaves(output))
    except (TypeError, ValueError):  # Such as a dict whose keys cannot be sorted.
        return False
