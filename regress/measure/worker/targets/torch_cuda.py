"""`torch.cuda` with a target's answers. What only concerns running, such as streams and graphs, does nothing."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ...wire import Target
from ..compilers import hooks
from ..suites.kind import NOMINAL_MS
from . import assertions, guesses, placement, recording

_IDLE = (
    "init", "synchronize", "set_device", "set_stream", "empty_cache", "ipc_collect", "manual_seed", "manual_seed_all",
    "seed", "seed_all", "set_rng_state", "set_rng_state_all", "reset_peak_memory_stats", "reset_max_memory_allocated",
    "reset_accumulated_memory_stats", "set_per_process_memory_fraction", "set_sync_debug_mode", "graph_pool_handle",
)  # fmt: skip
_NOMINAL_BYTES = 1 << 20
_MEMORY = {
    **dict.fromkeys(
        ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"), _NOMINAL_BYTES
    ),
    "memory_stats": defaultdict(lambda: _NOMINAL_BYTES),
}


class Idle(contextlib.nullcontext[Any]):
    """A stream, an event, a graph or a guard of a device on which nothing runs."""

    cuda_stream = idx = 0
    device = placement.DEVICE

    def __init__(self, *args: object, **keywords: object) -> None:
        super().__init__(self)

    def _nothing(self, *args: object, **keywords: object) -> None:
        pass

    synchronize = wait = wait_event = wait_stream = record = replay = reset = _nothing
    capture_begin = capture_end = pool = _nothing

    def record_event(self, event: object = None) -> object:
        return event or Idle()

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def elapsed_time(self, end: object) -> float:
        guesses.note_figure()
        return NOMINAL_MS


def install(target: Target, root: Path, scratch: Path) -> None:
    card, is_amd = _properties(target), target["backend"] == "hip"
    for name in ("Stream", "ExternalStream", "Event", "CUDAGraph", "graph", "stream", "device", "device_of"):
        setattr(torch.cuda, name, type(name, (Idle,), {}))
    answers = {
        **dict.fromkeys(_IDLE),
        **_MEMORY,
        "current_device": 0,
        "initial_seed": 0,
        "is_available": True,
        "device_count": 1,
        "get_device_properties": card,
        "get_device_capability": (card.major, card.minor),
        "get_device_name": card.name,
        "get_arch_list": [target["name"]],
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (card.total_memory, card.total_memory),
        "get_rng_state": torch.get_rng_state(),
        "get_rng_state_all": [torch.get_rng_state()],
        **dict.fromkeys(("current_stream", "default_stream"), torch.cuda.Stream()),
    }
    _answer(torch.cuda, answers)
    _answer(torch.cuda.nvtx, dict.fromkeys(("range_push", "range_pop", "mark")))
    _answer(torch._C, {"_set_sdp_use_math": None})  # The host lacks the card's other kinds of attention.
    if accelerator := getattr(torch, "accelerator", None):
        shared = {name: answers[name] for name in answers.keys() & vars(accelerator).keys()}
        _answer(accelerator, {**shared, "current_accelerator": torch.device("cuda"), "current_device_index": 0})
    vars(torch.cuda)["_lazy_init"] = lambda: recording.decline("it uses CUDA in a way that needs a real GPU")
    vars(torch.version).update({"cuda": None, "hip": "7.0.0"} if is_amd else {"cuda": "13.0", "hip": None})
    vars(torch).update(compile=_compile, Generator=_host_generator())
    _share_autocast()
    _pass_comparisons()
    placement.install()


def _answer(module: Any, answers: dict[str, Any]) -> None:
    def constant(value: object) -> Callable[..., object]:
        return lambda *args, **keywords: value

    for name, value in answers.items():
        setattr(module, name, constant(value))
        if name in _MEMORY:
            hooks.before(module, name, lambda *_: guesses.note_figure())


def _properties(target: Target) -> recording.Answers:
    major, minor = target["capability"]
    return recording.Answers(
        name=target["product"],
        major=major,
        minor=minor,
        gcnArchName=f"{target['name']}:sramecc+:xnack-" if target["backend"] == "hip" else target["product"],
        total_memory=target["memory_gib"] << 30,
        L2_cache_size=target["l2_mib"] << 20,
        multi_processor_count=target["processors"],
        max_threads_per_multi_processor=target["processor_threads"],
        max_threads_per_block=1024,
        regs_per_multiprocessor=target["processor_registers"],
        warp_size=target["warp_size"],
        shared_memory_per_block=target["block_shared"] if target["backend"] == "hip" else 48 << 10,
        shared_memory_per_block_optin=target["block_shared"],
        shared_memory_per_multiprocessor=target["processor_shared"],
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _compile(model: Any = None, **options: object) -> Any:
    """Inductor asks a live card at many points. A module that merely decorates a function still imports."""

    def decline(*args: object, **keywords: object) -> None:
        recording.decline("it calls torch.compile, which needs a real GPU to compile for one")

    if model is None:
        return _compile
    if isinstance(model, torch.nn.Module):
        wrapper = torch.nn.Sequential(model)
        vars(wrapper)["forward"] = decline
        return wrapper
    return functools.wraps(model)(decline)


def _host_generator() -> type:
    real = torch.Generator

    class Kind(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real)

    return Kind("Generator", (real,), {"__new__": lambda cls, device=None: real()})


def _share_autocast() -> None:
    """The tensors really lie on the host, so only the host's autocast gives kernels the dtypes that they would get."""
    for name in ("set_autocast_enabled", "set_autocast_dtype"):
        setter = getattr(torch, name)
        hooks.before(torch, name, lambda *args, setter=setter: args[0] == "cuda" and setter("cpu", *args[1:]))


def _pass_comparisons() -> None:
    def patch_numpy(_: str) -> None:
        names = ("assert_allclose", "assert_array_equal", "assert_almost_equal", "assert_array_almost_equal")
        assertions.forgive(sys.modules["numpy.testing"], names)

    assertions.forgive(torch.testing, ("assert_close",))
    sys.meta_path.insert(0, hooks.AfterImport(["numpy.testing"], patch_numpy))
    if "numpy.testing" in sys.modules:
        patch_numpy("")
