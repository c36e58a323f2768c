"""The table and the JSON of `regress calibrate`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict

from regress.model.calibration import Calibration
from regress.model.notes import Note
from regress.report import numbers
from regress.report.escape import for_log, plain
from regress.report.terminal.columns import Column, align


def render(rows: Sequence[Calibration], problems: Sequence[Note]) -> str:
    def column(title: str, cell: Callable[[Calibration], str]) -> Column:
        return Column(title, [cell(row) for row in rows], right=True)

    table = align(
        [
            Column("Benchmark", [plain(row.key.id) for row in rows]),
            Column("Metric", [plain(row.key.metric) for row in rows]),
            column("Value", lambda row: numbers.quantity(row.value, "s")),
            column("Noise alone", lambda row: _size(row.process_noise)),
            column("In lockstep", lambda row: _size(row.noise)),
            column("Bias (95% interval)", lambda r: numbers.share(r.bias, r.bias_interval, None)),
            column("Resolves", lambda row: _size(row.resolves)),
        ]
    )
    return for_log("\n".join([*table, "", *_remarks(rows), *(plain(note.message) for note in problems), ""]))


def dumps(rows: Sequence[Calibration], problems: Sequence[Note]) -> bytes:
    results = [
        {
            "id": row.key.id,
            "suite": row.key.suite,
            "metric": row.key.metric,
            **{name: value for name, value in asdict(row).items() if name not in ("key", "threshold")},
            "refusal": row.refusal and row.refusal._asdict(),
        }
        for row in rows
    ]
    document = {"kind": "regress.calibration", "schema": 1, "results": results}
    return json.dumps({**document, "problems": [note._asdict() for note in problems]}, indent=1).encode() + b"\n"


def _size(share: float | None) -> str:
    return numbers.NOTHING if share is None else f"{share:.1%}"


def _remarks(rows: Sequence[Calibration]) -> list[str]:
    remarks = []
    if any(row.resolves for row in rows):
        remarks.append("'Resolves' is the smallest slowdown that a check on this runner would catch 19 times in 20.")
    for row in rows:
        name = plain(f"{row.key.id} {row.key.metric}")
        if row.refusal:
            remarks.append(f"{name}: {row.refusal.code}: {plain(row.refusal.message)}")
        elif row.biased:
            remarks.append(
                f"{name}: the same code differs by {numbers.percent(row.bias)} between two checkouts. "
                "Look for a dependence on paths or builds, or give it a threshold well above that."
            )
    return remarks
