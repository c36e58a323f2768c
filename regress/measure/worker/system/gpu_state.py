"""Which devices a case used, and what state a CUDA device was in."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Collection
from types import SimpleNamespace

from ...shared import proc
from ..caveats import warn
from ..timing.devices import Device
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


_case = SimpleNamespace(on_device=False, devices=[])


def note_use(on_device: bool, devices: Collection[Device]) -> None:
    """Note whether the running case uses a device. That CUDA has started says nothing: priming starts it too."""
    _case.on_device, _case.devices = on_device, sorted(devices)


def is_cuda() -> bool:
    """Whether the running case's device is one of CUDA's or ROCm's."""
    return bool(_case.on_device) and _devices()[0].kind == "cuda"


def in_use() -> bool:
    """Whether the running case uses a CUDA device, and torch has started CUDA."""
    return is_cuda() and _has_torch()


def cuda_numbers() -> list[int]:
    """Those of the running case's CUDA devices."""
    return [device.number for device in _devices() if device.kind == "cuda"]


def _devices() -> list[Device]:
    """A case that has only asked for a CUDA timer runs on the current device."""
    known: list[Device] = _case.devices
    return known or [Device("cuda", sys.modules["torch"].cuda.current_device() if _has_torch() else 0)]


def _has_torch() -> bool:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda is not None and bool(cuda.is_initialized())


def release() -> None:
    """Give back the device memory that torch keeps for later. The other side may need it."""
    if _has_torch():
        sys.modules["torch"].cuda.empty_cache()


def describe() -> dict[str, dict[str, str]]:
    """The hardware, software and info of the case's devices. Empty if neither torch nor nvidia-smi knows them."""
    if not (name := " + ".join(sorted(filter(None, map(_name, _devices()))))):
        return {}
    if not is_cuda():
        return {"hardware": {"gpu": name}, "info": {"gpu_kind": _devices()[0].kind}}
    if not _has_torch():
        return {"hardware": {"gpu": name}}
    torch = sys.modules["torch"]
    toolkit = {name: str(version) for name in ("cuda", "hip") if (version := getattr(torch.version, name, None))}
    memory = torch.cuda.get_device_properties(cuda_numbers()[0]).total_memory
    info = {"gpu_memory_bytes": str(memory), "gpu_kind": "rocm" if "hip" in toolkit else "cuda"}
    return {"hardware": {"gpu": name}, "software": toolkit, "info": info}


def _name(device: Device) -> str:
    if device.name:
        return device.name
    if device.kind == "cuda" and not _has_torch():
        return _ask("--query-gpu=name", _pause, device.number).strip()
    torch = sys.modules["torch"]
    with contextlib.suppress(AttributeError):  # Not every runtime, nor every version of one, tells a name.
        if device.kind == "mps":
            return str(torch.backends.mps.get_name())
        return str(getattr(torch, device.kind).get_device_properties(device.number).name)
    return device.kind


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


def _smi_id(index: int) -> str:
    """A device as nvidia-smi names it. CUDA numbers devices differently under CUDA_VISIBLE_DEVICES."""
    if _has_torch() and (uuid := getattr(sys.modules["torch"].cuda.get_device_properties(index), "uuid", None)):
        return f"GPU-{uuid}"
    return dict(enumerate(os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))).get(index) or str(index)


def _ask(query: str, meanwhile: Call, index: int | None = None) -> str:
    command = [
        "nvidia-smi",
        "-i",
        _smi_id(cuda_numbers()[0] if index is None else index),
        query,
        "--format=csv,noheader,nounits",
    ]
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
