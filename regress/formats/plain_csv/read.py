"""Reads a plain CSV of `benchmark,value,unit`, a row a trial. `columns` lists the other columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Final, NamedTuple, cast, get_args

from regress.formats.io import delimited, fields, rows
from regress.formats.io.source import Source
from regress.formats.plain_csv import columns
from regress.model import spelling, units
from regress.model.context import Origin
from regress.model.key import Key
from regress.model.metrics import METRICS
from regress.model.notes import REFUSAL_CODES, Note
from regress.model.run import Evidence, Naming, Row, Run, Summary

NAMING: Final = Naming(respelt=True)

_HINT: Final = re.compile("value", re.IGNORECASE)
_TOTALS: Final = ("total", "sum", "average", "mean")
_METRICS: Final = (*METRICS, *units.UNNAMED_METRICS)
#: These depend on settings, so whoever reads the trials applies their own.
_BY_SETTINGS: Final = ("too_few_trials", "too_noisy")
_ABSENT: Final = ("", "-", "na", "n/a", "#n/a", "null", "none")


class _Line(NamedTuple):
    number: int
    cells: dict[str, str]  #: By role.
    params: dict[str, str]


def _header(source: Source) -> delimited.Header | None:
    return delimited.find_header(source, _HINT, lambda cells: columns.of(cells).roles.keys() >= {"benchmark", "value"})


def matches(source: Source) -> bool:
    return _header(source) is not None


def read(source: Source) -> list[Run]:
    header = cast("delimited.Header", _header(source))
    if twice := columns.duplicate_heading(header.cells):
        raise source.error(f"has two columns named {twice}. Rename or remove one.")
    lines = _lines(source, header)
    figures = (line.cells.get(role, "") for line in lines for role in ("value", "reference", "stddev"))
    mark = delimited.decimal_mark(figures, header.separator)
    jobs: dict[str, dict[Key, list[_Line]]] = {}
    for line in lines:
        jobs.setdefault(line.cells.get("commit", ""), {}).setdefault(_key(line, mark), []).append(line)
    number = partial(_number, source, mark)
    runs = []
    for commit, groups in jobs.items():
        found = tuple([_row(key, group, number, source) for key, group in groups.items()])
        runs.append(Run(found, _origin(commit, groups), "csv", caveats=_alike(groups)))
    return runs


def _alike(keys: Iterable[Key]) -> tuple[Note, ...]:
    """Names that differ only in letter case may be a slip, which would split one benchmark's trials."""
    first: dict[str, str] = {}
    for key in keys:
        if (other := first.setdefault(key.id.casefold(), key.id)) != key.id:
            return (Note("similar_names", f"{other} and {key.id} are read as two benchmarks."),)
    return ()


def _lines(source: Source, header: delimited.Header) -> list[_Line]:
    layout = columns.of(header.cells)
    needed = max(layout.roles.get(role, 0) for role in ("benchmark", "value", "unit"))
    lines: list[_Line] = []
    for number, cells in delimited.records(source, header):
        if len(cells) == 1 and cells[0].startswith("#"):
            continue
        if len(cells) <= needed or not cells[layout.roles["benchmark"]]:
            lack = "no benchmark" if len(cells) > needed else f"{len(cells)} of {len(header.cells)} cells"
            raise source.error(f"line {number} has {lack}. Complete it or remove it; the file may be truncated.")
        cells = [delimited.unescape_formula(cell) for cell in cells] + [""] * (len(header.cells) - len(cells))
        roles = {role: cells[place] for role, place in layout.roles.items()}
        if lines and _is_total(roles, lines[-1]):
            continue
        roles["value"], own_unit = delimited.with_unit(delimited.plain(roles["value"]))
        roles["unit"] = own_unit or roles.get("unit") or layout.unit
        params = {name: cells[place] for name, place in layout.params.items() if cells[place]}
        lines.append(_Line(number, roles, params))
    if "unit" in layout.roles and lines and not source.text.endswith("\n") and _is_cut(lines):
        raise source.error(f"is truncated: line {lines[-1].number} stops inside its unit. Write it again.")
    return lines


def _is_total(cells: dict[str, str], before: _Line) -> bool:
    """A spreadsheet's sum under a column, and not a benchmark of that name."""
    is_bare = not (cells.get("unit") or cells.get("metric") or delimited.with_unit(cells["value"])[1])
    return cells["benchmark"].lower() in _TOTALS and "unit" in cells and is_bare and bool(before.cells["unit"])


def _is_cut(lines: Sequence[_Line]) -> bool:
    last = lines[-1].cells
    before = {line.cells["unit"] for line in lines[:-1] if line.cells["benchmark"] == last["benchmark"]}
    return last["unit"] not in before and any(unit.startswith(last["unit"]) for unit in before)


def _key(line: _Line, mark: str | None) -> Key:
    cells = line.cells
    metric = cells.get("metric") or units.metric_for(units.to_base(cells["unit"])[0])
    metric = metric.lower() if metric.lower() in _METRICS else metric
    params = spelling.params({name: delimited.parameter(cell, mark) for name, cell in line.params.items()})
    return Key.of(cells.get("suite", ""), spelling.without_addresses(cells["benchmark"]), params, metric)


def _origin(commit: str, groups: dict[Key, list[_Line]]) -> Origin:
    dates = (fields.moment(group[0].cells.get("date")) or "" for group in groups.values())
    return Origin(commit or None, created=max(dates) or None)


def _number(source: Source, mark: str | None, line: _Line, role: str) -> float | None:
    """The cell in its base unit, or None where it is empty."""
    cell = line.cells.get(role, "")
    if cell.lower() in _ABSENT:
        return None
    try:
        value = delimited.figure(cell, mark)
    except ValueError as error:
        raise source.error(
            f"line {line.number}: {error}. Write the {role} as a plain number, such as 1234.5."
        ) from error
    return value if role in ("samples", "required_n") else units.scaled(value, units.to_base(line.cells["unit"])[1])


def _row(key: Key, lines: Sequence[_Line], number: Callable[[_Line, str], float | None], source: Source) -> Row:
    first, cells = lines[0], lines[0].cells
    base = units.to_base(cells["unit"])[0]
    if other := next((line for line in lines if units.to_base(line.cells["unit"])[0] != base), None):
        raise source.error(
            f"line {other.number} gives {key.id} in {other.cells['unit']!r} and line {first.number} in "
            f"{cells['unit']!r}. Give each a metric of its own."
        )
    if other := next((line for line in lines if line.cells.get("tool") != cells.get("tool")), None):
        raise source.error(
            f"lines {first.number} and {other.number} give {key.id} for two tools, which are not trials of one thing. "
            "Head the column param:tool."
        )
    values, reference, refused = (
        tuple(value for line in lines if role in cells and (value := number(line, role)) is not None)
        for role in ("value", "reference", "refused_value")
    )
    values = values or refused
    row = rows.make(key, "", _evidence(first, len(lines), source), values, reference=reference)
    if len(lines) == len(values) == 1 and (std := number(first, "stddev")) is not None:
        summary = Summary(values[0], std, fields.count(number(first, "samples")))
        row = replace(row, values=(), summary=summary, evidence=_evidence(first, 0, source))
    better = _choice(first, "better", ("lower", "higher", "unknown"), source) or units.direction(
        cells["unit"], key.metric
    )
    return replace(
        row,
        unit=base,
        better="lower" if better == "lower" else "higher" if better == "higher" else None,
        required_n=fields.count(number(first, "required_n")),
        refusal=_refusal(lines, len(values))
        or (rows.NOT_RUN if units.is_never_zero(base, key.metric) and 0 in values else None),
    )


def _choice(line: _Line, role: str, allowed: Sequence[str], source: Source) -> str:
    cell = line.cells.get(role, "").lower()
    if cell and cell not in allowed:
        raise source.error(f"line {line.number}: {role} is {cell!r}. Write one of {', '.join(allowed)}.")
    return cell


def _evidence(line: _Line, trials: int, source: Source) -> Evidence:
    usual = "process" if trials > 1 else "job" if trials else "iteration"
    return cast("Evidence", _choice(line, "evidence", get_args(Evidence), source) or usual)


def _refusal(lines: Sequence[_Line], values: int) -> Note | None:
    for line in lines:
        code = line.cells.get("refusal")
        if code and not (code in _BY_SETTINGS and line.cells.get("refused_value")):
            return Note(code if code in REFUSAL_CODES else "declined", line.cells.get("reason") or code)
    if values < len(lines):
        return Note("invalid_value", f"{len(lines) - values} of {len(lines)} trials have no value. Check the harness.")
    return None
