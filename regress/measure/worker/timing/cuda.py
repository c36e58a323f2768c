"""Time calls on a CUDA device."""

from __future__ import annotations

import sys
import time
import warnings
from typing import Any

from ..caveats import warn
from ..suites.api import Refuse
from .loops import Call

#: Writing this much before each call evicts the L2 cache, and keeps the device busy while the host launches the call.
FLUSH_BYTES = 256 * 2**20

#: A graph is meant to leave out the cost of launching. The host's time beyond this much for a call, and for each of
#: its kernels, is work of its own. Both are about ten times what a launch from Python costs.
CALL_S, LAUNCH_S = 1e-3, 2e-4
#: Such work is allowed while it is less than this share of the graph's time.
NEGLIGIBLE = 0.02


class Events:
    """Device time of each call, between two CUDA events, from a cold L2 cache."""

    def __init__(self, name: str, reset: Call | None, *, flushes: bool) -> None:
        self.flushes = flushes
        self._torch: Any = sys.modules.get("torch")
        if self._torch is None or not self._torch.cuda.is_available():
            raise Refuse(f"the timer {name!r} needs torch and a CUDA device")
        self._cuda, self._reset = self._torch.cuda, reset or (lambda: None)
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
            replay = self._capture(run)
            self._require_whole(run, replay)
            self._replays[run] = replay
        self.time(run, 1)

    def time(self, run: Call, calls: int) -> float:
        call = self._replays.get(run, run)
        marks = [(self._cuda.Event(enable_timing=True), self._cuda.Event(enable_timing=True)) for _ in range(calls)]
        for start, end in marks:
            self._reset()
            if self.flushes:
                self._flush.zero_()
            start.record()
            call()
            end.record()
        self._cuda.synchronize()
        return float(sum(start.elapsed_time(end) for start, end in marks)) / 1000

    def _capture(self, run: Call) -> Call:
        """As torch asks, a few calls on a side stream come first, so that libraries set up their workspaces."""
        cuda = self._cuda
        stream = cuda.Stream()
        stream.wait_stream(cuda.current_stream())
        with cuda.stream(stream):
            for _ in range(3):
                self._reset()
                run()
            self._reset()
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
        if host_s > CALL_S + LAUNCH_S * called and host_s > NEGLIGIBLE * self.time(replay, 1):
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
