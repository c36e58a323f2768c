"""Check a case's output against its reference's."""

from __future__ import annotations

import cmath
import copy
import dataclasses
import numbers
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

#: These are relative tolerances. The absolute one is the same share of the reference's mean size, because a fixed 0.01
#: would accept zeros as the output of a wide softmax.
TOLERANCES = {
    "float64": 1e-7, "complex128": 1e-7, "float32": 1e-4, "complex64": 1e-4, "float16": 1e-2, "complex32": 1e-2,
    "bfloat16": 2e-2, "float8": 0.25,
}  # fmt: skip

#: An output smaller than this is taken to be what cancellation left of larger numbers.
_SMALLEST_SCALE = 1e-3

#: Cancellation leaves both signs. If this many values are all positive, they really are small, as a softmax's are.
_MANY = 64

#: Values this many times larger than all others are taken for a mask, and left out of the typical size.
_MASK_GAP = 100

_FLOAT16_SPACING = 2.0**-24
_CHUNK = 2**20


class Tolerance(NamedTuple):
    rtol: float | None = None
    atol: float | None = None


def snapshot(output: Any) -> Any:
    """A copy that the reference cannot overwrite."""
    if is_tensor(output):
        return output.detach().to("cpu", copy=True)
    if isinstance(output, Mapping):
        return {name: snapshot(item) for name, item in output.items()}
    if isinstance(output, (list, tuple)):
        return [snapshot(item) for item in output]
    if dataclasses.is_dataclass(output):
        return {field.name: snapshot(getattr(output, field.name)) for field in dataclasses.fields(output)}
    if isinstance(output, Iterator):
        return snapshot(list(output))
    if hasattr(output, "__array__") and "numpy" in sys.modules:
        return sys.modules["numpy"].array(output.get() if type(output).__module__ == "cupy" else output)
    return copy.copy(output) if isinstance(output, (bytearray, set)) else output


def faults(got: Any, expected: Any, tolerance: Tolerance, where: str = "the output") -> Iterator[str]:
    """Describe each difference between two snapshots."""
    if _is_array(got) or _is_array(expected):
        yield from _of_arrays(got, expected, tolerance, where)
    elif isinstance(got, list) and isinstance(expected, list):
        if len(got) != len(expected):
            yield f"{where} has {len(got)} items, and the reference's has {len(expected)}"
        for index, (ours, theirs) in enumerate(zip(got, expected, strict=False)):
            yield from faults(ours, theirs, tolerance, f"{where}[{index}]")
    elif isinstance(got, dict) and isinstance(expected, dict):
        if got.keys() != expected.keys():
            yield f"{where} has the keys {list(got)!r:.80}, and the reference's has {list(expected)!r:.80}"
        for name in filter(expected.__contains__, got):
            yield from faults(got[name], expected[name], tolerance, f"{where}[{name!r}]")
    elif isinstance(got, (list, dict)) or isinstance(expected, (list, dict)):
        yield _other_kind(got, expected, where)
    elif not _scalars_agree(got, expected, tolerance):
        yield f"{where} is {got!r:.80}, and the reference's is {expected!r:.80}"


def _other_kind(got: object, expected: object, where: str) -> str:
    return f"{where} is a {type(got).__name__}, and the reference's is a {type(expected).__name__}"


def _scalars_agree(got: Any, expected: Any, tolerance: Tolerance) -> bool:
    if got == expected:
        return True
    if not all(isinstance(each, numbers.Number) for each in (got, expected)):
        return False
    if not (cmath.isfinite(got) and cmath.isfinite(expected)):
        return cmath.isnan(got) and cmath.isnan(expected)
    rtol, atol = _limits(tolerance, [f"{type(each).__name__}64" for each in (got, expected)], _size(expected))
    return bool(abs(got - expected) <= atol + rtol * abs(expected))


def _size(value: Any) -> float:
    return max(float(abs(value)), _SMALLEST_SCALE)


def _scale(values: Any) -> float:
    """The size of a typical value, which absolute errors are held against."""
    sizes = abs(values)
    sizes = sizes[sizes < cmath.inf]
    if not len(sizes):
        return _SMALLEST_SCALE
    rest = sizes[sizes < sizes.max() / 2]
    if len(rest) and 0 < rest.max() < sizes.max() / _MASK_GAP:
        return _size(rest.mean())
    return float(sizes.mean()) if len(sizes) >= _MANY and (values.real > 0).all() else _size(sizes.mean())


def limits_for(sample: Any, dtype: str, tolerance: Tolerance) -> tuple[float, float]:
    """`rtol` and `atol` for values like those of `sample`, which is a flat array or a list of numbers."""
    if not isinstance(sample, list):
        return _limits(tolerance, [dtype], _scale(sample))
    sizes = sorted(abs(each) for each in sample if cmath.isfinite(each)) or [0.0]
    return _limits(tolerance, [dtype], _size(sizes[len(sizes) // 2]))


def _limits(tolerance: Tolerance, dtypes: list[str], scale: float) -> tuple[float, float]:
    """The coarser of the two types decides. Whole numbers must be equal."""
    usual = max(TOLERANCES.get(name.partition("_")[0], 0.0) for name in dtypes)
    rtol = usual if tolerance.rtol is None else tolerance.rtol
    least = _FLOAT16_SPACING if "float16" in dtypes else 0.0
    return rtol, max(rtol * scale, least) if tolerance.atol is None else tolerance.atol


def _of_arrays(got: Any, expected: Any, tolerance: Tolerance, where: str) -> Iterator[str]:
    torch = sys.modules["torch"] if is_tensor(got) or is_tensor(expected) else None
    library = torch or sys.modules["numpy"]
    if not all(_is_array(each) or isinstance(each, (list, numbers.Number)) for each in (got, expected)):
        yield _other_kind(got, expected, where)
        return
    got, expected = (_dense(library.asarray(each)) for each in (got, expected))
    if tuple(got.shape) != tuple(expected.shape):
        yield f"{where} has the shape {tuple(got.shape)}, and the reference's has {tuple(expected.shape)}"
        return
    dtypes = [str(each.dtype).removeprefix("torch.") for each in (got, expected)]
    got, expected = got.reshape(-1), expected.reshape(-1)
    parts = [slice(start, start + _CHUNK) for start in range(0, len(got), _CHUNK)]
    wide = library.complex128 if any("complex" in name for name in dtypes) else library.float64
    inexact = any(tolerance) or any("float" in name or "complex" in name for name in dtypes)
    sample = expected[:: len(expected) // _CHUNK | 1]
    rtol, atol = _limits(tolerance, dtypes, _scale(library.asarray(sample, dtype=wide)) if inexact else 0.0)
    wrong, example = 0, ""
    for part in parts:
        ours, theirs = got[part], expected[part]
        if inexact:
            ours, theirs = (library.asarray(each, dtype=wide) for each in (ours, theirs))
            bad = ~library.isclose(ours, theirs, rtol=rtol, atol=atol, equal_nan=True)
        else:
            bad = ours != theirs
        if count := int(bad.sum()):
            firsts = (each[bad][:1].tolist()[0] for each in (ours, theirs))
            example = example or " in place of ".join(f"{x:.6g}" if isinstance(x, float) else repr(x) for x in firsts)
            wrong += count
    if wrong:
        yield (
            f"{wrong:,} of the {len(got):,} values of {where} differ from the reference's, such as {example} "
            f"({dtypes[0]}, rtol {rtol:.3g}, atol {atol:.3g})"
        )


def _dense(array: Any) -> Any:
    return array.to_dense() if is_tensor(array) and "sparse" in str(array.layout) else array


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _is_array(value: object) -> bool:
    return is_tensor(value) or ("numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray))
