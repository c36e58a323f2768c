"""The timing functions that regress takes over in a script, and what one call of them asks for."""

from __future__ import annotations

import contextlib
import inspect
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ..caveats import warn
from ..timing import devices
from ..timing.loops import Call
from .api import Case, Refuse, WarmCache

TRITON, FLASHINFER = "triton.testing", "flashinfer.testing.utils"

#: By module. `--timer` adds a project's own.
TIMERS = {
    TRITON: ("do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton"),
    FLASHINFER: tuple(f"bench_gpu_time{way}" for way in ("", "_with_cuda_event", "_with_cudagraph", "_with_cupti")),
    "tilelang.profiler.bench": ("do_bench",),
}

#: A timer that gives every call's time is answered with this many.
_TIMES = 10


@dataclass(frozen=True)
class BenchCall:
    """One call of a timing function. The libraries give one meaning to each name of a parameter."""

    module: str
    timer: str
    real: Callable[..., Any]
    bound: inspect.BoundArguments
    frames: list[types.FrameType]  #: Its callers, from the script's top level inwards.

    @property
    def is_own(self) -> bool:
        """Only `--timer` names it, so its parameters and its result are unknown."""
        return self.timer not in TIMERS.get(self.module, ())

    @cached_property
    def function(self) -> Call:
        """What is to be timed, with its arguments."""
        function, options = self._options[self._function_name], self._options
        args, kwargs = options.get("input_args") or (), options.get("input_kwargs") or {}
        if self.is_own and _may_take_arguments(function):
            args, kwargs = self._passed_arguments() or (args, kwargs)
        timed: Call = partial(function, *args, **kwargs) if args or kwargs else function
        return timed

    @property
    def label(self) -> dict[str, str]:
        """Tells it from a plain `do_bench` of the same function."""
        if self.module == TRITON:
            return {} if self.timer == "do_bench" else {"timer": self.timer}
        return {"timer": "cuda_graph"} if self._is_graph else {}

    def case(self) -> Case:
        if self.timer.endswith("_proton") and not self.is_own:
            raise Refuse(
                f"{self.timer} sums kernels' times by a profiler, which regress has no timer for. Use do_bench"
            )
        tensors = list(self._options.get("grad_to_none") or ())
        reset, torch = partial(_clear_gradients, tensors) if tensors else None, sys.modules.get("torch")
        if torch is None or not torch.cuda.is_available():
            if any(hasattr(torch, name) and getattr(torch, name).is_initialized() for name in ("xpu", "npu")):
                message = "Device timers need CUDA, so this is wall time, and the device's cache is not flushed."
                warn("not_flushed", message)
            return Case(self.function, reset=reset)
        if self.is_own and not devices.holds_device_array(self.function):  # Events would not see the host's work.
            return Case(self.function, reset=reset)
        if self._is_graph:
            for tensor in tensors:  # As Triton does, so that no gradient accumulates on a stream outside the capture.
                tensor.detach_().requires_grad_(True)
        kind = Case if self._is_cold else WarmCache
        return kind(self.function, reset=reset, timer="cuda_graph" if self._is_graph else "cuda_events")

    def answer(self, ms: float) -> object:
        """A time, in the form in which the timer would have given it."""
        if (quantiles := self._options.get("quantiles")) is not None:
            return [ms] * len(quantiles) if len(quantiles) > 1 else ms
        return [ms] * _TIMES if self.module == FLASHINFER or self._options.get("return_mode") == "all" else ms

    def run_timer(self) -> object:
        return self.real(*self.bound.args, **self.bound.kwargs)

    def on_its_device(self) -> contextlib.AbstractContextManager[object]:
        """TileLang's `device` is the current one while its timer runs."""
        device, torch = self._options.get("device"), sys.modules.get("torch")
        if device is None or self.is_own or torch is None or not torch.cuda.is_available():
            return contextlib.nullcontext()
        context: contextlib.AbstractContextManager[object] = torch.cuda.device(device)
        return context

    @cached_property
    def _options(self) -> Mapping[str, Any]:
        parameters = self.bound.signature.parameters.values()
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        return {**defaults, **self.bound.arguments}

    @cached_property
    def _function_name(self) -> str:
        for name, value in self.bound.arguments.items():
            if callable(value):
                return name
        raise TypeError(f"{self.timer} was given no function to time. --timer takes a timer with a parameter for one")

    @property
    def _is_graph(self) -> bool:
        options = self._options
        return bool("cudagraph" in self.timer or options.get("use_cuda_graph") or options.get("backend") == "cudagraph")

    @property
    def _is_cold(self) -> bool:
        """Whether each call finds none of its data in the L2 cache."""
        options = self._options
        if self.module != FLASHINFER:
            return not self._is_graph
        asked = options.get("cold_l2_cache", True) if options.get("l2_flush") is None else options["l2_flush"]
        # Within a graph FlashInfer does not flush. It rotates through copies of the arguments, if it was given any.
        flushes = not self._is_graph or options.get("enable_cupti") or self.timer.endswith("_cupti")
        return bool(asked and (flushes or options.get("input_args") or options.get("input_kwargs")))

    def _passed_arguments(self) -> tuple[Sequence[Any], Mapping[str, Any]] | None:
        """Run the timer up to its first call of the function. None if it fails before, as without a GPU."""

        def stop(*args: Any, **kwargs: Any) -> None:
            raise _Called(args, kwargs)

        bound = self.bound.signature.bind(*self.bound.args, **self.bound.kwargs)
        bound.arguments[self._function_name] = stop
        try:
            with contextlib.suppress(Exception):
                self.real(*bound.args, **bound.kwargs)
        except _Called as called:
            return called.args[0], called.args[1]
        return None


class _Called(BaseException):
    """Carries the arguments that a timer gave to its function."""


def _may_take_arguments(function: Callable[..., object]) -> bool:
    try:
        return bool(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return True


def _clear_gradients(tensors: Sequence[Any]) -> None:
    for tensor in tensors:
        tensor.grad = None
