"""torch's operators, each with the project's line that ran it, and the kernels that ran on a device."""

from __future__ import annotations

import importlib
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...wire import Frame, Stack
from .profiler import Profiler, Sources

NO_FRAME: Frame = ("", None, None, True)


class Operators(Profiler):
    """Sees operators below autograd, where `contiguous` is `aten::clone` and a backward pass is visible.

    Its stacks are the project's innermost frame, the forward line of a backward operator, and the operator.
    """

    def __init__(
        self, sources: Sources, clock: Callable[[], float] = time.perf_counter, *, describes: bool = False
    ) -> None:
        super().__init__(sources, clock)
        self._torch: Any = sys.modules["torch"]
        self._describes = describes
        self.inputs: defaultdict[Stack, list[str]] = defaultdict(list)
        self._spent: list[tuple[Stack, float]] = []
        self._forward: dict[int, Frame] = {}  # By the number of autograd's node.
        modes: Any = importlib.import_module("torch.utils._python_dispatch")
        methods = {
            "__torch_dispatch__": lambda _, operator, types, args=(), kwargs=None: self._run(operator, args, kwargs),
            "_should_skip_dynamo": classmethod(lambda _: False),  # Skipping it would import it, which takes seconds.
        }
        self._mode = type("Watching", (modes.TorchDispatchMode,), methods)

    @contextmanager
    def watch(self) -> Iterator[None]:
        self._spent.clear()
        self._forward.clear()
        with self._mode():
            yield

    def take(self) -> Iterator[tuple[Stack, float]]:
        return iter(self._spent)

    def _run(self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any] | None) -> Any:
        if self.is_paused:
            return operator(*args, **kwargs or {})
        caller, forward, core = self.sources.innermost(sys._getframe()) or NO_FRAME, NO_FRAME, self._torch._C
        if (node := core._current_autograd_node()) is not None:
            forward = self._forward.get(node._sequence_nr(), caller)
        else:  # The operator's node has just been made.
            self._forward.setdefault(core._autograd._get_sequence_nr() - 1, caller)
        stack = caller, forward, (operator.name().partition(".")[0], None, None, True)
        if self._describes:
            self.inputs[stack].append(", ".join(self._describe([*args, *(kwargs or {}).values()])))
        start = self.clock()
        output = operator(*args, **kwargs or {})
        self._spent.append((stack, self.clock() - start))
        return output

    def _describe(self, values: Sequence[Any]) -> Iterator[str]:
        for value in values:
            if isinstance(value, self._torch.Tensor):
                shape = "nested" if value.is_nested else ", ".join(map(str, value.shape))
                is_strided = value.layout == self._torch.strided and not value.is_nested and not value.is_contiguous()
                yield f"{str(value.dtype).removeprefix('torch.')}[{shape}]{' strided' if is_strided else ''}"
            elif isinstance(value, self._torch.dtype):
                yield f"to {str(value).removeprefix('torch.')}"
            elif isinstance(value, (list, tuple)):
                yield from self._describe(value)


class Kernels(Profiler):
    """The device's own times, from torch's profiler. They cover kernels that torch did not launch, such as Triton's."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self._torch: Any = sys.modules["torch"]
        self.launches: Counter[str] = Counter()

    @contextmanager
    def watch(self) -> Iterator[None]:
        profiler = self._torch.profiler
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
            yield
        self._events = [event for event in profile.events() if event.device_type.name == "CUDA"]
        self.launches = Counter(event.name for event in self._events)

    def take(self) -> Iterator[tuple[Stack, float]]:
        for event in self._events:
            yield ((event.name, None, None, True),), event.time_range.elapsed_us() / 1e6
