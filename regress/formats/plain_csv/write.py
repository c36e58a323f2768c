"""Writes the plain CSV that `plain_csv` reads: a row a trial, in base units."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.formats.io import delimited, rows
from regress.formats.plain_csv import columns
from regress.model import units
from regress.model.context import Origin
from regress.model.report import RowSummary

_ALWAYS: Final = ("benchmark", "value", "unit", "metric")
_WHERE_NEEDED: Final = (
    "suite", "better", "evidence", "stddev", "samples", "reference", "required_n", "refusal", "reason", "refused_value",
)  # fmt: skip

_Cells = dict[str, str | float | None]


def holds(reading: RowSummary) -> bool:
    return True


def dumps(readings: Sequence[RowSummary], origin: Origin) -> bytes:
    lines = [line for reading in readings for line in _lines(reading)]
    used = {heading for line in lines for heading, cell in line.items() if cell not in (None, "")}
    params = sorted(used.difference(_ALWAYS, _WHERE_NEEDED))
    headings = [*_ALWAYS, *params, *filter(used.__contains__, _WHERE_NEEDED)]
    return delimited.dumps([headings, *([line.get(heading) for heading in headings] for line in lines)])


def _lines(reading: RowSummary) -> Iterator[_Cells]:
    row, key = reading.row, reading.row.key
    values: Sequence[float | None] = rows.trials(row)
    # Too few trials for today's settings is no fault of the trials: whoever reads them applies their own bar.
    refusal = row.refusal or (reading.refusal if reading.refusal and reading.refusal.code == "invalid_value" else None)
    cells: _Cells = {
        "benchmark": key.benchmark,
        "unit": row.unit,
        "metric": key.metric,
        "suite": key.suite,
        "better": None if row.better == units.direction(row.unit, key.metric) else row.better or "unknown",
        "evidence": None if row.evidence == "process" and len(values) > 1 else row.evidence,
        "required_n": row.required_n,
        "refusal": refusal and refusal.code,
        "reason": refusal and refusal.message,
        **{columns.heading_for(name): value for name, value in key.params},
    }
    if not values and row.summary:
        values = (row.summary.mean,)
        cells |= {"stddev": row.summary.std, "samples": None if row.summary.std is None else row.summary.n}
    reference = row.reference if len(row.reference) == len(values) else ()
    for place, value in enumerate(values or (None,)):
        yield {
            **cells,
            "refused_value" if refusal else "value": value,
            "reference": reference[place] if reference else None,
        }
