"""Which CUDA device a case used, and what state it was in."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from types import SimpleNamespace

from ...shared import proc
from ..caveats import warn
from ..timing.loops import Call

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


_case = SimpleNamespace(on_device=False)


def note_use(on_device: bool) -> None:
    """Note whether the running case uses a device. That CUDA has started says nothing: priming starts it too."""
    _case.on_device = on_device


def in_use() -> bool:
    """Whether the running case uses a device, and torch has started CUDA."""
    return bool(_case.on_device) and _has_torch()


def _has_torch() -> bool:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda is not None and bool(cuda.is_initialized())


def release() -> None:
    """Give back the device memory that torch keeps for later. The other side may need it."""
    if _has_torch():
        sys.modules["torch"].cuda.empty_cache()


def describe() -> dict[str, dict[str, str]]:
    """The device's hardware, software and info. Empty if neither torch's CUDA nor nvidia-smi knows it."""
    if not _has_torch():
        name = _ask("--query-gpu=name", _pause).strip()
        return {"hardware": {"gpu": name}} if name else {}
    torch = sys.modules["torch"]
    device = torch.cuda.get_device_properties(torch.cuda.current_device())
    toolkit = {name: str(version) for name in ("cuda", "hip") if (version := getattr(torch.version, name, None))}
    info = {"gpu_memory_bytes": str(device.total_memory)}
    return {"hardware": {"gpu": str(device.name)}, "software": toolkit, "info": info}


def condition(load: Call) -> dict[str, str]:
    """The driver and clocks. `load` keeps the device busy meanwhile, since an idle one never throttles."""
    cells = [cell.strip() for cell in _ask(f"--query-gpu={','.join(_QUERY.values())}", load).split(",")]
    if len(cells) != len(_QUERY):
        warn("gpu_unchecked", "nvidia-smi gave no answer, so throttling or another process would go unseen.")
        return {}
    found = {name: cell for name, cell in zip(_QUERY, cells, strict=True) if cell[:1].isdecimal()}
    mask = int(found.pop("throttle", "0"), 16)
    if reasons := [reason for bits, reason in _THROTTLES.items() if mask & bits]:
        warn("gpu_throttled", f"The GPU was held below its clock by {' and '.join(reasons)}.")
    pids = [int(word) for word in _ask("--query-compute-apps=pid", _pause).split() if word.isdecimal()]
    workers = _workers()
    # In a container the driver reports the host's process ids, which can only be counted.
    if set(pids) - workers if os.getpid() in pids else len(pids) > len(workers):
        warn("gpu_shared", "Another process was using the GPU, so times may be too long.")
    return found


def _pause() -> None:
    time.sleep(0.005)


def _device() -> str:
    """The current device as nvidia-smi names it. CUDA numbers devices differently under CUDA_VISIBLE_DEVICES."""
    if not _has_torch():
        return os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    cuda = sys.modules["torch"].cuda
    uuid = getattr(cuda.get_device_properties(cuda.current_device()), "uuid", None)
    return f"GPU-{uuid}" if uuid else str(cuda.current_device())


def _ask(query: str, meanwhile: Call) -> str:
    command = ["nvidia-smi", "-i", _device(), query, "--format=csv,noheader,nounits"]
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
    """This process and the other side's: the workers that the same job started, or their children, if any."""
    parents = {pid: int(proc.stat(pid)[1]) for pid in proc.ids() if "boot.py" in proc.read(f"/proc/{pid}/cmdline")}

    def job(pid: int) -> int:
        return job(parents[pid]) if pid in parents else pid

    return {os.getpid()} | {pid for pid in parents.keys() - parents.values() if job(pid) == job(os.getpid())}
