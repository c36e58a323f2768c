"""tritonbench's CSV: a row a shape, a column `<backend>-<metric>`, and one lone value a cell."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, cast

from regress.formats.io import delimited, fields, rows
from regress.formats.io.source import Source
from regress.model import units
from regress.model.context import Environment
from regress.model.key import Key
from regress.model.run import Row, Run

_UNITS: Final = {
    **dict.fromkeys(("latency", "walltime", "compile_time", "cuda_time"), "ms"),
    **dict.fromkeys(("cpu_peak_mem", "gpu_peak_mem"), "GB"),
    **dict.fromkeys(("speedup", "nsys_gpu_speedup", "mem_footprint_compression_ratio"), "x"),
    "tflops": "TFLOP/s",
    "gbps": "GB/s",
    "accuracy": "",
}
_HINT: Final = re.compile(rf"\w-({'|'.join(_UNITS)})\b", re.IGNORECASE)
_NOT_SHAPES: Final = ("average", "hashes")
_VARIANCE: Final = re.compile(r"\s*\(±.*\)$")


def _header(source: Source) -> delimited.Header | None:
    def fits(cells: list[str]) -> bool:
        named = [cell for cell in cells[1:] if re.fullmatch(r"[^;,\t]+-\w+", cell)]
        return any(_HINT.search(cell) for cell in named) and not _HINT.search(cells[0]) and ";" not in cells[0]

    return delimited.find_header(source, _HINT, fits)


def matches(source: Source) -> bool:
    return _header(source) is not None


def read(source: Source) -> list[Run]:
    header = cast("delimited.Header", _header(source))
    lines = _shapes(source, header)
    source.within_limit(len(lines) * len(header.cells))
    mark = delimited.decimal_mark((cell for cells in lines for cell in cells[1:]), header.separator)
    backends: dict[str, dict[str, int]] = {}
    for place, heading in enumerate(header.cells[1:], 1):
        backend, _, metric = heading.rpartition("-")
        if not metric.islower():  # tritonbench's own headings are not in capitals.
            backend, metric = backend.lower(), metric.lower()
        # Other columns hold text: the best configuration, the path of a trace.
        if backend and (metric in _UNITS or any(_number(cells[place], mark) is not None for cells in lines)):
            if metric in backends.setdefault(backend, {}):
                raise source.error(f"has two columns named {heading}. Rename or remove one.")
            backends[backend][metric] = place
    named = re.fullmatch(r"op_(.+)_\w{8}\.csv", source.path.name) if source.path else None
    environment = Environment(info=fields.texts({"op": named and named[1]}))
    found = (
        row
        for shape, cells in zip(rows.numbered([cells[0] for cells in lines]), lines, strict=True)
        for backend, places in backends.items()
        for row in _rows(
            Key.of("", backend, {"shape": shape}), {m: cells[p] for m, p in places.items()}, mark, environment
        )
    )
    return [Run(tuple(found), format="tritonbench")]


def _shapes(source: Source, header: delimited.Header) -> list[list[str]]:
    lines = []
    for number, cells in delimited.records(source, header):
        if cells[0].lower() in _NOT_SHAPES:
            break
        if len(cells) < len(header.cells):
            raise source.error(
                f"is truncated: line {number} has {len(cells)} of {len(header.cells)} cells. Write it again."
            )
        if not cells[0]:
            raise source.error(f"line {number} has no shape. Complete it or remove it.")
        if odd := next((cell for cell in cells[1:] if delimited.with_unit(cell)[1]), None):
            raise source.error(f"line {number}: {odd!r} has a unit, which tritonbench fixes by column. Remove it.")
        lines.append(cells)
    return lines


def _number(cell: str, mark: str | None) -> float | None:
    """None for text. Raises for a number that could be read in two ways."""
    cell = delimited.plain(_VARIANCE.sub("", cell))
    if cell.lower() in ("true", "false"):
        return float(cell.lower() == "true")
    return (
        delimited.figure(cell, mark)
        if re.fullmatch(r"[-+]?(\d[\d.,]*(e[-+]?\d+)?|nan|inf)", cell, re.IGNORECASE)
        else None
    )


def _rows(key: Key, cells: dict[str, str], mark: str | None, environment: Environment) -> Iterator[Row]:
    """A backend that fails leaves its message in its first cell, and the others empty."""
    numbers = {metric: _number(cell, mark) for metric, cell in cells.items()}
    error = next((cell for metric, cell in cells.items() if cell and numbers[metric] is None), None)
    accuracy = numbers.get("accuracy")
    for metric, value in numbers.items():
        unit = _UNITS.get(metric, units.in_name(metric))
        row = rows.make(
            key.with_metric(metric), unit, "job", () if value is None else (value,), environment=environment
        )
        if error or not any(cells.values()):
            yield rows.refused(row, "crashed", error or "tritonbench recorded nothing for this shape.")
        elif accuracy is not None and accuracy < 1:
            yield rows.refused(row, "incorrect", f"The accuracy is {accuracy:g}: the output was wrong.")
        else:
            yield row if row.values else rows.refused(row, "declined", "tritonbench left the cell empty.")
