"""Helion's own CompileTimeTracker, and the code that Helion generated."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import generated

METRIC = "helion_compile_time"
SWITCH = "HELION_MEASURE_COMPILE_TIME"
_PHASES = {
    "Helion binding": "Kernel.bind",
    "Helion code generation": "BoundKernel.set_config",
    "Helion autotuning": "BoundKernel.autotune",
}


def is_loaded() -> bool:
    return "helion.runtime.kernel" in sys.modules


def counts() -> dict[str, float]:
    counters = getattr(sys.modules.get("helion._utils"), "counters", None)
    if counters is None:
        return {}
    return {"helion_hits": counters["autotune"]["cache_hit"], "helion_misses": counters["autotune"]["cache_miss"]}


def records() -> list[Any]:
    """The kernels bound to a shape since the suite was loaded; what is older is frozen, and not searched."""
    if not is_loaded():
        return []
    bound = sys.modules["helion.runtime.kernel"].BoundKernel
    return [each for each in gc.get_objects() if issubclass(type(each), bound)]


def forget() -> None:
    """Unbind the kernels, or the next case to use one at the same shape would seem to have none."""
    for each in records():
        each.kernel.reset()


def bound_kernels(own: Sequence[Any]) -> list[Any]:
    return [each for each in own if type(each).__name__ == "BoundKernel"]


def kernels(own: Sequence[Any]) -> list[generated.Kernel]:
    """Of the configuration that was chosen, and not of those that the autotuner tried."""
    files = sorted({Path(each._run.__globals__["__file__"]) for each in bound_kernels(own) if each._run is not None})
    return [
        kernel
        for file in files
        for kernel in generated.of_triton(file.read_text(encoding="utf-8"), "/".join(file.parts[-2:]))
    ]


class Tracker:
    """On for the first call alone, since it also times the lookup that later calls make."""

    def __init__(self) -> None:
        self._module: Any = sys.modules["helion._compile_time"]
        self._was_on = self._module._enabled
        if os.environ.get(SWITCH, "1") == "1":
            self._module.enable()
        self._module.reset()

    def stop(self, own: Sequence[Any]) -> dict[str, Any]:
        """The metric and phases, or a refusal. A tracker that is off reads 0, and a failed compile a partial time."""
        is_on, self._module._enabled = self._module._enabled, self._was_on
        seconds, bound = float(self._module.get_total_time()), bound_kernels(own)
        if not bound and not seconds:
            return {}
        if not is_on:
            return refusal("declined", f"Helion's tracker is off. Unset {SWITCH}, or set it to 1.")
        if any(getattr(each, "host_function", True) is None for each in bound):
            return refusal("declined", "Helion ran its reference mode, which compiles nothing. Unset HELION_INTERPRET.")
        timings = self._module.get_tracker()._timings
        if not any(each._run is not None for each in bound):
            if any(name != "Kernel.bind" for name in timings):
                return refusal("crashed", "Helion began a compile that gave no kernel, so its time is partial.")
        elif timings.get("BoundKernel.create_host_function"):
            phases = {label: timings[name] for label, name in _PHASES.items() if timings.get(name)}
            return {"metrics": {METRIC: seconds}, "phases": phases}
        return refusal("declined", "The kernel was bound before the first call. Leave its first use to that call.")


def refusal(code: str, message: str) -> dict[str, Any]:
    return {"refusals": {METRIC: [code, message]}}
