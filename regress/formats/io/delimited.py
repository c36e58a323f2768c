"""Delimited text as people and spreadsheets save it: any separator, lines above the header, decimal commas."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from regress.formats.io.source import Source
from regress.model import units

_SEPARATORS: Final = ",;\t|"
_HEADER_WITHIN: Final = 2**20  #: Characters of titles and logs.
_FORMULA: Final = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")
_GAPS: Final = re.compile("(?<=[0-9])[ '\u2019](?=[0-9]{3})")
_GROUPED: Final = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_FIGURE: Final = re.compile(r"[-+]?[0-9.,]*[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?")
_WITH_UNIT: Final = re.compile(r"([-+]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?)\s*([^\s0-9.,]+)")
#: For each decimal mark, a number with the other mark between its thousands.
_WITH_THOUSANDS: Final = {
    mark: re.compile(rf"[-+]?[0-9]{{1,3}}(?:[{other}][0-9]{{2,3}})*[{other}][0-9]{{3}}(?:[{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}


class Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int  #: From 1.
    end: int  #: Where the rows start in the text.


def find_header(source: Source, hint: re.Pattern[str], fits: Callable[[list[str]], bool]) -> Header | None:
    """The first line that holds `hint` and, split at some separator, `fits`."""
    if source.is_json:
        return None
    end = 0
    for number, line in enumerate(source.text[:_HEADER_WITHIN].split("\n"), 1):
        end += len(line) + 1
        if len(line) < csv.field_size_limit() and hint.search(line) and not line.lstrip().startswith(("{", "[")):
            for separator in filter(line.__contains__, _SEPARATORS):
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
                if fits(cells):
                    return Header(cells, separator, number, end)
    return None


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def records(source: Source, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells. Empty rows, rules and repeats of the header are left out."""
    source.within_limit(source.text.count("\n"))
    body = io.StringIO(source.text[header.end :])
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    if source.text.count('"', header.end) % 2 and not source.text.endswith("\n"):
        raise source.error("is truncated: it ends inside a quoted cell. Write it again.")
    width = len(header.cells)
    for raw in reader:
        cells = [cell.strip() if cell.isascii() else _tidy(cell) for cell in raw]
        line = header.line + reader.line_num
        if any(cells[width:]):
            raise source.error(
                f"line {line} has {len(cells)} cells under {width} headings. "
                f"Put quotes around a cell that holds {header.separator!r}."
            )
        if cells != header.cells and any(cell.strip("-:` ") for cell in cells):
            yield line, cells[:width]


def _tidy(cell: str) -> str:
    """One spelling of what looks the same: macOS decomposes accents, and web pages bring hard spaces."""
    return unicodedata.normalize("NFC", cell).replace("\u00a0", " ").lstrip("\ufeff").strip()


def plain(cell: str) -> str:
    """A number without what only groups its digits."""
    return _GAPS.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that the figures show, else the one that goes with the separator. None where they conflict."""
    marks, unsure = set(), set()
    for cell in cells:
        if grouped := _GROUPED.fullmatch(cell):
            unsure.add(grouped[1])
        elif _FIGURE.fullmatch(cell) and (found := re.findall("[.,]", cell)):
            repeated = found.count(found[-1]) > 1
            marks.add(".,".replace(found[-1], "") if repeated else found[-1])
    if marks:
        return marks.pop() if len(marks) == 1 else None
    if unsure == {","}:
        return "," if separator == ";" else None
    return None if "," in unsure else "."


def with_unit(cell: str) -> tuple[str, str]:
    """`12 ms` as `12` and `ms`. Anything else is left whole, with no unit."""
    found = _WITH_UNIT.fullmatch(cell)
    return (found[1], found[2]) if found and (units.is_known(found[2]) or found[2] in "%x") else (cell, "")


def figure(cell: str, mark: str | None) -> float:
    """Raises ValueError, with the cause, for what is no number or could be two."""
    if "," in cell or (mark == "," and "." in cell):
        if not _FIGURE.fullmatch(cell):
            raise ValueError(f"{cell!r} is not a number")
        if mark is None or not (_WITH_THOUSANDS[mark].fullmatch(cell) or (mark == "," and "." not in cell)):
            raise ValueError(f"the separator in {cell!r} may mark decimals or thousands")
        cell = cell.replace(".,".replace(mark, ""), "").replace(",", ".")
    try:
        return float(cell) if "_" not in cell else float("")
    except ValueError:
        raise ValueError(f"{cell!r} is not a number") from None


def parameter(cell: str, mark: str | None) -> str:
    """A number that a spreadsheet saved with a decimal comma or grouped digits, as plain digits. Other text stays."""
    text, mark = plain(cell), mark or "."
    if re.match(r"-?[1-9]", text) and _WITH_THOUSANDS[mark].fullmatch(text):
        text = text.replace(".,".replace(mark, ""), "")
    return text.replace(",", ".") if re.fullmatch(rf"-?[0-9]+(?:[{mark}][0-9]+)?", text) else cell


def escape_formula(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def dumps(lines: Iterable[Sequence[str | float | None]]) -> bytes:
    """RFC 4180 text in which no cell is a formula. Numbers keep every digit."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(cell) for cell in line] for line in lines)
    return text.getvalue().encode()


def _cell(cell: str | float | None) -> str:
    if isinstance(cell, str):
        return escape_formula(cell)
    return "" if cell is None else repr(cell) if math.isfinite(cell) else "NaN"
