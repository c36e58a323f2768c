"""Wait for an accelerator, and tell whether a case uses one.

These are separate questions. Any device that has started is waited for, which is cheap and never wrong. But priming,
Dynamo and earlier cases start one too, so a case counts as running there only by what it holds or allocates itself.
"""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from collections import deque
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..compilers import known
from .loops import Call

_MOST_OBJECTS = 20_000


def waits() -> list[Call]:
    """A function for each runtime that has started a device, which returns when its work is done."""
    torch = sys.modules.get("torch")
    devices = {name: getattr(torch, name, None) for name in ("cuda", "xpu", "npu", "mps")}
    started = {name: each.synchronize for name, each in devices.items() if each and _has_started(name, each)}
    others = [None if "cuda" in started else _driver_wait(), *(each.device_wait() for each in known.loaded())]
    return [*started.values(), *filter(None, others)]


def finish(output: object) -> None:
    """Wait for all work. What to wait for is found anew, since a call may be the first use of a device."""
    for compiler in known.loaded():
        compiler.finish(output)
    for wait in waits():
        wait()


def allocations() -> int:
    """How often torch has been asked for CUDA memory."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return int(cuda.memory_stats().get("allocation.all.allocated", 0)) if cuda and cuda.is_initialized() else 0


def holds_device_array(*roots: object) -> bool:
    """Whether an array on a device is within reach: in a closure, an attribute, a container or a global in use."""
    jax = sys.modules.get("jax._src.xla_bridge")
    if not (waits() or (jax and jax.backends_are_initialized() and jax.default_backend() != "cpu")):
        return False
    queue, seen = deque(roots), set[int]()
    while queue and len(seen) < _MOST_OBJECTS:
        if id(each := queue.popleft()) not in seen:
            seen.add(id(each))
            if _is_on_device(each):
                return True
            queue += _referents(each)[:_MOST_OBJECTS]
    return False


def _referents(value: object) -> list[Any]:
    if type(value) is not FunctionType:
        return [] if issubclass(type(value), (type, ModuleType)) else gc.get_referents(value)
    names = _names(value.__code__)
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    members = [vars(each).get(name) for each in used if type(each) is ModuleType for name in names]
    return [value.__closure__, value.__defaults__, value.__kwdefaults__, *used, *members]


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _is_on_device(value: Any) -> bool:
    """This goes by the names of its classes, since asking an unknown object for an attribute may run anything."""
    kinds = {(str(kind.__module__).partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    if ("torch", "Tensor") in kinds:
        return ("torch", "FakeTensor") not in kinds and value.device.type not in ("cpu", "meta")
    if ("jaxlib", "ArrayImpl") in kinds:
        return any(device.platform != "cpu" for device in value.sharding.device_set)
    if ("warp", "array") in kinds:
        return bool(value.device and value.device.is_cuda)
    return bool(kinds & {("cupy", "ndarray"), ("numba", "DeviceNDArray"), ("torch", "CUDAGraph")})


def _has_started(name: str, device: Any) -> bool:
    if name == "mps":
        return sys.platform == "darwin" and bool(device.device_count() and device.current_allocated_memory())
    return bool(device.is_initialized())


def _driver_wait() -> Call | None:
    """CuPy, TileLang, CuTe DSL and any extension launch in the CUDA context that is current."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None
    context = ctypes.c_void_p()
    if driver.cuCtxGetCurrent(ctypes.byref(context)) or not context:
        return None

    def wait() -> None:
        if status := driver.cuCtxSynchronize():
            raise RuntimeError(f"the device failed with CUDA error {status}")

    return wait
