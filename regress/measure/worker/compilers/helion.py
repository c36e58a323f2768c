"""Helion's own CompileTimeTracker, and the code that Helion generated."""

from __future__ import annotations

import gc
import importlib
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...wire import Compiled, Structure
from ..caveats import warn
from . import hooks, kernel_source
from .compiler import Compiler, Spans, Spent

METRIC = "helion_compile_time"
SWITCH = "HELION_MEASURE_COMPILE_TIME"
EFFORT = "HELION_AUTOTUNE_EFFORT"
_PHASES = {
    "Helion binding": "Kernel.bind",
    "Helion code generation": "BoundKernel.set_config",
    "Helion autotuning": "BoundKernel.autotune",
}


class Helion(Compiler):
    module, title = "helion", "Helion"
    cache_folders = {"HELION_CACHE_DIR": "helion"}
    #: A full search takes about ten minutes for each shape, and a cold compile would repeat it in every trial.
    defaults = {EFFORT: "none"}
    timeout_advice = (
        "If Helion was autotuning, give the kernel a config, "
        f"or set {EFFORT}=quick and HELION_AUTOTUNE_BUDGET_SECONDS well below the timeout."
    )
    entry_points = {
        "helion.runtime.kernel": ("BoundKernel.__init__", "BoundKernel.autotune", "BoundKernel.compile_config")
    }
    _tracker: _Tracker | None = None

    def is_loaded(self) -> bool:
        return "helion.runtime.kernel" in sys.modules

    def prime(self, cold: bool) -> None:
        importlib.import_module(".helion_warmup", __package__).run()

    def forget(self) -> None:
        """Unbind the kernels, or the next case to use one at the same shape would seem to have none."""
        for each in self.records():
            each.kernel.reset()

    def counts(self) -> dict[str, float]:
        counters = getattr(sys.modules.get("helion._utils"), "counters", None)
        if counters is None:
            return {}
        return {"helion_hits": counters["autotune"]["cache_hit"], "helion_misses": counters["autotune"]["cache_miss"]}

    def records(self) -> list[Any]:
        """The kernels bound to a shape since the suite was loaded. `gc.freeze` hides older ones."""
        bound = sys.modules["helion.runtime.kernel"].BoundKernel
        return [each for each in gc.get_objects() if issubclass(type(each), bound)]

    def before_first_call(self) -> None:
        self._tracker = _Tracker()

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any], frozen: Spans) -> None:
        tracker, self._tracker, bound = self._tracker, None, _bound_kernels(own)
        if bound:
            _refuse(compiled, "Helion's tracker could not be read. Import Helion 1.1 or later before the first call.")
        if tracker is not None:
            tracker.stop(compiled, bound, frozen)

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        """Add the kernels of the configuration that was chosen, and not of those that the autotuner tried."""
        outer = structure.get("kernels", [])
        if outer is None:
            return
        chosen = {Path(each._run.__globals__["__file__"]) for each in _bound_kernels(own) if each._run is not None}
        for file in sorted(chosen):
            found = kernel_source.of_triton(file.read_text(encoding="utf-8"), "/".join(file.parts[-2:]))
            structure["kernels"] = outer = [*outer, *found]

    def info(self, own: Sequence[Any]) -> dict[str, str]:
        """A Helion that has no such setting has only Triton."""
        backends = {getattr(each.kernel.settings, "backend", "triton") for each in _bound_kernels(own)}
        return {"helion_backend": "+".join(sorted(backends))} if backends else {}

    def is_tuning(self, spent: Spent) -> bool:
        return bool(spent["helion_misses"])

    def add_caveats(self, spent: Spent, own: Sequence[Any]) -> None:
        for kernel in (each.kernel for each in _bound_kernels(own)):
            if not kernel.configs and kernel.settings.autotune_effort == "none":
                warn(
                    "untuned",
                    f"Helion ran {kernel.name} with its default config. To time a tuned kernel, give it a config, "
                    f"or set {EFFORT}=quick.",
                )


def _bound_kernels(own: Sequence[Any]) -> list[Any]:
    return [each for each in own if type(each).__name__ == "BoundKernel"]


class _Tracker:
    """Helion's tracker is on for the first call alone, since it also times the lookup that later calls make."""

    def __init__(self) -> None:
        self._module: Any = sys.modules["helion._compile_time"]
        self._was_on = self._module._enabled
        if os.environ.get(SWITCH, "1") == "1":
            self._module.enable()
        self._module.reset()
        self._spans: list[tuple[str, float, float]] = []
        hooks.after(self._module.get_tracker(), "stop", self._on_stop)

    def _on_stop(self, seconds: float, name: str) -> None:
        now = time.perf_counter()
        self._spans.append((name, now - seconds, now))

    def stop(self, compiled: Compiled, bound: Sequence[Any], frozen: Spans) -> None:
        """Add the metric and phases, or a refusal if the tracker was off or the compile failed."""
        del self._module.get_tracker().stop
        is_on, self._module._enabled = self._module._enabled, self._was_on
        timings = self._module.get_tracker()._timings
        for name, start, end in self._spans:
            timings[name] -= sum(max(0.0, min(end, until) - max(start, since)) for since, until in frozen)
        seconds = float(self._module.get_total_time())
        has_kernel = any(each._run is not None for each in bound)
        if not bound and not seconds:
            return
        if not is_on:
            _refuse(compiled, f"Helion's tracker is off. Unset {SWITCH}, or set it to 1.")
        elif any(getattr(each, "host_function", True) is None for each in bound):
            _refuse(compiled, "Helion ran its reference mode, which compiles nothing. Unset HELION_INTERPRET.")
        elif not has_kernel and any(name != "Kernel.bind" for name in timings):
            _refuse(compiled, "Helion began a compile that gave no kernel, so its time is partial.", "crashed")
        elif has_kernel and timings.get("BoundKernel.create_host_function"):
            compiled["refusals"].pop(METRIC, None)
            compiled["metrics"][METRIC] = seconds
            phases = {label: timings[name] for label, name in _PHASES.items() if timings.get(name)}
            compiled["phases"] = compiled["phases"] or phases
        else:
            _refuse(compiled, "The kernel was bound before the first call. Leave its first use to that call.")


def _refuse(compiled: Compiled, message: str, code: str = "declined") -> None:
    compiled["refusals"][METRIC] = [code, message]
