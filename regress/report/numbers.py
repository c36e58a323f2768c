"""Numbers as people read them. Everything is rounded here, for display only."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Final

from regress.model import timestamps
from regress.model.words import counted as counted
from regress.report.escape import plain

NOTHING: Final = "-"
_TENFOLD: Final = 9.0

_Scales = tuple[tuple[float, str], ...]


def _decimal(unit: str) -> _Scales:
    return tuple((10.0**power, prefix + unit) for power, prefix in zip(range(15, -1, -3), [*"PTGMk", ""], strict=True))


#: For each base unit, its multiples from the largest down.
SCALES: Final[Mapping[str, _Scales]] = {
    "s": ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "B": ((2.0**40, "TiB"), (2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")),
    "B/s": _decimal("B/s"),
    "FLOP/s": _decimal("FLOP/s"),
    "1/s": _decimal("/s"),
    "count": ((1.0, ""),),
    "": ((1.0, ""),),
}

_BARS: Final = "▁▂▃▄▅▆▇█"
_STEP: Final = "┊"
_SPARK_POINTS: Final = 12
#: A sparkline spans at least this share of its level, so that a quiet series looks flat.
_SPARK_SPAN: Final = 0.1


def quantity(value: float | None, unit: str) -> str:
    return quantities(value, None, unit)[0]


def quantities(first: float | None, second: float | None, unit: str) -> tuple[str, str]:
    """Two values on one scale, that of the smaller, so that the eye can compare them."""
    factor, name = _scale(min(abs(first or second or 1.0), abs(second or first or 1.0)), unit)
    return _format_quantity(first, factor, name), _format_quantity(second, factor, name)


def _scale(size: float, unit: str) -> tuple[float, str]:
    scales = SCALES.get(unit)
    if scales is None:
        return 1.0, plain(unit, 20)
    for scale in scales:
        if size >= scale[0] * 0.9995:  # 999.7 µs rounds to 1.00 ms.
            return scale
    return scales[-1]


def _format_quantity(value: float | None, factor: float, name: str) -> str:
    if value is None:
        return NOTHING
    value /= factor
    if name:
        return f"{_digits(value)} {name}"
    return f"{value:,.0f}" if abs(value) < 1e12 and value == int(value) else _digits(value)


def _digits(value: float) -> str:
    size = abs(value)
    if 0.9995 <= size < 1e12:
        return f"{value:.2f}" if size < 9.995 else f"{value:.1f}" if size < 99.95 else f"{value:,.0f}"
    return f"{value:.3g}"


def percent(change: float | None) -> str:
    """A change of tenfold or more is written as a factor."""
    if change is None:
        return NOTHING
    return f"{_factor(1 + change)}×" if change >= _TENFOLD else f"{_points(change)}%"


def interval(bounds: tuple[float, float] | None, change: float | None) -> str:
    """In the terms in which `percent` gives `change`."""
    if bounds is None:
        return ""
    low, high = (_factor(1 + each) if (change or 0) >= _TENFOLD else _points(each) for each in bounds)
    return f"({low} to {high})"


def share(change: float | None, bounds: tuple[float, float] | None, whole: float | None) -> str:
    """A part of the change `whole`. Parts add up, so beside a factor they are multiples of base, with a sign."""
    if change is None:
        return NOTHING
    is_factor = (whole or 0) >= _TENFOLD
    point, *ends = (
        ("-" if each < 0 else "+") + _factor(abs(each)) if is_factor else _points(each)
        for each in (change, *(bounds or ()))
    )
    return point + ("×" if is_factor else "%") + (f" ({' to '.join(ends)})" if ends else "")


def _factor(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:,.0f}" if ratio < 1e7 else f"{ratio:.1e}"


def _points(change: float) -> str:
    points = change * 100
    size = abs(points)
    if size < 0.05:
        return "0.0"
    return f"{points:+.1f}" if size < 99.95 else f"{points:+,.0f}" if size < 1e7 else f"{points:+.1e}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{_digits(ratio)}×"


def throughput(flops_per_s: float | None, bytes_per_s: float | None) -> str:
    rates = ((flops_per_s, "FLOP/s"), (bytes_per_s, "B/s"))
    return ", ".join(quantity(rate, unit) for rate, unit in rates if rate is not None)


def sparkline(values: Sequence[float], steps: Sequence[int] = ()) -> str:
    """The newest values as bars, with a dotted line before each index in `steps`."""
    start = max(0, len(values) - _SPARK_POINTS)
    shown = values[start:]
    bars = [_BARS[height] for height in heights(shown, len(_BARS) - 1)]
    if len(bars) < 2:
        return ""
    for step in set(steps):
        if start < step < len(values):
            bars[step - start] = _STEP + bars[step - start]
    return "".join(bars)


def heights(values: Sequence[float], top: int) -> list[int]:
    """Each value as a height from 0 to `top`; nothing if they cannot be drawn."""
    low, high = min(values, default=0.0), max(values, default=0.0)
    span = max(high - low, abs(low) * _SPARK_SPAN) or 1.0
    return [round((value - low) / span * top) for value in values] if math.isfinite(span + sum(values)) else []


def age(then: str | None, now: str | None) -> str:
    """How long before `now` something was measured; its date if that cannot be told."""
    start, end = timestamps.parse(then), timestamps.parse(now)
    if start is None:
        return ""
    if end is None or end < start:
        return f"on {start.date().isoformat()}"
    seconds = (end - start).total_seconds()
    for size, noun in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= size:
            return f"{counted(int(seconds // size), noun)} earlier"
    return "just before"
