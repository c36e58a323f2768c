"""Time calls on a CUDA device."""

from __future__ import annotations

import sys
import warnings
from typing import Any

from ..suites.api import Refuse
from .loops import Call

#: Written before each call. It evicts the L2 cache, and keeps the device busy while the host launches the call.
FLUSH_BYTES = 256 * 2**20


class Events:
    """Device time of each call, between two CUDA events, from a cold L2 cache."""

    def __init__(self, name: str, reset: Call | None, *, flushes: bool) -> None:
        self.flushes = flushes
        self._torch: Any = sys.modules.get("torch")
        if self._torch is None or not self._torch.cuda.is_available():
            raise Refuse(f"the timer {name!r} needs torch and a CUDA device")
        self._cuda, self._reset = self._torch.cuda, reset
        self._cuda.init()
        self._is_graph = name == "cuda_graph"
        self._replays: dict[Call, Call] = {}
        self._flush: Any = None

    def prepare(self, run: Call) -> None:
        """Pay the one-off costs, which a block would mistake for a slow call."""
        if self._flush is None:
            cache = getattr(self._cuda.get_device_properties(self._cuda.current_device()), "L2_cache_size", 0)
            self._flush = self._torch.empty(max(FLUSH_BYTES, 2 * cache), dtype=self._torch.int8, device="cuda")
        if self._is_graph and run not in self._replays:
            self._replays[run] = self._captured(run)
        self.time(run, 1)

    def time(self, run: Call, calls: int) -> float:
        call = self._replays.get(run, run)
        marks = [(self._cuda.Event(enable_timing=True), self._cuda.Event(enable_timing=True)) for _ in range(calls)]
        for start, end in marks:
            if self._reset is not None:
                self._reset()
            if self.flushes:
                self._flush.zero_()
            start.record()
            call()
            end.record()
        self._cuda.synchronize()
        return float(sum(start.elapsed_time(end) for start, end in marks)) / 1000

    def _captured(self, run: Call) -> Call:
        """As torch asks, a few calls on a side stream come first, so that libraries set up their workspaces."""
        cuda = self._cuda
        stream = cuda.Stream()
        stream.wait_stream(cuda.current_stream())
        with cuda.stream(stream):
            for _ in range(3):
                if self._reset is not None:
                    self._reset()
                run()
        cuda.synchronize()
        graph = cuda.CUDAGraph()
        try:
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always")
                with cuda.graph(graph, stream=stream):
                    run()
            if any("graph is empty" in str(each.message).lower() for each in said):
                raise RuntimeError("it launches nothing on torch's current stream")
        except RuntimeError as error:
            raise RuntimeError(f"the call cannot be captured in a CUDA graph; use 'cuda_events': {error}") from error
        replay: Call = graph.replay
        return replay
