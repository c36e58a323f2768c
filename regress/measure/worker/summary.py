"""Describe an output in plain data, so that another process's can be compared with it.

Whatever depends on the process or the checkout, and not on the code, is left out: addresses, paths, the order of sets
and of keys, the names of classes, and private attributes. Text may be private and reports are public, so only
its length and a digest are kept.
"""

from __future__ import annotations

import enum
import hashlib
import heapq
import numbers
import os
import re
import struct
import sys
from array import ArrayType
from collections import deque
from collections.abc import Iterator, MappingView, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ..wire import Numbers, OutputSummary
from .correctness import Tolerance, limits_for

#: A longer array is described by about this many of its values, and the means of as many parts of it.
_SAMPLE = 1024
_MOST_PARTS = 2000
_MOST_ITEMS = 200
_DEEPEST = 30
#: Of a larger set or dict only the size is compared, and of a larger array only the shape.
_MOST_KEYS = 50_000
_MOST_VALUES = 1 << 28

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{8,}")
#: A key like this is shown. It is whole, so a secret in it is still recognised and masked.
_NAME = re.compile(r"[A-Za-z_][\w.]{0,39}", re.ASCII)
_OBJECT = "an object"


def summarize(output: object, tolerance: Tolerance, folders: Sequence[str]) -> OutputSummary:
    """Text that names one of `folders` is left out."""
    reader, found = _Reader(tolerance, folders), OutputSummary()
    waiting, seen = deque([("", output, 0)]), {}
    for _ in range(_MOST_PARTS):
        if not waiting:
            break
        place, value, depth = waiting.popleft()
        try:
            part, children = reader.read(value)
        except Exception:  # An object of any kind may refuse to be read.
            continue
        if part is not None:
            found[place] = part
        if children and id(value) not in seen and depth < _DEEPEST:
            seen[id(value)] = value
            waiting += [(place + step, child, depth + 1) for step, child in children]
    return found


class _Reader:
    def __init__(self, tolerance: Tolerance, folders: Sequence[str]) -> None:
        self._tolerance, self._folders = tolerance, folders

    def read(self, value: Any) -> tuple[Numbers | str | None, list[tuple[str, object]]]:
        """What can be said of `value` itself, and its children, each with the step that leads to it."""
        if value is None:
            return "None", []
        if isinstance(value, enum.Enum):
            return self._key(str(value.name)), []
        if isinstance(value, (str, bytes, bytearray, os.PathLike, date, time, timedelta, Decimal)):
            return self._text(value), []
        if (array := _array(value)) is not None:
            return self._of_array(*array)
        if isinstance(value, numbers.Number):
            return self._of_numbers([value], []), []
        if isinstance(value, (list, tuple, deque, ArrayType)):
            return self._of_sequence(list(value))
        if isinstance(value, (set, frozenset, dict, MappingView)):
            part, items = self._of_collection(value) if len(value) <= _MOST_KEYS else (None, [])
            return part, [("'s size", len(value)), *items]
        return _OBJECT, list(_attributes(value))

    def _of_collection(self, value: Any) -> tuple[str | None, list[tuple[str, object]]]:
        keys = [self._key(each) for each in value]
        if not isinstance(value, dict):
            return self._of_keys("a set", keys), []
        items = ((f"[{key}]", item) for key, item in zip(keys, value.values(), strict=True) if key)
        return self._of_keys("a dict", keys), heapq.nsmallest(_MOST_ITEMS, items, key=lambda each: each[0])

    def _text(self, value: object) -> str | None:
        text = value.decode("latin-1") if isinstance(value, (bytes, bytearray)) else str(value)
        if any(folder in text or text == os.path.basename(folder) for folder in self._folders):  # noqa: PTH119
            return None
        text = _ADDRESS.sub("0x", text)
        return f"text of {len(text):,} character{'' if len(text) == 1 else 's'} ({_digest(text)})"

    def _key(self, key: object) -> str | None:
        """None for a key that only its process knows."""
        if isinstance(key, tuple):
            parts = [self._key(each) for each in key]
            return None if None in parts else f"({', '.join(filter(None, parts))})"
        if isinstance(key, numbers.Integral):
            return hex(int(key)) if int(key).bit_length() > 64 else str(int(key))
        text = self._text(key) if isinstance(key, (str, bytes)) else None
        return ascii(str(key)) if text and isinstance(key, str) and _NAME.fullmatch(key) else text

    def _of_keys(self, kind: str, keys: Sequence[str | None]) -> str | None:
        return None if None in keys else f"{kind} of {len(keys):,} ({_digest(repr(sorted(map(str, keys))))})"

    def _of_sequence(self, items: list[Any]) -> tuple[Numbers | str | None, list[tuple[str, object]]]:
        kinds = set(map(type, items))
        if all(issubclass(kind, numbers.Number) and not issubclass(kind, (enum.Enum, Decimal)) for kind in kinds):
            return self._of_numbers(items, [len(items)]), []
        places = sorted({*range(0, len(items), len(items) // _MOST_ITEMS + 1), len(items) - 1})
        return f"a sequence of {len(items):,}", [(f"[{index}]", items[index]) for index in places]

    def _of_numbers(self, items: list[Any], shape: list[int]) -> Numbers | str:
        kinds = set(map(type, items))
        if all(issubclass(kind, numbers.Integral) for kind in kinds):
            values: list[Any] = list(map(int, items))
            dtype = "int"
            if any(each.bit_length() > 64 for each in values):
                return f"large numbers ({_digest(repr(list(map(hex, values))))})"
        else:
            is_complex = not all(issubclass(kind, numbers.Real) for kind in kinds)
            values = [part for each in items for part in ((each.real, each.imag) if is_complex else (float(each),))]
            dtype = "float32" if _came_from_float32(values) else "float64"
        step = _step(len(values))
        sample = values[::step]
        means = [_mean(values[start : start + step]) for start in range(0, len(values), step)] if step > 1 else []
        rtol, atol = limits_for(sample, dtype, self._tolerance)
        return Numbers(shape=shape, values=sample + means, rtol=rtol, atol=atol)

    def _of_array(self, array: Any, dtype: str) -> tuple[Numbers | str | None, list[tuple[str, object]]]:
        """`array` is NumPy's."""
        if array.size > _MOST_VALUES:
            return f"an array of the shape {array.shape}", []
        numpy, shape, flat = sys.modules["numpy"], list(array.shape), array.reshape(-1)
        if flat.dtype.kind not in "biufc":
            return f"an array of the shape {array.shape}", self._of_sequence(flat.tolist() or [None])[1]
        if flat.dtype.kind == "c":
            flat = numpy.stack([flat.real, flat.imag], -1).reshape(-1)
        step = _step(len(flat))
        whole, sample, means = len(flat) // step * step, flat[::step], []
        with numpy.errstate(all="ignore"):
            if step > 1:
                parts = [flat[:whole].reshape(-1, step), *([flat[whole:].reshape(1, -1)] if whole < len(flat) else [])]
                means = [mean for part in parts for mean in part.mean(1, dtype="float64").tolist()]
            rtol, atol = limits_for(sample.astype("float64"), dtype, self._tolerance)
        values = sample.astype("float64" if flat.dtype.kind in "fb" else flat.dtype).tolist()
        return Numbers(shape=shape, values=values + means, rtol=rtol, atol=atol), []


def _array(value: Any) -> tuple[Any, str] | None:
    """An array in NumPy's form, and the name of its own dtype. A lazy array, which would have to compute, is none."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy is None:
        return None
    if torch and isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_meta or value.is_nested or value.is_quantized:
            return None
        dtype, host = str(value.dtype).removeprefix("torch."), value.detach().cpu()
        return (host.float() if dtype.startswith(("bfloat", "float8")) else host).numpy(force=True), dtype
    if isinstance(value, numpy.ma.MaskedArray if "numpy.ma" in sys.modules else ()):
        value = value.filled()
    kind = type(value)
    if isinstance(value, (numpy.ndarray, numpy.generic)) or hasattr(kind, "__dlpack__"):
        array = numpy.asarray(value.get() if kind.__module__ == "cupy" else value)
    elif kind.__module__.partition(".")[0] in ("pandas", "polars") and hasattr(kind, "to_numpy"):
        array = numpy.asarray(value.to_numpy())
    else:
        return None
    name = array.dtype.name
    return array.astype("float32") if name.startswith(("bfloat", "float8")) else array, name


def _attributes(value: object) -> Iterator[tuple[str, object]]:
    """The public ones that are stored. A property may run anything."""
    if isinstance(value, (type, ModuleType, FunctionType, MethodType, Iterator)):
        return
    if type(value).__module__.startswith("triton."):  # A launch returns the compiled kernel, which every edit changes.
        return
    stored = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        slots = vars(kind).get("__slots__", ())
        stored |= {name: getattr(value, name, None) for name in ([slots] if isinstance(slots, str) else slots)}
    yield from ((f".{name}", stored[name]) for name in sorted(map(str, stored)) if not name.startswith("_"))


def _step(count: int) -> int:
    """It is odd, so that a sample does not follow one column."""
    return count // _SAMPLE | 1 if count > 2 * _SAMPLE else 1


def _mean(values: Sequence[Any]) -> float:
    return float(sum(values) / len(values))


def _came_from_float32(values: Sequence[float]) -> bool:
    """Whether they have a float32's digits, as `tensor.item()` gives. Round numbers have, and say nothing."""
    sample = [each for each in values[:_SAMPLE] if abs(each) < 1e38]
    is_narrow = all(struct.unpack("f", struct.pack("f", each))[0] == each for each in sample)
    return is_narrow and any(each * 16 % 1 for each in sample)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
