"""One case between its set-up and its end."""

from __future__ import annotations

import gc
import random
import sys
import time
from pathlib import Path

from . import caches, software, timers, toolchain
from .loops import Call
from .suite import Case, Declared

Reply = dict[str, object]


class Active:
    """Its public methods are requests, in the order of a trial. Any reply may hold `caveats`: [code, message] pairs."""

    def __init__(self, declared: Declared, cache: Path, root: Path, measures_compile: bool) -> None:
        self._cache = cache
        caches.use(cache)
        _seed()
        made = declared.set_up(**declared.params)
        if not isinstance(made, Case) and not callable(made):
            raise TypeError(
                f"{declared.name} returned {type(made).__name__}. "
                "A benchmark returns the function to time, as in `return lambda: kernel(x)`"
            )
        self._case = made if isinstance(made, Case) else Case(made)
        self.timer = timers.choose(self._case)
        self._before = self._compiler_activity()
        gc.collect()

    def after_set_up(self) -> Reply:
        """`sliceable`: whether the first call may be frozen now and then, which a device or an own clock rules out."""
        return {"toolchain": toolchain.in_use(), "sliceable": not self.timer.on_device}

    def first_call(self) -> Reply:
        """The synchronised first call, by the wall clock whatever the case's timer is."""
        if self._case.reset is not None:
            self._case.reset()
        timers.synchronizer()()
        start = time.perf_counter()
        self._case.run()
        timers.synchronizer()()  # Chosen again: the call may be the first use of the device.
        return {"seconds": time.perf_counter() - start}

    def after_first_call(self, cache: str) -> Reply:
        """`cache` is `cold` or `warm` where the call was measured as such, else `any`.

        The reply may add `phases` and `metrics` (seconds by name), and `refusals` ([code, message] by metric).
        """
        self.timer = timers.choose(self._case)
        return {
            "compiled": self._compiler_activity() != self._before,
            "toolchain": toolchain.in_use(),
            "on_device": self.timer.on_device,
        }

    def before_timing(self) -> Reply:
        return {"reference": self._case.reference is not None}

    def function(self, reference: bool) -> Call:
        return self._case.reference if reference and self._case.reference is not None else self._case.run

    def facts(self, inspect: bool) -> Reply:
        """What the rows record beside their values. `inspect` is set in a case's first trial."""
        case = self._case
        return {
            "protocol": self.timer.protocol(),
            "software": software.versions(everything=False),
            "version": None if case.version is None else str(case.version),
            "flops": None if case.flops is None else float(case.flops),
            "bytes": None if case.bytes is None else float(case.bytes),
        }

    def _compiler_activity(self) -> tuple[int, int]:
        return toolchain.frames_compiled(), caches.count_files(self._cache)


def _seed() -> None:
    """Random inputs are the same on both sides and in every trial."""
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(0)
        sys.modules["torch"].cuda.manual_seed_all(0)
