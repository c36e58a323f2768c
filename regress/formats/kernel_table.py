"""Inductor's `kernel_metadata` table: a line for each Triton kernel, in its forms of 14 and of 16 columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from regress.formats.io import delimited
from regress.formats.io.source import Source
from regress.model.context import Origin
from regress.model.key import KERNEL_COUNT, Key
from regress.model.notes import Note
from regress.model.report import RowSummary
from regress.model.run import Row, Run
from regress.model.structure import Kernel, Structure

COLUMNS: Final = (
    "model_name", "kernel_name", "kernel_path", "kernel_category", "size_hints", "reduction_hint", "line_of_code",
    "num_load", "num_store", "num_for_loop", "num_atomic_add", "num_args", "xnumel", "ynumel", "rnumel",
    "kernel_args_num_gb",
)  # fmt: skip
_GIGABYTES: Final = COLUMNS[-1]
_NUMBERS: Final = COLUMNS[6:]
_NEWER: Final = frozenset({"num_atomic_add", _GIGABYTES})
_HINT: Final = re.compile("kernel[ _-]category", re.IGNORECASE)
_NO_VALUE: Final = frozenset({"", "-", "none", "null", "nan", "n/a", "na", "#n/a"})

#: The benchmark of the kernels whose `model_name` is empty, as it usually is.
UNNAMED: Final = "kernels"


def matches(source: Source) -> bool:
    return _header(source) is not None


def _header(source: Source) -> delimited.Header | None:
    return delimited.find_header(
        source, _HINT, lambda cells: {"kernel_name", "kernel_category"} <= {*map(delimited.column_name, cells)}
    )


def read(source: Source) -> list[Run]:
    header = _header(source)
    assert header is not None
    names = list(map(delimited.column_name, header.cells))
    if twice := next((name for name in COLUMNS if names.count(name) > 1), None):
        raise source.error(f"has two columns named {twice}. Keep one.")
    lines = [(line, _cells(source, line, names, cells)) for line, cells in delimited.records(source, header)]
    mark = delimited.decimal_mark((delimited.plain(cells.get(_GIGABYTES, "")) for _, cells in lines), header.separator)
    models: dict[str, list[Kernel]] = {}
    seen, repeats = set(), 0
    for line, cells in lines:
        cells |= {name: _number(source, line, name, cells[name], mark) for name in _NUMBERS if name in cells}
        # Inductor appends to its file, so a second run logs the same kernels again.
        if cells.get("kernel_path") and tuple(cells.values()) in seen:
            repeats += 1
            continue
        seen.add(tuple(cells.values()))
        kernel = Kernel(cells.pop("kernel_name"), columns=cells)
        models.setdefault(cells.get("model_name") or UNNAMED, []).append(kernel)
    note = Note("repeated_kernels", f"Lines of {source.name} that repeat an earlier one were passed over: {repeats}.")
    rows = tuple(_row(model, kernels) for model, kernels in models.items())
    return [Run(rows, format="kernel-table", caveats=(note,) if repeats else ())]


def _cells(source: Source, line: int, names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """Trailing empty cells may be left off, as some editors do, but the counts up to `num_args` are always there."""
    given = dict(zip(names, map(delimited.unescape_formula, cells), strict=False))
    needed = [name for name in ("kernel_category", "num_load", "num_args") if name in names and name not in given]
    if lacking := ["kernel_name"] if not given.get("kernel_name") else needed:
        raise source.error(f"line {line} has no {lacking[0]}. Complete the line, or remove it.")
    return {name: given.get(name, "") for name in COLUMNS if name in names}


def _number(source: Source, line: int, name: str, cell: str, mark: str | None) -> str:
    if cell.lower() in _NO_VALUE:
        return ""
    text = delimited.plain(cell)
    if name != _GIGABYTES and re.fullmatch(r"[1-9][0-9]{0,2}(?:([.,])[0-9]{3})(?:\1[0-9]{3})*", text):
        text = re.sub("[.,]", "", text) if "," in text or mark == "," or text.count(".") > 1 else text
    try:
        value = delimited.figure(text, mark)
        if not 0 <= value < 2**63 or not (name == _GIGABYTES or value.is_integer()):
            raise ValueError(f"{cell!r} is not a {'size' if name == _GIGABYTES else 'count'}")
    except ValueError as error:
        raise source.error(f"line {line}, {name}: {error}. Correct the cell, or leave it empty.") from None
    return f"{value:.6f}" if name == _GIGABYTES else str(int(value))


def _row(model: str, kernels: Sequence[Kernel]) -> Row:
    key = Key.of("", model, metric=KERNEL_COUNT)
    return Row(key, "count", values=(float(len(kernels)),), structure=Structure(kernels=tuple(kernels)))


def holds(summary: RowSummary) -> bool:
    return bool(_triton_kernels(summary.row))


def _triton_kernels(row: Row) -> list[Kernel]:
    """C++ kernels and library calls have no count of loads."""
    kernels = row.structure.kernels if row.structure else None
    return [kernel for kernel in kernels or () if "num_load" in kernel.columns]


def dumps(summaries: Sequence[RowSummary], origin: Origin) -> bytes:
    keys = [summary.row.key for summary in summaries]
    unique = len({key.id for key in keys}) == len(keys)
    lines = [
        {"model_name": key.id if unique else f"{key.suite}::{key.id}", **kernel.columns, "kernel_name": kernel.name}
        for key, summary in zip(keys, summaries, strict=True)
        for kernel in _triton_kernels(summary.row)
    ]
    is_newer = any(not _NEWER.isdisjoint(line) for line in lines)
    columns = [name for name in COLUMNS if is_newer or name not in _NEWER]
    return delimited.dumps([columns, *([line.get(name, "") for name in columns] for line in lines)])
