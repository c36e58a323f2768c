"""Time calls on a CUDA device, and say what state the device was in."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

from .loops import Call
from .suite import Refuse

#: Written before each call. It evicts the L2 cache, and keeps the device busy while the host launches the call.
FLUSH_BYTES = 256 * 2**20

_QUERY = {
    "driver": "driver_version",
    "gpu_clock_mhz": "clocks.sm",
    "gpu_max_clock_mhz": "clocks.max.sm",
    "gpu_memory_clock_mhz": "clocks.mem",
    "gpu_power_limit_w": "power.limit",
    "throttle": "clocks_throttle_reasons.active",
}

#: NVML's reasons for a low clock, less idleness and clocks that the user set.
_THROTTLES = {0x4: "its power cap", 0x8: "a hardware slowdown", 0x60: "heat", 0x80: "a power brake"}
_QUERY_S = 10.0


def in_use() -> bool:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda is not None and bool(cuda.is_initialized())


def release() -> None:
    """Give back the device memory that torch keeps for later. The other side may need it."""
    if in_use():
        sys.modules["torch"].cuda.empty_cache()


class Events:
    """Device time of each call, between two CUDA events, from a cold L2 cache."""

    def __init__(self, name: str, reset: Call | None) -> None:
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


def describe() -> dict[str, dict[str, str]]:
    torch = sys.modules["torch"]
    device = torch.cuda.get_device_properties(torch.cuda.current_device())
    toolkit = {name: str(version) for name in ("cuda", "hip") if (version := getattr(torch.version, name, None))}
    info = {"gpu_memory_bytes": str(device.total_memory)}
    return {"hardware": {"gpu": str(device.name)}, "software": toolkit, "info": info}


def condition(load: Call) -> tuple[dict[str, str], list[list[str]]]:
    """The driver and clocks, and caveats. `load` keeps the device busy meanwhile, since an idle one never throttles."""
    cells = [cell.strip() for cell in _ask(f"--query-gpu={','.join(_QUERY.values())}", load).split(",")]
    if len(cells) != len(_QUERY):
        return {}, [["gpu_unchecked", "nvidia-smi gave no answer, so throttling or another process would go unseen."]]
    found = {name: cell for name, cell in zip(_QUERY, cells, strict=True) if cell[:1].isdecimal()}
    mask = int(found.pop("throttle", "0"), 16)
    caveats = []
    if reasons := [reason for bits, reason in _THROTTLES.items() if mask & bits]:
        caveats.append(["gpu_throttled", f"The GPU was held below its clock by {' and '.join(reasons)}."])
    pids = [
        int(word) for word in _ask("--query-compute-apps=pid", lambda: time.sleep(0.005)).split() if word.isdecimal()
    ]
    workers = _workers()
    # In a container the driver reports the host's process ids, which can only be counted.
    if set(pids) - workers if os.getpid() in pids else len(pids) > len(workers):
        caveats.append(["gpu_shared", "Another process was using the GPU, so times may be too long."])
    return found, caveats


def _ask(query: str, meanwhile: Call) -> str:
    cuda = sys.modules["torch"].cuda
    uuid = getattr(cuda.get_device_properties(cuda.current_device()), "uuid", None)
    device = f"GPU-{uuid}" if uuid else str(cuda.current_device())  # CUDA_VISIBLE_DEVICES renumbers devices.
    command = ["nvidia-smi", "-i", device, query, "--format=csv,noheader,nounits"]
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    except OSError:
        return ""
    with process:
        deadline = time.monotonic() + _QUERY_S
        try:
            while process.poll() is None and time.monotonic() < deadline:
                meanwhile()
        finally:
            process.kill()
        return process.stdout.read() if process.stdout and process.returncode == 0 else ""


def _workers() -> set[int]:
    """This process and the other side's: the workers that the same job started, or their copies where they made one."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"boot.py" in (folder / "cmdline").read_bytes():
                parents[int(folder.name)] = int((folder / "stat").read_bytes().rpartition(b") ")[2].split()[1])

    def job(pid: int) -> int:
        return job(parents[pid]) if pid in parents else pid

    return {os.getpid()} | {pid for pid in parents.keys() - parents.values() if job(pid) == job(os.getpid())}
