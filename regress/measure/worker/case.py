"""One case between its set-up and its end."""

from __future__ import annotations

import gc
import random
import sys
import time
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypedDict

from . import correctness
from .compilers import Monitor
from .compilers.compiler import Compiled, Structure
from .protocol import Request, warn
from .suites.api import Case, Incorrect, Stateful
from .suites.kind import Declared, Program, Quantity, Subject
from .system import gpu_state, memory, versions
from .timing import timers
from .timing.blocks import Blocks
from .timing.loops import Call

if TYPE_CHECKING:
    from .server import Server

#: What a first call finds in the case's caches: nothing, its own earlier compile, or whichever.
CacheState = Literal["cold", "warm", "any"]


class Ready(TypedDict):
    subject: Literal["calls", "program", "quantity"]
    sliceable: bool  #: It may be frozen now and then, which a device or a clock of its own rules out.
    to_prime: list[str]  #: Compilers that it may use.


class FirstCallReport(TypedDict):
    has_compiled: bool
    compiled: Compiled
    counters: dict[str, int]  #: The compilers' hits and misses.
    is_tuned: bool
    to_prime: list[str]  #: Compilers that it used.
    on_device: bool


class Checked(TypedDict):
    has_reference: bool
    shares_inputs: bool  #: The reference may have read what the kernel wrote, which `Verify` rules out.


class Facts(TypedDict):
    """What a case's rows record beside their values."""

    protocol: dict[str, str]
    hardware: dict[str, str]
    software: dict[str, str]
    info: dict[str, str]
    version: str | None
    flops: float | None
    bytes: float | None
    structure: Structure | None


@dataclass(frozen=True)
class FirstCall(Request[float]):
    """The synchronised first call, in seconds of the wall clock whatever the case's timer is."""

    def answer(self, server: Server) -> float:
        return server.case.first_call()


@dataclass(frozen=True)
class AfterFirstCall(Request[FirstCallReport]):
    cache: CacheState

    def answer(self, server: Server) -> FirstCallReport:
        return server.case.after_first_call(self.cache)


@dataclass(frozen=True)
class BeforeTiming(Request[Checked]):
    """Check the output against the reference's, and ready the timer."""

    def answer(self, server: Server) -> Checked:
        return server.case.before_timing()


@dataclass(frozen=True)
class Verify(Request[None]):
    """In place of a first call: the reference on inputs that the kernel has never touched, and then the kernel."""

    def answer(self, server: Server) -> None:
        server.case.verify()


@dataclass(frozen=True)
class RunOnce(Request["float | None"]):
    """Run a program, or read a quantity. None for a program that has no reading of its own."""

    def answer(self, server: Server) -> float | None:
        subject = server.case.subject
        assert not isinstance(subject, Case)
        value = subject.run() if isinstance(subject, Program) else subject.read()
        return None if value is None else float(value)


@dataclass(frozen=True)
class Describe(Request[Facts]):
    inspect: bool  #: Also read the compiled program, as a case's first trial does.

    def answer(self, server: Server) -> Facts:
        return server.case.facts(self.inspect)


class RunningCase:
    def __init__(self, subject: Subject, declared: Declared, monitor: Monitor) -> None:
        self.subject, self._declared, self._monitor = subject, declared, monitor
        self._case = subject if isinstance(subject, Case) else Case(_run_of(subject))
        self.timer = timers.choose(self._case)
        self.blocks = Blocks()
        self._first_output: object = None
        monitor.after_set_up()
        gc.collect()
        seed_generators()

    def ready(self) -> Ready:
        subject, to_prime = self.subject, self._monitor.to_prime(used=False)
        if isinstance(subject, Program):
            return Ready(subject="program", sliceable=subject.sliceable, to_prime=[])
        if isinstance(subject, Quantity):
            return Ready(subject="quantity", sliceable=False, to_prime=[])
        sliceable = not (self.timer.on_device or self._monitor.may_use_own_clock)
        return Ready(subject="calls", sliceable=sliceable, to_prime=to_prime)

    def close(self) -> None:
        self.blocks.close()

    def function(self, reference: bool) -> Call:
        return self._case.reference if reference and self._case.reference is not None else self._case.run

    def call(self) -> None:
        """One whole call, untimed."""
        if self._case.reset is not None:
            self._case.reset()
        self._case.run()
        self.timer.synchronize()

    def first_call(self) -> float:
        if self._case.reset is not None:
            self._case.reset()
        timers.synchronizer()()
        start = time.perf_counter()
        output = self._case.run()
        timers.synchronizer()()  # Chosen again: the call may be the first use of the device.
        seconds = time.perf_counter() - start
        _require_work(output)
        if isinstance(self._case, Stateful) and self._case.reference is not None:
            self._first_output = output
        return seconds

    def after_first_call(self, cache: CacheState) -> FirstCallReport:
        self.timer, monitor = timers.choose(self._case), self._monitor
        has_compiled, compiled = monitor.after_first_call(cache)
        return FirstCallReport(
            has_compiled=has_compiled,
            compiled=compiled,
            counters=monitor.counters,
            is_tuned=monitor.is_tuned,
            to_prime=monitor.to_prime(used=True),
            on_device=self.timer.on_device,
        )

    def before_timing(self) -> Checked:
        case, is_stateful = self._case, isinstance(self._case, Stateful)
        if case.reference is not None:
            # The kernel comes first, lest it be given the reference's freed output as uninitialised memory.
            got = correctness.kept(self._first_output) if is_stateful else self._output(case.run)
            self._first_output = None
            with self._monitor.aside():
                expected = self._output(case.reference)
                self._check(got, expected)
                self.timer.prepare(case.reference)
            if expected is None:
                warn(
                    "unchecked",
                    "The case and its reference both return None, so no output was checked. Return the result.",
                )
        self.timer.prepare(case.run)
        has_reference = case.reference is not None
        return Checked(has_reference=has_reference, shares_inputs=has_reference and not (case.reset or is_stateful))

    def verify(self) -> None:
        reference = self.function(reference=True)
        expected = self._output(reference)
        if self._fault(self._output(reference), expected) is None:  # Else the reference itself works in place.
            self._check(self._output(self._case.run), expected)

    def facts(self, inspect: bool) -> Facts:
        case, monitor, declared, subject = self._case, self._monitor, self._declared, self.subject
        is_calls = isinstance(subject, Case)
        structure, on_gpu = monitor.after_timing(inspect) if is_calls else None, is_calls and gpu_state.in_use()
        if inspect and (structure is not None or on_gpu):
            structure = structure or Structure()
            structure["peak_memory_bytes"] = monitor.attempt(lambda: memory.peak_bytes(self.call))
        device = gpu_state.describe() if on_gpu else {}
        state = (monitor.attempt(lambda: gpu_state.condition(self.call)) if on_gpu else None) or {}
        driver = {"gpu_driver": state.pop("driver")} if "driver" in state else {}
        timer = self.timer.protocol() if is_calls else {"timer": subject.timer} if isinstance(subject, Program) else {}
        return Facts(
            protocol={**timer, **declared.protocol},
            hardware=device.get("hardware", {}),
            software={**versions.versions(everything=False), **device.get("software", {}), **driver},
            info={**device.get("info", {}), **state},
            version=declared.version if case.version is None else str(case.version),
            flops=None if case.flops is None else float(case.flops),
            bytes=None if case.bytes is None else float(case.bytes),
            structure=structure,
        )

    def _fault(self, got: object, expected: object) -> str | None:
        return next(correctness.faults(got, expected, correctness.Tolerance(self._case.rtol, self._case.atol)), None)

    def _check(self, got: object, expected: object) -> None:
        if fault := self._fault(got, expected):
            raise Incorrect(f"{fault[0].upper()}{fault[1:]}.")

    def _output(self, function: Call) -> object:
        seed_generators()
        if self._case.reset is not None:
            self._case.reset()
        output = function()
        timers.synchronizer()()
        return correctness.kept(output)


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
