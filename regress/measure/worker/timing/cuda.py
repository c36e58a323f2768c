"""Time calls on a CUDA device."""

from __future__ import annotations

import contextlib
import math
import statistics
import sys
import time
import warnings
from typing import Any, NamedTuple

from ..caveats import warn
from ..suites.api import Refuse
from .loops import Call

#: Writing this much before each call evicts the L2 cache, and keeps the device busy while the host launches the call.
FLUSH_BYTES = 256 * 2**20

#: Without a flush, the device spins for this long instead, which is about 0.1 ms.
HOLD_CYCLES = 200_000

#: A replay costs some microseconds by itself, so a graph holds as many calls as take this long.
GRAPH_S = 5e-4
MOST_CALLS = 500
#: That cost is also measured, on graphs of one and of this many kernels. The slowest of their replays are left out.
_LAUNCH_KERNELS, _LAUNCH_REPLAYS, _DISTURBED = 32, 50, 10

#: A graph is meant to leave out the cost of launching. The host's time beyond this much for a call, and for each of
#: its kernels, is work of its own. Both are about ten times what a launch from Python costs.
CALL_S, LAUNCH_S = 1e-3, 2e-4
#: Such work is allowed while it is less than this share of the graph's time.
NEGLIGIBLE = 0.02


class _Graph(NamedTuple):
    replay: Call
    calls: int = 1


class Events:
    """Device time of each call, between two CUDA events. `device` is the case's, if that is known."""

    def __init__(self, name: str, reset: Call | None, *, flushes: bool, device: int | None = None) -> None:
        self.flushes = flushes
        self._torch: Any = sys.modules.get("torch")
        if self._torch is None or not self._torch.cuda.is_available():
            raise Refuse(f"the timer {name!r} needs torch and a CUDA device")
        self._cuda, self._reset, self._device = self._torch.cuda, reset or (lambda: None), device
        self._cuda.init()
        self._is_graph = name == "cuda_graph"
        self._graphs: dict[Call, _Graph] = {}
        self._flush: Any = None
        self._launch_s = 0.0  #: What a replay takes beyond the work in it.

    def prepare(self, run: Call) -> None:
        """Pay the one-off costs, which a block would mistake for a slow call."""
        with self._on_its_device():
            if self.flushes and self._flush is None:
                cache = getattr(self._cuda.get_device_properties(self._cuda.current_device()), "L2_cache_size", 0)
                self._flush = self._torch.empty(max(FLUSH_BYTES, 2 * cache), dtype=self._torch.int8, device="cuda")
            if self._is_graph and run not in self._graphs:
                self._launch_s = self._launch_s or self._time_launch()
                self._graphs[run] = self._graph_of(run)
        self.time(run, 1)

    def time(self, run: Call, calls: int) -> float:
        """A graph is replayed whole, and its time is scaled to `calls`."""
        call, per_replay = self._graphs.get(run, _Graph(run))
        with self._on_its_device():
            spans = self._spans(call, math.ceil(calls / per_replay), self._reset)
        return (statistics.fmean(spans) - self._launch_s) * calls / per_replay

    def _on_its_device(self) -> contextlib.AbstractContextManager[object]:
        """Events, streams and graphs belong to the current device."""
        is_current = self._device in (None, self._cuda.current_device())
        return contextlib.nullcontext() if is_current else self._cuda.device(self._device)

    def _spans(self, call: Call, count: int, reset: Call = lambda: None) -> list[float]:
        """The device is kept busy before each call. An idle one would count the time that the host takes to launch."""
        marks = [(self._cuda.Event(enable_timing=True), self._cuda.Event(enable_timing=True)) for _ in range(count)]
        for start, end in marks:
            reset()
            if self.flushes:
                self._flush.zero_()
            elif self._is_graph:
                self._spin(HOLD_CYCLES)
            start.record()
            call()
            end.record()
        self._cuda.synchronize()
        return [start.elapsed_time(end) / 1000 for start, end in marks]

    def _spin(self, cycles: int = 1) -> None:
        """A kernel that touches no memory. torch keeps it for its own tests."""
        if hasattr(self._cuda, "_sleep"):
            self._cuda._sleep(cycles)

    def _time_launch(self) -> float:
        """A graph of n equal kernels takes this, plus n times the kernel. Two sizes of graph tell the two apart."""
        if not hasattr(self._cuda, "_sleep"):
            return 0.0
        replays = (self._capture(self._spin, calls, lambda: None) for calls in (1, _LAUNCH_KERNELS))
        one, many = (statistics.fmean(sorted(self._spans(each, _LAUNCH_REPLAYS))[:-_DISTURBED]) for each in replays)
        return max(0.0, (_LAUNCH_KERNELS * one - many) / (_LAUNCH_KERNELS - 1))

    def _graph_of(self, run: Call) -> _Graph:
        """Only the first call in a graph would find a cold cache, so a graph that is flushed holds one."""
        replay = self._capture(run, 1, self._reset)
        self._require_whole(run, replay)
        call_s = min(self._spans(replay, 3, self._reset)) - self._launch_s
        calls = 1 if self.flushes else math.ceil(GRAPH_S / max(call_s, GRAPH_S / MOST_CALLS))
        if calls > 1:
            del replay  # Each graph holds memory of its own.
            replay = self._capture(run, calls, self._reset)
        return _Graph(replay, calls)

    def _capture(self, run: Call, calls: int, reset: Call) -> Call:
        """As torch asks, a few calls on a side stream come first, so that libraries set up their workspaces."""
        cuda = self._cuda
        stream = cuda.Stream()
        stream.wait_stream(cuda.current_stream())
        with cuda.stream(stream):
            for _ in range(3):
                reset()
                run()
            reset()
        cuda.synchronize()
        graph = cuda.CUDAGraph()
        try:
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always")
                with cuda.graph(graph, stream=stream):
                    run()
                    for _ in range(calls - 1):
                        reset()  # That of a `WarmCache` launches nothing.
                        run()
            if any("graph is empty" in str(each.message).lower() for each in said):
                raise RuntimeError("it launches nothing on torch's current stream")
        except RuntimeError as error:
            raise RuntimeError(f"the call cannot be captured in a CUDA graph; use 'cuda_events': {error}") from error
        replay: Call = graph.replay
        return replay

    def _require_whole(self, run: Call, replay: Call) -> None:
        """A capture records only its own stream and those that wait for it. All else runs once, and raises no error."""
        called, replayed = self._count_kernels(run), self._count_kernels(replay)
        if not called:
            warn(
                "graph_unchecked",
                "torch's profiler saw no kernel, so work on another stream could be missing from the CUDA graph.",
            )
        elif replayed < called:
            raise RuntimeError(
                f"the CUDA graph holds only {replayed} of the call's {called} kernels. "
                "Launch them all on torch's current stream, or use the timer 'wall'"
            )
        host_s = min(self._host_time(run) for _ in range(3))
        if host_s > CALL_S + LAUNCH_S * called and host_s > NEGLIGIBLE * self._spans(replay, 1, self._reset)[0]:
            message = f"the call works for {host_s * 1000:.1f} ms on the host, which a CUDA graph's replay skips"
            if called:
                raise RuntimeError(f"{message}. Move that work to the set-up, or use the timer 'wall'")
            warn("host_work_skipped", f"Unless it only launches kernels, {message}.")

    def _count_kernels(self, call: Call) -> int:
        """The count is zero where the profiler cannot see the device.

        Copies are left out, since a graph may make them in another way. So are the fills of the random generator's
        seed and offset, which torch adds to a replay.
        """
        profiler = getattr(self._torch, "profiler", None)
        if profiler is None or profiler.ProfilerActivity.CUDA not in profiler.supported_activities():
            return 0
        self._reset()
        self._cuda.synchronize()
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
            call()
            self._cuda.synchronize()
        names = [event.name for event in profile.events() if event.device_type == profiler.DeviceType.CUDA]
        return sum(
            not name.lower().startswith(("memcpy", "memset")) and "FillFunctor<long>" not in name for name in names
        )

    def _host_time(self, run: Call) -> float:
        self._reset()
        self._cuda.synchronize()
        start = time.perf_counter()
        run()
        return time.perf_counter() - start
