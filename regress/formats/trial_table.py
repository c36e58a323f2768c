"""The trial table: a case a record, with each round's time beside its reference's, and whether it may be published."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from regress.formats.io import fields, json_text, rows
from regress.formats.io.source import Source
from regress.formats.native import round_trip
from regress.formats.native.common import Json, present
from regress.model import spelling, units
from regress.model.context import Origin
from regress.model.key import LATENCY, Key
from regress.model.notes import REFUSAL_CODES, Note
from regress.model.report import RowSummary
from regress.model.run import Naming, Row, Run

NAMING: Final = Naming(respelt=True)

_CASE: Final = ("label", "dtype", "regime")
#: With fewer distinct values than this, a common step is more likely chance than the timer's tick.
_VALUES_FOR_STEP: Final = 20


def matches(source: Source) -> bool:
    return bool(source.find("op", "trials"))


def read(source: Source) -> list[Run]:
    found = [_row(record) for record in source.records if "op" in record or "trials" in record]
    step = _step({value for row in found for value in row.values})
    return [Run(tuple(replace(row, rounding=step) if row.extra else row for row in found), format="trials")]


def _row(record: Json) -> Row:
    key = Key.of(
        "", fields.name(record["op"]), spelling.params(fields.texts({name: record.get(name) for name in _CASE}))
    )
    trials = fields.items(record["trials"])
    timed = [name for name in (trials[0] if trials else ()) if units.to_base(units.in_name(name))[0] == "s"]
    ours = next((name for name in timed if name.startswith("ours")), timed[0] if timed else "ours_us")
    theirs = next((name for name in timed if name != ours), None)
    row = rows.make(
        key,
        "s",
        "process",
        _seconds(trials, ours),
        reference=_seconds(trials, theirs) if theirs else (),
        required_n=fields.count(record.get("required_n")),
        refusal=_refusal(record, len(trials)),
    )
    return round_trip.restore(row, record["regress"]) if "regress" in record else replace(row, extra={"trials": record})


def _seconds(trials: Sequence[Json], name: str) -> tuple[float, ...]:
    factor = units.to_base(units.in_name(name))[1]
    return tuple(units.scaled(fields.number(trial[name]), factor) for trial in trials)


def _refusal(record: Json, n: int) -> Note | None:
    errors = [error if isinstance(error, dict) else {"reason": error} for error in record.get("errors") or ()]
    if record.get("publishable", n > 0 or not errors):
        return None
    if not errors:
        return Note("declined", f"The source marks it as not publishable, with {n} trials.")
    code = errors[0].get("code")
    reasons = dict.fromkeys(fields.text(error.get("reason")) for error in errors)
    return Note(code if code in REFUSAL_CODES else "declined", "; ".join(reasons))


def _step(seconds: set[float]) -> float:
    """The timer's tick, if every value is a multiple of one. It explains rows whose trials are all equal."""
    if len(seconds) < _VALUES_FOR_STEP or not all(0 < value < 1e3 for value in seconds):
        return 0.0
    return math.gcd(*(round(value * 1e12) for value in seconds)) / 1e12


def holds(summary: RowSummary) -> bool:
    row = summary.row
    return row.unit == "s" and row.key.metric == LATENCY and bool(row.trials or row.refusal)


def dumps(summaries: Sequence[RowSummary], origin: Origin) -> bytes:
    return (
        json_text.array(summary.row.extra.get("trials") or _record(summary) for summary in summaries) + "\n"
    ).encode()


def _record(summary: RowSummary) -> Json:
    row, refusal = summary.row, summary.refusal
    params = dict(row.key.params)
    dtype, regime = params.pop("dtype", ""), params.pop("regime", "")
    record = {
        "op": row.key.benchmark,
        "label": params["label"] if params.keys() == {"label"} else rows.label(params),
        "dtype": dtype,
        "regime": regime,
        "n": summary.n,
        "required_n": summary.required_n,
        "publishable": summary.publishable,
        "trials": _trials(row),
        "errors": [{"code": refusal.code, "reason": refusal.message}] if refusal else [],
    }
    if summary.publishable:
        low, high = summary.speedup_range or (None, None)
        medians = {"ours_us": _micro(summary.value), "reference_us": _micro(summary.reference)}
        record |= present({**medians, "ratio": summary.speedup, "ratio_min": low, "ratio_max": high})
    return {**record, "regress": round_trip.of(row)}


def _trials(row: Row) -> list[Json]:
    values = row.trials
    trials: list[Json] = [{"rep": rep, "ours_us": _micro(value)} for rep, value in enumerate(values, 1)]
    if len(row.reference) == len(values):
        for trial, ours, theirs in zip(trials, values, row.reference, strict=True):
            trial |= {"reference_us": _micro(theirs), "ratio": theirs / ours if ours else None}
    return trials


def _micro(seconds: float | None) -> float | None:
    return seconds and units.unscaled([seconds], 1e-6)[0]
