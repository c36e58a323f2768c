"""Compute only what can be known and is cheap.

No kernel runs, so what one would have written is *unknown*, and so is all that follows from it. A large tensor is
unknown too: computing it would take the memory and the time of a GPU. An operator with such an input or output only
works out its output's shape, and gives zeros in pages that are never touched. Small tensors, such as lengths and
labels, are computed as usual, since they often decide what is launched.
"""

from __future__ import annotations

import functools
import mmap
import sys
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from . import guesses

#: Tensors with more elements are not computed. Integers and masks are cheaper, and more often read.
_MOST_FLOATS = 1 << 18
_MOST_INTEGERS = 1 << 22
#: No operator makes a large tensor out of inputs of this size, unless it is given a shape.
_TINY = 512
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0

OWN_NAMESPACES = ("aten", "prims", "prim", "profiler")

_aten: Any = torch.ops.aten
_KEYS: Any = torch._C.DispatchKey
_COMPARISONS = frozenset({_aten.equal.default, _aten.allclose.default})
_SHAPES: dict[str, Any] = {}  #: What an operator gave for such arguments before, on the `meta` device.


class Values(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first operator imports Dynamo.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_wrapped = any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types)
        is_traced = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None  # As by Helion.
        if is_wrapped or is_traced or not isinstance(func, torch._ops.OpOverload):
            return func(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            if func.namespace in OWN_NAMESPACES:
                return _run(func, args, kwargs)
            if func.has_kernel_for_dispatch_key(_KEYS.CUDA):  # A custom operator runs what a card would.
                return func._op_dk(_KEYS.CUDA, *args, **kwargs)
            return func(*args, **kwargs)


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
    return [tensor for item in items if not isinstance(item, (int, float)) for tensor in tensors_in(item)]


def storage_of(tensor: torch.Tensor) -> Any:
    """It is one Python object for all views, and so can carry marks. None for a sparse tensor or a wrapper."""
    try:
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage()
    except (RuntimeError, NotImplementedError):
        return None


def is_unknown(tensor: torch.Tensor) -> bool:
    return getattr(storage_of(tensor), "is_unknown", False)


def forget(value: object) -> None:
    """The tensors in `value` are unknown from now on."""
    for storage in map(storage_of, tensors_in(value)):
        if storage is not None:
            storage.is_unknown = True


def _run(func: Any, args: Any, kwargs: Any) -> Any:
    inputs, name = tensors_in((args, kwargs)), func._schema.name.removeprefix("aten::")
    is_elsewhere = str(kwargs.get("device")) == "meta" or not all(
        x.is_cpu and x.layout == torch.strided for x in inputs
    )
    if func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view" or is_elsewhere:
        return func(*args, **kwargs)
    read = [] if name.endswith("_like") or name.startswith("new_") else inputs
    is_known = not any(is_unknown(each) or _is_large(each) for each in read)
    if not is_known and func in _COMPARISONS:
        guesses.note()
        return bool(func is not _aten.equal.default or args[0].shape == args[1].shape)
    if func is _aten.index.Tensor and any(map(_is_mask, args[1])):
        args = (args[0], [each for index in args[1] for each in _positions(index)])
    is_scalar = all(each.numel() == 1 for each in inputs)
    takes_shape = not inputs or any(isinstance(each, (list, tuple)) for each in args)
    if (is_known or is_scalar) and not takes_shape and all(each.numel() <= _TINY for each in inputs):
        return _compute(func, args, kwargs, is_known)
    shaped = _shapes(func, args, kwargs)
    if shaped is None or (is_known and not any(map(_is_large, tensors_in(shaped)))):
        return _compute(func, args, kwargs, is_known)
    return _skip(func, args, kwargs, shaped)


def _is_large(tensor: torch.Tensor) -> bool:
    is_float = tensor.is_floating_point() or tensor.is_complex()
    return bool(tensor.numel() > (_MOST_FLOATS if is_float else _MOST_INTEGERS))


def _is_mask(index: torch.Tensor | None) -> bool:
    return index is not None and index.dtype == torch.bool and index.dim() > 0


def _positions(index: Any) -> Any:
    """With a mask's positions in its place, the shape of the result no longer depends on values."""
    return _run(_aten.nonzero.default, (index,), {}).unbind(1) if _is_mask(index) else [index]


def _compute(func: Any, args: Any, kwargs: Any, is_known: bool) -> Any:
    if not is_known and not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.isdisjoint(func.tags):
        guesses.note()
        if func is _aten.nonzero.default:
            return torch.zeros(0, args[0].dim(), dtype=torch.long)
    try:
        result = func(*args, **kwargs)
    except RuntimeError as error:
        lacks_kernel = isinstance(error, NotImplementedError) or "not implemented for" in str(error)
        if not lacks_kernel or (shaped := _shapes(func, args, kwargs)) is None:
            raise
        return _skip(func, args, kwargs, shaped)
    if "empty" in func._schema.name:  # What the memory held before would differ between the sides.
        result.untyped_storage().fill_(0)
    if not is_known:
        forget([result, *_written(func, args, kwargs)])
    return result


def _shapes(func: Any, args: Any, kwargs: Any) -> Any:
    """The result on the `meta` device, or None where it takes the values to tell."""

    def on_meta(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    kwargs = {name: value for name, value in kwargs.items() if name != "generator" or value is None}
    key = f"{func}{_described((args, list(kwargs.items())))}{torch.get_default_dtype()}"
    if key not in _SHAPES:
        args, kwargs = tree_map_only(torch.Tensor, on_meta, (args, kwargs))
        for each in func._schema.arguments:
            if each.kwarg_only and each.name in ("device", "generator"):
                kwargs[each.name] = "meta" if each.name == "device" else None
        try:
            _SHAPES[key] = func(*args, **kwargs)
        except Exception as error:
            depends_on_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*func.tags}
            is_cheap = not any(map(_is_large, tensors_in((args, kwargs))))
            if not (isinstance(error, NotImplementedError) or depends_on_values or is_cheap):
                raise
            _SHAPES[key] = None
    return _SHAPES[key]


def _described(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    return [_described(each) for each in value] if isinstance(value, (list, tuple)) else value


def _skip(func: Any, args: Any, kwargs: Any, shaped: Any) -> Any:
    written, returns = _written(func, args, kwargs), func._schema.returns
    if returns and all(each.alias_info for each in returns):  # It works in place, or has `out`.
        for tensor, like in zip(tensors_in(written), tensors_in(shaped), strict=False):
            if tensor.shape != like.shape:
                tensor.resize_(like.shape)
        result: Any = written[0] if len(returns) == 1 else tuple(written)
    else:
        result = tree_map_only(torch.Tensor, _zeros_like, shaped)
    if func.overloadpacket is _aten.all and result.numel() == 1:  # So that a check of all elements passes.
        result.fill_(True)
    forget([result, written])
    return result


def _written(func: Any, args: Any, kwargs: Any) -> list[Any]:
    return [args[place] if place < len(args) else kwargs.get(name) for place, name in _outputs(func)]


@functools.cache
def _outputs(func: Any) -> list[tuple[int, str]]:
    arguments = enumerate(func._schema.arguments)
    return [(place, each.name) for place, each in arguments if each.alias_info and each.alias_info.is_write]


def _zeros_like(like: torch.Tensor) -> torch.Tensor:
    """A mapping without a reserve may be larger than the machine's memory, and takes none until it is written."""
    extent = 1 + sum((size - 1) * stride for size, stride in zip(like.shape, like.stride(), strict=True))
    size = extent * like.element_size() if like.numel() else 0
    if size < 1 << 16:
        memory = torch.zeros(size, dtype=torch.uint8)
    else:
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
        memory = torch.frombuffer(pages, dtype=torch.uint8)
    return torch.empty(0, dtype=like.dtype).set_(memory.untyped_storage(), 0, like.shape, like.stride())
