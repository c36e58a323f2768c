"""Find the inputs that a timed function names, and change them for a while."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from .correctness import is_tensor

_DEEPEST = 5
_MOST_ITEMS = 100

#: It changes an array or a list of numbers in place.
Change = Callable[[Any], None]


def named_by(function: object) -> list[Any]:
    """The arrays and lists of numbers in the variables that `function` reads, or a helper in its file does.

    Other objects are not searched, since what a model or a plan holds may have been copied elsewhere in the set-up.
    """
    found: dict[int, Any] = {}

    def visit(value: Any, names: Sequence[str], file: str | None, depth: int) -> None:
        children: Iterable[object] = ()
        if _is_data(value):
            found[id(value)] = value
        elif isinstance(value, FunctionType):
            if file in (None, value.__code__.co_filename):
                names, file = names_in(value.__code__), value.__code__.co_filename
                children = _variables(value, names)
        elif isinstance(value, partial):
            children = [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
            names, children = names_in(value.__func__.__code__), [value.__func__, value.__self__]
        elif isinstance(value, (list, tuple, dict)):
            children = list(value.values() if isinstance(value, dict) else value)[:_MOST_ITEMS]
        else:
            children = map(getattr(value, "__dict__", {}).get, names)
        for child in children if depth < _DEEPEST else ():
            visit(child, names, file, depth + 1)

    visit(function, (), None, 0)
    return list(found.values())


def changes_for(inputs: Sequence[Any]) -> list[Change]:
    """The mildest comes first. Whole numbers may be indices, so they change only where nothing else can."""
    if any(map(_is_float, inputs)):
        return [partial(_if_float, change) for change in (_shrink, _reorder, _repeat)]
    return [_reorder, _repeat] if inputs else []


@contextmanager
def changed(inputs: Sequence[Any], change: Change) -> Iterator[None]:
    with _without_gradients():
        originals = [each.clone() if is_tensor(each) else copy.copy(each) for each in inputs]
    try:
        with _without_gradients():
            for each in inputs:
                change(each)
        yield
    finally:
        with _without_gradients():
            for each, original in zip(inputs, originals, strict=True):
                each[slice(None) if isinstance(each, list) else ...] = original


def _shrink(data: Any) -> None:
    """This keeps signs, order, zeros and symmetry."""
    if isinstance(data, list):
        data[:] = [0.75 * each for each in data]
    else:
        data *= 0.75


def _reorder(data: Any) -> None:
    """A reversal makes no ties, which a right kernel may break in another way. But sorted data must stay sorted."""
    if not (isinstance(data, list) or data.ndim):
        return
    if data == sorted(data) if isinstance(data, list) else (data.real[:-1] <= data.real[1:]).all():
        _repeat(data)
    else:
        data[:] = data.flip(0) if is_tensor(data) else data[::-1]


def _repeat(data: Any) -> None:
    """Every second item becomes the one before it. This keeps the range, the order and both ends."""
    if isinstance(data, list) or data.ndim:
        earlier = data[:-2:2]
        data[1:-1:2] = earlier.clone() if is_tensor(data) else earlier


def _if_float(change: Change, data: Any) -> None:
    if _is_float(data):
        change(data)


def _is_data(value: Any) -> bool:
    """Whether it holds numbers, and can be written to."""
    if is_tensor(value):
        return (
            "strided" in str(value.layout) and not (value.is_meta or value.is_inference()) and 0 not in value.stride()
        )
    if "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray):
        return (
            value.dtype.kind in "iufc" and value.flags.writeable and not isinstance(value, sys.modules["numpy"].memmap)
        )
    return type(value) is list and len(value) > 2 and set(map(type, value)) <= {int, float}


def _is_float(data: Any) -> bool:
    if isinstance(data, list):
        return all(type(each) is float for each in data)
    return any(kind in str(data.dtype) for kind in ("float", "complex")) and "float8" not in str(data.dtype)


def _without_gradients() -> Any:
    return sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext()


def _variables(function: FunctionType, names: Sequence[str]) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    yield from map(function.__globals__.get, names)


def names_in(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in names_in(each))]
