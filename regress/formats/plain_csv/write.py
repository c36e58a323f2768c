"""Writes the plain CSV that `read` reads: a row a trial, in base units."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.formats.io import delimited
from regress.formats.plain_csv import columns
from regress.model import units
from regress.model.context import Origin
from regress.model.report import RowSummary

_ALWAYS: Final = ("benchmark", "value", "unit", "metric")
_WHERE_NEEDED: Final = (
    "suite", "better", "evidence", "stddev", "samples", "reference", "required_n", "refusal", "reason", "refused_value",
)  # fmt: skip

_Cells = dict[str, str | float | None]


def holds(summary: RowSummary) -> bool:
    return True


def dumps(summaries: Sequence[RowSummary], origin: Origin) -> bytes:
    lines = [line for summary in summaries for line in _lines(summary)]
    used = {heading for line in lines for heading, cell in line.items() if cell not in (None, "")}
    params = sorted(used.difference(_ALWAYS, _WHERE_NEEDED))
    headings = [*_ALWAYS, *params, *filter(used.__contains__, _WHERE_NEEDED)]
    return delimited.dumps([headings, *([line.get(heading) for heading in headings] for line in lines)])


def _lines(summary: RowSummary) -> Iterator[_Cells]:
    row, key = summary.row, summary.row.key
    values: Sequence[float | None] = row.trials
    # A lone value is no refusal: a history can judge it.
    refusal = row.refusal or (summary.refusal if summary.value is None else None)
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
