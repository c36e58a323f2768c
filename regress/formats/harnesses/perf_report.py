"""The CSV of `triton.testing.perf_report`: the x values, then a column of lone values for each line of the plot."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Final, cast

from regress.formats.io import delimited, rows
from regress.formats.io.source import Source
from regress.model import spelling, units
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import SUITE, Naming, Row, Run

NAMING: Final = Naming(variants=(SUITE,))

#: Newer Triton heads a line `NAME (YLABEL)`. Either part may hold brackets of its own.
_LABELLED: Final = re.compile(r"(.+?) \(((?:[^()]|\([^()]*\))*)\)")
#: Older Triton gives the name alone. Then only the heading tells an x from a line, and only its digits tell the file.
_X_NAME: Final = re.compile(
    r"[a-z]{1,2}|[A-Z]{1,2}|(?i:(.*_)?(n|num|d|size|batch|seq|seqlen|len|length|ctx|dim|heads?|rows|cols|tokens|dtype|causal)"
    r"(_.*)?)"
)
_SAVED_FLOAT: Final = re.compile(r"-?[0-9]+\.[0-9]{6}")
_FIGURE: Final = re.compile(r"[-+0-9.,eE ]*|-?inf|nan", re.IGNORECASE)
_HINT: Final = re.compile("[A-Za-z]")
_NO_UNIT: Final = Note(
    "unit_unknown", "The headings name no unit, so the rows are not gated. Set `better` in a rule, or give a `ylabel`."
)


def key_of(plot: str, line: str, x: Mapping[str, object], ylabel: str) -> Key:
    """The plot is the suite, the line's name the benchmark, and the x values are its parameters."""
    unit = unit_of(ylabel)
    metric = units.metric_for(units.to_base(unit)[0]) if unit else ylabel.lower() or "value"
    return Key.of(plot, line, spelling.params({name: str(value) for name, value in x.items()}), metric)


def unit_of(ylabel: str) -> str:
    return ylabel if units.is_known(ylabel) else units.in_name(ylabel)


def _headings(cells: Sequence[str]) -> list[str]:
    """A spreadsheet may add empty columns at the end."""
    last = max((place for place, cell in enumerate(cells) if cell), default=0)
    return [unicodedata.normalize("NFKC", cell) for cell in cells[: last + 1]]


def _x_count(headings: Sequence[str]) -> int:
    if _LABELLED.fullmatch(headings[-1]):
        return len(list(takewhile(lambda heading: not _LABELLED.fullmatch(heading), headings)))
    return 1 + len(list(takewhile(_X_NAME.fullmatch, headings[1:-1])))


def _header(source: Source) -> delimited.Header | None:
    def fits(cells: list[str]) -> bool:
        cells = _headings(cells)
        return len(cells) > 1 and all(cells) and all(map(str.isidentifier, cells[: max(1, _x_count(cells))]))

    found = delimited.find_header(source, _HINT, fits)
    header = found and found._replace(cells=_headings(found.cells))
    if header is None or header.cells[0].lower() in ("benchmark", "name") or not _x_count(header.cells):
        return None
    lines = source.text[header.end :].split("\n", 50)[:50]
    cells = (cell.strip('" ') for line in lines for cell in line.split(header.separator)[_x_count(header.cells) :])
    figure = _FIGURE if _LABELLED.fullmatch(header.cells[-1]) else _SAVED_FLOAT
    return header if any(cell and figure.fullmatch(cell) for cell in cells) else None


def matches(source: Source) -> bool:
    return _header(source) is not None


def read(source: Source) -> list[Run]:
    header = cast("delimited.Header", _header(source))
    count, records = _x_count(header.cells), list(delimited.records(source, header))
    source.within_limit(len(records) * len(header.cells))
    mark = delimited.decimal_mark((cell for _, cells in records for cell in cells[count:]), header.separator)
    lines = [named.groups() if (named := _LABELLED.fullmatch(each)) else (each, "") for each in header.cells[count:]]
    plot = source.path.name.removesuffix(".gz").removesuffix(".csv") if source.path else ""
    found = []
    for number, cells in records:
        if len(cells) < len(header.cells):
            raise source.error(f"is truncated: line {number} has {len(cells)} of {len(header.cells)} cells.")
        x = {name: delimited.parameter(cell, mark) for name, cell in zip(header.cells[:count], cells, strict=False)}
        for (line, ylabel), cell in zip(lines, cells[count:], strict=True):
            try:
                found.append(_row(key_of(plot, line, x, ylabel), unit_of(ylabel), cell, mark))
            except ValueError as error:
                raise source.error(f"line {number}: {error}. Write it as a plain number, such as 1234.5.") from None
    return [Run(tuple(found), format="perf-report", caveats=() if lines[-1][1] else (_NO_UNIT,))]


def _row(key: Key, unit: str, cell: str, mark: str | None) -> Row:
    if cell.lower() in ("", "nan"):
        return rows.refused(rows.make(key, unit, "job"), "declined", "The benchmark returned no number.")
    return rows.make(key, unit, "job", (delimited.figure(delimited.plain(cell), mark),))
