"""One case between its set-up and its end."""

from __future__ import annotations

import gc
import random
import sys
import time
import types
from collections.abc import Iterator
from dataclasses import replace

from ..shared.outputs import difference
from ..wire import LONG_FIRST_CALL_S, AfterFirstCall, Checked, Facts, FirstCallReport, OutputSummary, Ready, Structure
from . import correctness, inputs
from .caveats import warn
from .compilers import known
from .compilers.monitor import Monitor
from .suites.api import Case, Incorrect, Stateful
from .suites.kind import Declared, Program, Quantity, Subject
from .summary import summarize
from .system import gpu_state, memory, versions
from .timing import devices, timers
from .timing.blocks import Blocks
from .timing.loops import Call


class RunningCase:
    timer: timers.Timer

    def __init__(self, subject: Subject, declared: Declared, monitor: Monitor) -> None:
        self.subject, self._declared, self.monitor = subject, declared, monitor
        self._case = subject if isinstance(subject, Case) else Case(_run_of(subject))
        self.blocks = Blocks()
        self._first_output: object = None
        self._first_s = 0.0
        self._tolerance = correctness.Tolerance(self._case.rtol, self._case.atol)
        self._problem = self._own_inputs()
        self._use = devices.Use()
        self._use.look_for_arrays(self._case.run)
        self._choose_timer()
        if monitor.measures_compile:
            devices.start_libraries(self._use.devices)
        devices.finish(None)  # A device may still be making the inputs.
        monitor.after_set_up()
        gc.collect()
        seed_generators()

    def ready(self) -> Ready:
        subject = self.subject
        ready = Ready(subject="quantity", sliceable=False, once=False, to_prime=[], timeout_advice="")
        if isinstance(subject, Program):
            ready.update({"subject": "program", "sliceable": subject.sliceable, "once": subject.once})
        elif isinstance(subject, Case):
            ready.update({"subject": "calls", "sliceable": not self.timer.on_device})
            ready["to_prime"] = self.monitor.to_prime(used=False)
            ready["timeout_advice"] = " ".join(filter(None, (compiler.timeout_advice for compiler in known.loaded())))
        return ready

    def function(self, reference: bool) -> Call:
        return self._case.reference if reference and self._case.reference is not None else self._case.run

    def reset(self) -> None:
        if self._case.reset is not None:
            self._case.reset()

    def result(self, reference: bool, *, resets: bool = True) -> object:
        """What one untimed call returns. Its random numbers are the same each time."""
        seed_generators()
        if resets:
            self.reset()
        output = self.function(reference)()
        devices.finish(output)
        return output

    def output(self, reference: bool) -> object:
        return correctness.snapshot(self.result(reference))

    def fault(self, got: object, expected: object) -> str | None:
        return next(correctness.faults(got, expected, self._tolerance), None)

    def is_as_at_first(self, expected: object) -> bool:
        """Whether the reference's answer, which is `expected` now, answers the problem that was set up."""
        now = {**summarize({"expected": expected}, self._tolerance, ()), **self._own_inputs()}
        return difference(self._problem, now) is None

    def call(self) -> None:
        """Make one whole call, untimed."""
        self.reset()
        self._case.run()
        self.timer.synchronize()

    def first_call(self) -> float:
        self.reset()
        devices.finish(None)
        start = time.perf_counter()
        output = self._case.run()
        devices.finish(output)
        self._first_s = time.perf_counter() - start
        _require_work(output)
        self._first_output = output
        return self._first_s

    def after_first_call(self, request: AfterFirstCall) -> FirstCallReport:
        monitor, output = self.monitor, self._first_output
        if not (isinstance(self._case, Stateful) and self._case.reference is not None):
            self._first_output = None
        has_compiled, compiled = monitor.after_first_call(request.cache, request.frozen)
        is_unknown = request.cache == "cold" and not has_compiled and self._first_s >= LONG_FIRST_CALL_S
        # A compiler may touch the device for its own ends, so after a compile only the later calls' allocations count.
        self._use.look_for_allocations(count=not has_compiled)
        self._use.look_for_arrays(output, self._case.run)
        self._await_results(output)
        self._choose_timer()
        return FirstCallReport(
            has_compiled=has_compiled,
            set_up=monitor.set_up_times(request.frozen),
            compiled=compiled,
            counters=monitor.counters,
            is_tuned=monitor.is_tuned,
            to_prime=monitor.to_prime(used=True),
            can_forget=monitor.can_forget,
            imported=monitor.imported,
            other_caches=monitor.other_caches() if is_unknown else [],
        )

    def before_timing(self) -> Checked:
        case, is_stateful = self._case, isinstance(self._case, Stateful)
        if case.reference is not None:
            # The kernel runs first. Otherwise its uninitialised memory could be the reference's freed output.
            got = correctness.snapshot(self._first_output) if is_stateful else self.output(reference=False)
            self._first_output = None
            with self.monitor.ignore():
                expected = self.output(reference=True)
                self._check(got, expected)
                self._problem |= summarize({"expected": expected}, self._tolerance, ())
                self.timer.prepare(case.reference)
            if expected is None:
                warn(
                    "unchecked",
                    "The case and its reference both return None, so no output was checked. Return the result.",
                )
        self.timer.prepare(case.run)
        has_reference = case.reference is not None
        shares_inputs = has_reference and not (case.reset or is_stateful)
        return Checked(timer=self.timer.name, has_reference=has_reference, shares_inputs=shares_inputs)

    def use_wall_clock(self) -> None:
        if isinstance(self.subject, Program):
            self.subject = self.subject.by_wall_clock or self.subject
        self.timer = replace(self.timer, name="wall", clock=time.perf_counter, events=None)

    def verify(self) -> None:
        expected = self.output(reference=True)
        if self.fault(self.output(reference=True), expected) is None:  # Otherwise the reference itself works in place.
            self._check(self.output(reference=False), expected)

    def facts(self, inspect: bool) -> Facts:
        case, monitor, declared, subject = self._case, self.monitor, self._declared, self.subject
        is_calls = isinstance(subject, Case)
        self._use.look_for_allocations()
        on_device = not isinstance(subject, Quantity) and (self.timer.on_device or bool(self._use.devices))
        self.timer = replace(self.timer, on_device=on_device)
        gpu_state.note_use(on_device, self._use.devices)
        device = gpu_state.describe() if on_device else {}
        structure = monitor.after_timing(inspect) if is_calls else None
        on_gpu = is_calls and gpu_state.is_cuda() and bool(device)
        if inspect and (structure is not None or on_gpu):
            structure = structure or Structure()
            structure["peak_memory_bytes"] = monitor.attempt(lambda: memory.peak_bytes(self.call))
        state = (monitor.attempt(lambda: gpu_state.condition(self.call)) if on_gpu else None) or {}
        driver = {"gpu_driver": state.pop("driver")} if "driver" in state else {}
        timer = self.timer.protocol() if is_calls else {"timer": subject.timer} if isinstance(subject, Program) else {}
        version = subject.version if isinstance(subject, Program) else case.version
        return Facts(
            protocol={**timer, **declared.protocol},
            hardware=device.get("hardware", {}),
            software={**versions.versions(everything=False), **device.get("software", {}), **driver},
            info={**device.get("info", {}), **state, **monitor.info},
            version=declared.version if version is None else str(version),
            flops=None if case.flops is None else float(case.flops),
            bytes=None if case.bytes is None else float(case.bytes),
            structure=structure,
        )

    def _choose_timer(self) -> None:
        self.timer = timers.choose(self._case, self._use.devices)
        gpu_state.note_use(self.timer.on_device, self._use.devices)

    def _await_results(self, output: object) -> None:
        """From now on, calls wait for results like `output`. The reference's are taken to be of the same kind."""
        case, wrap = self._case, self.monitor.make_blocking
        if (run := wrap(case.run, output)) is not case.run:
            reference, reset = case.reference and wrap(case.reference, output), case.reset and _then_finish(case.reset)
            self._case = replace(case, run=run, reference=reference, reset=reset)

    def _check(self, got: object, expected: object) -> None:
        if fault := self.fault(got, expected):
            raise Incorrect(f"{fault[0].upper()}{fault[1:]}.")

    def _own_inputs(self) -> OutputSummary:
        """A summary of the inputs that the case has apart from its reference's."""
        subject = self.subject
        if not (isinstance(subject, Stateful) and subject.reference):
            return {}
        return summarize({"inputs": inputs.named_by(subject.run)}, self._tolerance, ())


def _then_finish(reset: Call) -> Call:
    return lambda: devices.finish(reset())


def _run_of(subject: Program | Quantity) -> Call:
    return subject.run if isinstance(subject, Program) else subject.read


def _require_work(output: object) -> None:
    """A call that only hands back a promise of work would read as fast, however slow the work became."""
    kind = type(output)
    finish = "Finish it in the timed function, as with `list(...)`, `.result()` or `loop.run_until_complete(...)`"
    if kind in (types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType):
        raise TypeError(f"the case gives a {kind.__name__}, whose work would never run. {finish}")
    if isinstance(output, Iterator) and not hasattr(kind, "read"):
        warn("lazy_result", f"The case gives a lazy iterator ({kind.__name__}), whose work is not timed. {finish}.")
    elif any(hasattr(kind, name) for name in ("__await__", "__anext__", "add_done_callback")):
        warn("lazy_result", f"The case gives a {kind.__name__} and does not wait for its work. {finish}.")


def seed_generators() -> None:
    """Random inputs are the same on both sides and in every trial."""
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(0)
        sys.modules["torch"].cuda.manual_seed_all(0)
