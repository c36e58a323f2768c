"""One case between its set-up and its end."""

from __future__ import annotations

import gc
import random
import sys
import time
import types
from pathlib import Path
from typing import Any

from . import caches, correctness, gpu, helion_probe, memory, priming, software, timers, toolchain
from .loops import Call
from .suite import Case, Declared, Incorrect, Stateful
from .watch import Watch

Reply = dict[str, object]

UNCHECKED = ["unchecked", "The case and its reference both return None, so no output was checked. Return the result."]


class Active:
    """Its public methods are requests, in the order of a trial. Any reply may hold `caveats`: [code, message] pairs."""

    def __init__(self, declared: Declared, cache: Path, root: Path, measures_compile: bool) -> None:
        self._not_helion = cache.with_suffix(".not-helion")  # Beside the cache, so that it outlasts a trial.
        if measures_compile:
            priming.loaded_compilers()
        caches.use(cache)
        self._watch = Watch(cache, root)
        _seed()
        made = declared.set_up(**declared.params)
        if not isinstance(made, Case) and not callable(made):
            raise TypeError(
                f"{declared.name} returned {type(made).__name__}. "
                "A benchmark returns the function to time, as in `return lambda: kernel(x)`"
            )
        self._case = made if isinstance(made, Case) else Case(made)
        self.timer = timers.choose(self._case)
        caches.use(cache)  # The set-up may have pointed at the user's.
        self._watch.after_set_up(measures_compile)
        self._first_output: object = None
        gc.collect()
        _seed()

    def after_set_up(self) -> Reply:
        """`sliceable`: whether the first call may be frozen now and then, which a device or an own clock rules out."""
        has_own_clock = helion_probe.is_loaded() and not self._not_helion.exists()
        return {"toolchain": toolchain.in_use(), "sliceable": not (self.timer.on_device or has_own_clock)}

    def first_call(self) -> Reply:
        """The synchronised first call, by the wall clock whatever the case's timer is."""
        if self._case.reset is not None:
            self._case.reset()
        timers.synchronizer()()
        start = time.perf_counter()
        output = self._case.run()
        timers.synchronizer()()  # Chosen again: the call may be the first use of the device.
        seconds = time.perf_counter() - start
        if isinstance(output, (types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType)):
            raise TypeError(
                f"the case gives a {type(output).__name__}, whose work would never run. "
                "Finish it in the timed function, as with `list(...)` or `loop.run_until_complete(...)`"
            )
        if isinstance(self._case, Stateful) and self._case.reference is not None:
            self._first_output = output
        return {"seconds": seconds}

    def after_first_call(self, cache: str) -> Reply:
        """`cache` is `cold` or `warm` where the call was measured as such, else `any`.

        The reply has `caches` (the compilers' hits and misses) and `refusals` ([code, message] by metric). For a cold
        call it adds `phases` and `metrics` (seconds by name).
        """
        self.timer = timers.choose(self._case)
        found = self._watch.after_first_call(cache)
        if cache == "cold" and helion_probe.is_loaded() and helion_probe.METRIC not in found["metrics"]:
            self._not_helion.touch()
        return {**found, "toolchain": toolchain.in_use(), "on_device": self.timer.on_device}

    def before_timing(self) -> Reply:
        """`shares_inputs`: whether the reference may have read what the kernel wrote, which `verify` rules out."""
        case, caveats = self._case, []
        is_stateful = isinstance(case, Stateful)
        if case.reference is not None:
            # The kernel comes first, lest it be given the reference's freed output as uninitialised memory.
            got = correctness.kept(self._first_output) if is_stateful else self._output(case.run)
            self._first_output = None
            with self._watch.aside():
                expected = self._output(case.reference)
                self._check(got, expected)
                self.timer.prepare(case.reference)
            caveats = [UNCHECKED] if expected is None else []
        self.timer.prepare(case.run)
        shares_inputs = case.reference is not None and case.reset is None and not is_stateful
        return {"reference": case.reference is not None, "shares_inputs": shares_inputs, "caveats": caveats}

    def verify(self) -> Reply:
        """In place of a first call: the reference on inputs that the kernel has never touched, and then the kernel."""
        reference = self.function(reference=True)
        expected = self._output(reference)
        if self._fault(self._output(reference), expected) is None:  # Else the reference itself works in place.
            self._check(self._output(self._case.run), expected)
        return {}

    def function(self, reference: bool) -> Call:
        return self._case.reference if reference and self._case.reference is not None else self._case.run

    def facts(self, inspect: bool) -> Reply:
        """What the rows record beside their values. `inspect` is set in a case's first trial."""
        case, watch = self._case, self._watch
        found: dict[str, Any] = watch.after_timing(inspect)
        if inspect and ("structure" in found or gpu.in_use()):
            peak = watch.attempt(lambda: memory.peak_bytes(self._call))
            found["structure"] = {**found.get("structure", {}), "peak_memory_bytes": peak}
        device = gpu.describe() if gpu.in_use() else {}
        state, caveats = (watch.attempt(lambda: gpu.condition(self._call)) if device else None) or ({}, [])
        driver = {"gpu_driver": state.pop("driver")} if "driver" in state else {}
        return {
            **found,
            "protocol": self.timer.protocol(),
            "hardware": device.get("hardware", {}),
            "software": {**software.versions(everything=False), **device.get("software", {}), **driver},
            "info": {**device.get("info", {}), **state},
            "version": None if case.version is None else str(case.version),
            "flops": None if case.flops is None else float(case.flops),
            "bytes": None if case.bytes is None else float(case.bytes),
            "caveats": [*watch.caveats(), *caveats],
        }

    def _fault(self, got: object, expected: object) -> str | None:
        return next(correctness.faults(got, expected, correctness.Tolerance(self._case.rtol, self._case.atol)), None)

    def _check(self, got: object, expected: object) -> None:
        if fault := self._fault(got, expected):
            raise Incorrect(f"{fault[0].upper()}{fault[1:]}.")

    def _call(self) -> None:
        if self._case.reset is not None:
            self._case.reset()
        self._case.run()
        self.timer.synchronize()

    def _output(self, function: Call) -> object:
        _seed()
        if self._case.reset is not None:
            self._case.reset()
        output = function()
        timers.synchronizer()()
        return correctness.kept(output)


def _seed() -> None:
    """Random inputs are the same on both sides and in every trial."""
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(0)
        sys.modules["torch"].cuda.manual_seed_all(0)
