"""Wait for accelerators, and tell which a case uses.

These are separate questions. Any device that has started is waited for, which is cheap and never wrong. But priming,
Dynamo and earlier cases start one too, so a case counts as running there only by what it holds or allocates itself.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import sys
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..compilers import known
from .loops import Call

_MOST_OBJECTS = 20_000
_KINDS = ("cuda", "xpu", "npu", "mps")


class Device(NamedTuple):
    kind: str  #: As torch calls it, such as `cuda` or `xpu`.
    number: int = 0
    name: str = ""  #: Only where torch cannot tell it.


class Use:
    """The devices that one case has been seen to use."""

    def __init__(self) -> None:
        self.devices: set[Device] = set()
        self._allocations = _allocations()

    def look_for_arrays(self, *roots: object) -> None:
        found = _devices_of_arrays(roots)
        self.devices.update(found if len(_started()) > 1 else islice(found, 1))

    def look_for_allocations(self, *, count: bool = True) -> None:
        """Those since the last look. Without `count`, they are passed over."""
        before, self._allocations = self._allocations, _allocations()
        self.devices.update(self._allocations - before if count else ())


def waits() -> list[Call]:
    """A function for each device that has started, which returns when its work is done."""
    started = _started()
    own = [partial(_runtime(kind).synchronize, *([] if kind == "mps" else [number])) for kind, number, _ in started]
    driver = _driver_wait(awaited=sum(device.kind == "cuda" for device in started))
    return [*own, *filter(None, [driver, *(each.device_wait() for each in known.loaded())])]


def finish(output: object) -> None:
    """Wait for all work. What to wait for is found anew, since a call may be the first use of a device."""
    for compiler in known.loaded():
        compiler.finish(output)
    for wait in waits():
        wait()


def holds_device_array(*roots: object) -> bool:
    return any(_devices_of_arrays(roots))


def start_libraries(devices: Collection[Device]) -> None:
    """torch loads a device's libraries, such as cuBLAS and cuDNN, at their first use. That is no case's compile."""
    torch: Any = sys.modules.get("torch")
    for kind, number, _ in set(devices).intersection(_started()):
        with contextlib.suppress(Exception):  # Not every build has them.
            x = torch.ones(8, 8, 8, 8, device=f"{kind}:{number}")
            torch.addmm(x[0, 0, 0], x[0, 0], x[0, 0] @ x[0, 0])
            torch.conv2d(x, x)


def _runtime(kind: str) -> Any:
    return getattr(sys.modules.get("torch"), kind, None)


def _started() -> list[Device]:
    """Those that torch has used. Waiting for any other would start it, which takes time and memory."""
    found = []
    for kind in filter(_has_started, _KINDS):
        runtime = _runtime(kind)
        current = 0 if kind == "mps" else runtime.current_device()
        others = (each for each in range(runtime.device_count()) if each != current and runtime.memory_reserved(each))
        found += [Device(kind, number) for number in (current, *others)]
    return found


def _allocations() -> Counter[Device]:
    """How often torch has been asked for each device's memory. Apple's keeps no such count."""
    counting = (device for device in _started() if hasattr(_runtime(device.kind), "memory_stats"))
    stats = {device: _runtime(device.kind).memory_stats(device.number) for device in counting}
    return Counter({device: each.get("allocation.all.allocated", 0) for device, each in stats.items()})


def _devices_of_arrays(roots: Iterable[object]) -> Iterator[Device]:
    """For each array on a device that is within reach: in a closure, an attribute, a container or a global in use."""
    jax = sys.modules.get("jax._src.xla_bridge")
    if not (waits() or (jax and jax.backends_are_initialized() and jax.default_backend() != "cpu")):
        return
    queue, seen = deque(roots), set[int]()
    while queue and len(seen) < _MOST_OBJECTS:
        if id(each := queue.popleft()) not in seen:
            seen.add(id(each))
            yield from _devices_of(each)
            queue += _referents(each)[:_MOST_OBJECTS]


def _referents(value: object) -> list[Any]:
    if type(value) is not FunctionType:
        return [] if issubclass(type(value), (type, ModuleType)) else gc.get_referents(value)
    names = _names(value.__code__)
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    members = [vars(each).get(name) for each in used if type(each) is ModuleType for name in names]
    return [value.__closure__, value.__defaults__, value.__kwdefaults__, *used, *members]


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _devices_of(value: Any) -> list[Device]:
    """This goes by the names of its classes, since asking an unknown object for an attribute may run anything."""
    kinds = {(str(kind.__module__).partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    if ("torch", "Tensor") in kinds:
        is_real = ("torch", "FakeTensor") not in kinds and value.device.type not in ("cpu", "meta")
        return [Device(value.device.type, value.device.index or 0)] if is_real else []
    if ("jaxlib", "ArrayImpl") in kinds:
        return [_of_jax(device) for device in value.sharding.device_set if device.platform != "cpu"]
    if ("warp", "array") in kinds:
        return [Device("cuda", value.device.ordinal)] if value.device and value.device.is_cuda else []
    if ("cupy", "ndarray") in kinds:
        return [Device("cuda", value.device.id)]
    if kinds & {("numba", "DeviceNDArray"), ("torch", "CUDAGraph")}:  # These are taken to be on the current device.
        return [next((each for each in _started() if each.kind == "cuda"), Device("cuda"))]
    return []


def _of_jax(device: Any) -> Device:
    if device.platform == "gpu":
        return Device("cuda", device.local_hardware_id or 0)
    return Device(device.platform, device.id, device.device_kind)


def _has_started(kind: str) -> bool:
    if (runtime := _runtime(kind)) is None:
        return False
    if kind == "mps":
        return sys.platform == "darwin" and bool(runtime.device_count() and runtime.current_allocated_memory())
    return bool(runtime.is_initialized())


def _driver_wait(awaited: int) -> Call | None:
    """CuPy, TileLang, CuTe DSL and extensions launch in the driver's contexts. torch waits for `awaited` of them."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None
    current = ctypes.c_void_p()
    if driver.cuCtxGetCurrent(ctypes.byref(current)) or not current:
        return None
    others = [context for context in _primary_contexts(driver) if context.value != current.value]
    if 1 + len(others) <= awaited:
        return None

    def wait() -> None:
        status = driver.cuCtxSynchronize()
        for context in others:
            driver.cuCtxPushCurrent_v2(context)
            status = driver.cuCtxSynchronize() or status
            driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
        if status:
            raise RuntimeError(f"the device failed with CUDA error {status}")

    return wait


def _primary_contexts(driver: ctypes.CDLL) -> Iterator[ctypes.c_void_p]:
    """One for each device that this process has started."""
    count, device, flags, is_active = (ctypes.c_int() for _ in range(4))
    if hasattr(driver, "cuDevicePrimaryCtxGetState"):
        driver.cuDeviceGetCount(ctypes.byref(count))
    for number in range(count.value):
        context = ctypes.c_void_p()
        driver.cuDeviceGet(ctypes.byref(device), number)
        failed = driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
        if not failed and is_active and not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
            yield context
