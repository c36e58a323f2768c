"""Aligned columns for the terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Final, NamedTuple

from regress.report.numbers import NOTHING

#: One very long name pushes its own row out, and not the whole table.
_WIDEST: Final = 72


class Column(NamedTuple):
    title: str
    cells: Sequence[str]  #: Printable text.
    right: bool = False


def align(columns: Sequence[Column]) -> list[str]:
    """A line of titles, then a line a row. Columns with nothing in them are left out."""
    padded = [_pad(column) for column in columns if any(cell and cell != NOTHING for cell in column.cells)]
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]


def _pad(column: Column) -> list[str]:
    cells = [column.title, *column.cells]
    widths = list(map(len, cells))
    if wide := {char: extra for char in set("".join(cells)) if (extra := _width(char) - 1)}:
        widths = [len(cell) + sum(wide.get(char, 0) for char in cell) for cell in cells]
    full = min(max(widths), _WIDEST)
    if column.right:
        return [" " * (full - width) + cell for cell, width in zip(cells, widths, strict=True)]
    return [cell + " " * (full - width) for cell, width in zip(cells, widths, strict=True)]


def _width(char: str) -> int:
    return 0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
