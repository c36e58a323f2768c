"""What a case may set for its whole process. Where cases share a worker, it is put back before the next one."""

from __future__ import annotations

import copy
import gc
import os
import resource
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from ..compilers import caches, hooks
from . import imports, third_party

#: Pairs of functions of `torch`. The second takes what the first gives. Versions lack some.
_TORCH_FUNCTIONS = (
    ("get_num_threads", "set_num_threads"),
    ("get_default_dtype", "set_default_dtype"),
    ("is_grad_enabled", "set_grad_enabled"),
    ("is_anomaly_enabled", "set_anomaly_enabled"),
    ("get_deterministic_debug_mode", "set_deterministic_debug_mode"),
    ("get_float32_matmul_precision", "set_float32_matmul_precision"),
    *(
        (f"backends.cuda.{name}_sdp_enabled", f"backends.cuda.enable_{name}_sdp")
        for name in ("flash", "mem_efficient", "math", "cudnn")
    ),
)
#: Attributes, by their owner under `torch.backends`.
_TORCH_FLAGS = {
    "cuda.matmul": (
        "fp32_precision",
        "allow_fp16_accumulation",
        "allow_fp16_reduced_precision_reduction",
        "allow_bf16_reduced_precision_reduction",
    ),
    "cudnn": ("enabled", "benchmark", "deterministic", "allow_tf32", "fp32_precision"),
    "cudnn.conv": ("fp32_precision",),
    "mkldnn": ("enabled", "deterministic"),
    "mkldnn.matmul": ("fp32_precision",),
}


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


class Spoiled(Exception):
    """The worker cannot be put back as it was, and must be replaced."""


class Settings:
    """It is made before the set-up. A library that the case loads has its settings read as soon as it is imported."""

    def __init__(self, root: Path, library_variables: Mapping[str, str | None]) -> None:
        """`library_variables` will hold what third-party packages have set as they were imported. That must stay."""
        self._root, self._library_variables = root, library_variables
        self._modules, self._environ = set(sys.modules), _variables()
        self._streams = {fd: os.dup(fd) for fd in (0, 1, 2)}
        self._saved: list[tuple[_Setting, Any]] = []
        self._save(_of_process())
        for name in filter(sys.modules.get, _OF_MODULES):
            self._save_module(name)
        self._finder = hooks.AfterImport(list(_OF_MODULES), self._save_module)
        sys.meta_path.insert(0, self._finder)

    def restore(self) -> None:
        """Raises Spoiled, or whatever a library raises that cannot take its setting back."""
        sys.meta_path.remove(self._finder)
        for stream in (sys.__stdout__, sys.__stderr__):
            assert stream is not None
            stream.flush()  # This raises if the case has closed it.
        for fd, saved in self._streams.items():
            os.dup2(saved, fd)
            os.close(saved)
        now, kept = _variables(), self._library_variables
        variables = {k: v for k, v in third_party.changes(now, self._environ).items() if kept.get(k, ...) != now.get(k)}
        third_party.apply(variables, os.environ)
        has_changed = bool(variables)
        for setting, value in self._saved:
            if setting.read() != value:
                setting.write(value)
                has_changed = True
        files = filter(None, map(imports.file_of, sys.modules.keys() - self._modules))
        if has_changed and any(imports.is_project_code(Path(file), self._root) for file in files):
            raise Spoiled("a module of the project may have made the change, and would not be imported again")

    def _save_module(self, name: str) -> None:
        self._save(_OF_MODULES[name](sys.modules[name]))

    def _save(self, settings: Iterator[_Setting]) -> None:
        for setting in settings:
            with suppress(Exception):  # This version or build lacks it.
                self._saved.append((setting, setting.read()))


def _variables() -> dict[str, str]:
    """Without those that the worker itself sets for each case."""
    return {name: value for name, value in os.environ.items() if name != "TMPDIR" and name not in caches.FOLDERS}


def _of_process() -> Iterator[_Setting]:
    yield _Setting(_working_folder, os.chdir)
    yield from (_attribute(sys, name) for name in ("stdin", "stdout", "stderr"))
    yield _Setting(sys.getrecursionlimit, sys.setrecursionlimit)
    yield _Setting(sys.getswitchinterval, sys.setswitchinterval)
    yield _Setting(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable())
    yield _Setting(gc.get_threshold, lambda thresholds: gc.set_threshold(*thresholds))
    for limit in (resource.RLIMIT_DATA, resource.RLIMIT_AS):
        yield _Setting(partial(resource.getrlimit, limit), partial(resource.setrlimit, limit))
    if hasattr(os, "sched_getaffinity"):
        yield _Setting(partial(os.sched_getaffinity, 0), partial(os.sched_setaffinity, 0))


def _working_folder() -> Path | None:
    with suppress(FileNotFoundError):
        return Path.cwd()
    return None


def _of_torch(torch: Any) -> Iterator[_Setting]:
    def call(name: str, *arguments: object) -> Any:
        return attrgetter(name)(torch)(*arguments)

    yield from (_Setting(partial(call, read), partial(call, write)) for read, write in _TORCH_FUNCTIONS)
    for owner, names in _TORCH_FLAGS.items():
        with suppress(AttributeError):
            yield from (_attribute(attrgetter(owner)(torch.backends), name) for name in names)
    # `get_default_device` starts the device, and its answer for the CPU would leave a slow mode switched on.
    yield _Setting(
        lambda: getattr(getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None), "device", None),
        partial(call, "set_default_device"),
    )
    for device in ("cpu", "cuda"):
        yield _Setting(partial(call, "is_autocast_enabled", device), partial(call, "set_autocast_enabled", device))
    yield _Setting(partial(call, "is_inference_mode_enabled"), _give_up)
    yield _Setting(lambda: sys.float_info.min / 2 == 0, partial(call, "set_flush_denormal"))
    yield _Setting(partial(_cuda_stream, torch.cuda), partial(_use_cuda_stream, torch.cuda))


def _cuda_stream(cuda: Any) -> Any:
    """None stands for the first device's default stream, which is current as CUDA starts."""
    return cuda.current_stream() if cuda.is_initialized() and cuda.current_stream() != cuda.default_stream(0) else None


def _use_cuda_stream(cuda: Any, stream: Any) -> None:
    for each in (cuda.default_stream(), stream or cuda.default_stream(0)):
        cuda.set_stream(each)
    cuda.set_device(each.device)


def _of_config(config: Any) -> Iterator[_Setting]:
    """One of torch's modules of options."""
    for name, entry in getattr(config, "_config", {}).items():
        if not (getattr(entry, "alias", None) or getattr(entry, "deprecated", False)):  # Reading would import, or warn.
            yield _Setting(partial(_option, config, name), partial(setattr, config, name))


def _option(config: Any, name: str) -> object:
    value = getattr(config, name)
    return copy.copy(value) if isinstance(value, (list, dict, set)) else value


def _attribute(owner: object, name: str) -> _Setting:
    return _Setting(partial(getattr, owner, name), partial(setattr, owner, name))


def _give_up(_: object) -> None:
    raise Spoiled("the case has left a mode open")


_OF_MODULES: dict[str, Callable[[Any], Iterator[_Setting]]] = {
    "torch": _of_torch,
    "torch._dynamo.config": _of_config,
    "torch._inductor.config": _of_config,
    "torch._functorch.config": _of_config,
    "numpy": lambda numpy: iter([_Setting(numpy.geterr, lambda modes: numpy.seterr(**modes))]),
}
