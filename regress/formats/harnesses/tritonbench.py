"""tritonbench's CSV and JSON: a lone value for each shape, backend and metric of an operator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, cast

from regress.formats.io import delimited, fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import spelling, units
from regress.model.key import Key
from regress.model.run import Naming, Row, Run

NAMING: Final = Naming(partial=True)

_UNITS: Final = {
    **dict.fromkeys(("latency", "walltime", "compile_time", "cuda_time"), "ms"),
    **dict.fromkeys(("cpu_peak_mem", "gpu_peak_mem"), "GB"),
    **dict.fromkeys(("speedup", "nsys_gpu_speedup", "mem_footprint_compression_ratio"), "x"),
    "tflops": "TFLOP/s",
    "gbps": "GB/s",
    "accuracy": "",
}
_HINT: Final = re.compile(rf"\w-({'|'.join(_UNITS)})\b", re.IGNORECASE)
_SECOND_TABLE: Final = re.compile(rf"^average;(?s:.*?)^[^;\n]*;.*{_HINT.pattern}", re.MULTILINE)
_NOT_SHAPES: Final = ("average", "hashes")
#: In JSON: the operator, the shape, the backend and the metric. An average over the shapes has no `x_`.
_MEMBER: Final = re.compile(r"tritonbench_([^\[]+)\[x_(.*)-([^-]+)\]_(.+)")
#: A table does not name its operator. `--output-dir` names the file after it, but people name files `base` or `run2`.
_OPERATOR: Final = re.compile(
    r"(?<![a-z0-9])((?:(?:fp8|int4|bf16xint16|jagged|fused|linear|quant|grouped|mixed|gather|flash|flex|ragged|decoding"
    r"|template|blackwell)_)*(?:addmm|attentions?|cross_entropy|embedding|gdpa|geglu|gemm|gemv|jsd|kl_div|launch_latency"
    r"|layer_norm|low_mem_dropout|(?<=jagged_)mean|rms_norm|rope|softmax|sum|swiglu|vector_add|vector_exp|welford)"
    r"(?:_(?:blockwise|rowwise|grouped|bwd))*)(?![a-z0-9])"
)
_VARIANCE: Final = re.compile(r"\s*\(±.*\)$")


def _header(source: Source) -> delimited.Header | None:
    def fits(cells: list[str]) -> bool:
        named = [cell for cell in cells[1:] if re.fullmatch(r"[^;,\t]+-\w+", cell)]
        return any(_HINT.search(cell) for cell in named) and not _HINT.search(cells[0]) and ";" not in cells[0]

    return delimited.find_header(source, _HINT, fits)


def matches(source: Source) -> bool:
    return _header(source) is not None or ('"tritonbench_' in source.text and bool(_members(source)))


def _members(source: Source) -> Json:
    """`--output-json` writes them at the top, and the nightly run under `metrics`."""
    objects = (inner if isinstance(inner := record.get("metrics"), dict) else record for record in source.records)
    return {name: value for each in objects for name, value in each.items() if _MEMBER.fullmatch(name)}


def read(source: Source) -> list[Run]:
    header = _header(source)
    return [Run(tuple(_of_table(source, header) if header else _of_json(source)), format="tritonbench")]


def _key(operator: str, backend: str, shape: str) -> Key:
    return Key.of(operator.removesuffix("_fwd"), backend, spelling.params({"shape": shape}))


def _of_json(source: Source) -> Iterator[Row]:
    members = _members(source)
    source.within_limit(len(members))
    cases: dict[Key, dict[str, str]] = {}
    for name, value in members.items():
        operator, shape, start, rest = cast("re.Match[str]", _MEMBER.fullmatch(name)).groups()
        backend, _, metric = f"{start}-{rest}".rpartition("-")  # It cuts a heading at its first dash.
        cell = fields.text(value)
        if shape not in _NOT_SHAPES and (metric in _UNITS or ("-" not in rest and _number(cell, ".") is not None)):
            cases.setdefault(_key(operator, backend, shape), {})[metric] = cell
    return (row for key, cells in cases.items() for row in _rows(key, cells, "."))


def _operator(source: Source) -> str:
    name = source.path.name if source.path else ""
    found = re.fullmatch(r"op_(.+)_\w{8}\.csv", name) or _OPERATOR.search(name)
    return found[1] if found else ""


def _of_table(source: Source, header: delimited.Header) -> Iterator[Row]:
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
    operator = _operator(source)
    for cells in lines:
        for backend, places in backends.items():
            key = _key(operator, backend, delimited.parameter(cells[0], mark))
            yield from _rows(key, {metric: cells[place] for metric, place in places.items()}, mark)


def _shapes(source: Source, header: delimited.Header) -> list[list[str]]:
    lines = []
    if _SECOND_TABLE.search(source.text, header.end):
        raise source.error("holds the tables of several operators, and names none. Write them with --output-dir.")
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


def _rows(key: Key, cells: dict[str, str], mark: str | None) -> Iterator[Row]:
    """A backend that fails leaves its message in its first cell, and the others empty."""
    numbers = {metric: _number(cell, mark) for metric, cell in cells.items()}
    error = next((cell for metric, cell in cells.items() if cell and numbers[metric] is None), None)
    accuracy = numbers.get("accuracy")
    for metric, value in numbers.items():
        unit = _UNITS.get(metric, units.in_name(metric))
        row = rows.make(key.with_metric(metric), unit, "job", () if value is None else (value,))
        if error == "not supported":
            yield rows.refused(row, "declined", f"tritonbench says: {error}.")
        elif error or not any(cells.values()):
            yield rows.refused(row, "crashed", error or "tritonbench recorded nothing for this shape.")
        elif accuracy is not None and accuracy < 1:
            yield rows.refused(row, "incorrect", f"The accuracy is {accuracy:g}: the output was wrong.")
        else:
            yield row if row.values else rows.refused(row, "declined", "tritonbench left the cell empty.")
