"""Tensors that ask for `cuda` are made on the host, and say `cuda` when they are asked where they are."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from ..compilers import hooks
from . import guesses, values

DEVICE = torch.device("cuda", 0)

_TENSOR: Any = torch.Tensor
_ON_DEVICE = {
    _TENSOR.device.__get__: DEVICE,
    _TENSOR.is_cuda.__get__: True,
    _TENSOR.is_cpu.__get__: False,
    _TENSOR.get_device: 0,
}
_READS = frozenset({_TENSOR.tolist, _TENSOR.numpy, _TENSOR.__array__})
_IDLE = frozenset({_TENSOR.pin_memory, _TENSOR.record_stream})
_BODY_KEYS = ("", "CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
#: These take a device, and make no tensor.
_PARSERS = frozenset({torch.device, torch._C._nn._parse_to})


class Placement(TorchFunctionMode):  # type: ignore[misc]
    """A storage that the project meant for the host gets a mark. Any other counts as the card's."""

    default: ClassVar[torch.device] = torch.device("cpu")

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _ON_DEVICE:
            return _ON_DEVICE[func] if is_on_device(args[0]) else func(*args)
        if func in _PARSERS or getattr(func, "__name__", "") in ("__get__", "__set__"):
            return func(*args, **kwargs)
        if func in _IDLE:
            return args[0]
        if func in _READS and values.is_unknown(args[0]):
            guesses.note()
        if func is _TENSOR.__repr__ and values.is_unknown(args[0]):
            return f"tensor(..., size={tuple(args[0].shape)})"
        if func in (_TENSOR.to, _TENSOR.cuda, _TENSOR.cpu):
            return _move(func, args, kwargs)
        if func is _TENSOR.type_as:
            return _move(_TENSOR.to, (*args, *kwargs.values()), {})
        if kwargs.get("pin_memory"):
            kwargs = {**kwargs, "pin_memory": False}
        inputs, asked = values.tensors_in((args, kwargs)), kwargs.get("device")
        if asked is None:
            on_device = any(map(is_on_device, inputs)) if inputs else _is_cuda(self.default)
        elif on_device := _is_cuda(asked):
            kwargs = {**kwargs, "device": "cpu"}
        result = func(*args, **kwargs)
        if not on_device:
            _mark_as_host(result, inputs)
        return result


def install() -> None:
    register = torch.library.Library.impl

    def impl(library: Any, name: Any, fn: Any, dispatch_key: str = "", **keywords: Any) -> Any:
        is_body = (dispatch_key or library.dispatch_key) in _BODY_KEYS and library.ns not in values.OWN_NAMESPACES
        is_wrapped = is_body and fn is not torch.library.fallthrough_kernel
        return register(library, name, _within_modes(fn) if is_wrapped else fn, dispatch_key, **keywords)

    def set_default_device(device: Any) -> None:
        Placement.default = torch.device("cpu" if device is None else DEVICE if _is_cuda(device) else device)

    def pack_within_modes(saver: Any) -> None:
        saver.pack_hook = _within_modes(saver.pack_hook)

    torch.library.Library.impl = impl
    hooks.after(torch.autograd.graph.saved_tensors_hooks, "__init__", lambda _, saver, *__: pack_within_modes(saver))
    hooks.after(torch, "from_numpy", lambda tensor, *_: _mark_as_host(tensor, []))
    torch.autograd._engine_run_backward = _within_modes(torch.autograd._engine_run_backward)
    vars(torch).update(set_default_device=set_default_device, get_default_device=lambda: Placement.default)
    Placement().__enter__()
    values.Values().__enter__()


def _within_modes(function: Callable[..., Any]) -> Callable[..., Any]:
    """torch leaves a mode while it handles a call, but `backward`, hooks and custom operators call Python again."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch._C._EnableTorchFunction())
            active = [*_get_current_function_mode_stack(), *_get_current_dispatch_mode_stack()]
            kinds: set[Any] = {Placement, values.Values}
            for kind in kinds - set(map(type, active)):
                stack.enter_context(kind())
            return function(*args, **keywords)

    return call


def is_on_device(tensor: torch.Tensor) -> bool:
    return tensor.device.type == "cpu" and not getattr(values.storage_of(tensor), "is_hosts", False)


def _is_cuda(device: Any) -> bool:
    return isinstance(device, int) or str(device).startswith("cuda")


def _move(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    tensor, *rest = args
    kwargs = dict(kwargs)
    asked = kwargs.pop("device", None)
    if func is not _TENSOR.to:
        asked, rest = "cuda" if func is _TENSOR.cuda else "cpu", []
    elif rest and isinstance(rest[0], torch.Tensor):
        asked, rest[0] = DEVICE if is_on_device(rest[0]) else rest[0].device, rest[0].dtype
    elif rest and not isinstance(rest[0], (torch.dtype, type)):
        asked = rest.pop(0)
    was_on_device = is_on_device(tensor)
    on_device = was_on_device if asked is None else _is_cuda(asked)
    if on_device != was_on_device and len(rest) < 3:
        kwargs["copy"] = True
    result = tensor.to(tensor.device if asked is None else "cpu" if on_device else asked, *rest, **kwargs)
    if not on_device:
        _mark_as_host(result, [tensor])
    return result


def _mark_as_host(result: object, inputs: list[torch.Tensor]) -> None:
    if made := values.tensors_in(result):
        given = [values.storage_of(each) for each in inputs]
        for storage in map(values.storage_of, made):
            if storage is not None and not any(storage is each for each in given):
                storage.is_hosts = True
