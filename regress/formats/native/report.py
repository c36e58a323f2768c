"""Report JSON, version 1: see `schemas/report.v1.json`. Also the JSON of `regress show`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from math import isfinite
from typing import Final

from regress.formats.io import encoding, json_text
from regress.formats.native import digests, schema
from regress.formats.native.causes import causes_from, causes_json
from regress.formats.native.common import (
    Json,
    document,
    environment_json,
    from_members,
    key_json,
    note_from,
    note_json,
    notes_from,
    notes_json,
    origin_from,
    origin_json,
)
from regress.formats.native.kernels import kernel_from, kernel_json
from regress.model.context import Environment
from regress.model.key import Key
from regress.model.report import Report, Result, RowSummary, SideInfo
from regress.model.run import Run

#: A result's members are its fields, but for those that `key_json` and `causes_json` write.
_RESULT_MEMBERS: Final = [each.name for each in fields(Result) if each.name not in ("key", "causes", "why_no_cause")]


def dumps(report: Report) -> bytes:
    facts = {
        "kind": "regress.report",
        "schema": schema.VERSION,
        "outcome": report.outcome,
        "gate": report.gate,
        "base": _side_json(report.base),
        "head": _side_json(report.head),
        "settings": dict(report.settings),
        "problems": notes_json(report.problems),
        "caveats": notes_json(report.caveats),
        "reproduce": report.reproduce,
        "links": dict(report.links),
        "time_spent": dict(report.time_spent),
    }
    kernels = {"kernels": map(kernel_json, report.kernels)} if report.kernels else {}
    return document(facts, results=map(result_json, report.results), **kernels)


def dumps_readings(run: Run, readings: Sequence[RowSummary]) -> bytes:
    environment = run.rows[0].environment if run.rows else Environment()
    facts = {
        "kind": "regress.readings",
        "schema": schema.VERSION,
        "format": run.format,
        "head": _side_json(SideInfo(run.origin, environment, 1)),
        "problems": notes_json(run.problems),
        "caveats": notes_json(run.caveats),
    }
    return document(facts, results=map(_reading_json, readings))


def loads(data: bytes, name: str) -> Report:
    """Read a report that may come from anyone: every member is checked against the schema first."""
    found = json_text.document(encoding.decode(data, name), name)
    schema.validate(found, "report", name)
    try:
        json_text.require_finite(found)
    except ValueError:
        raise schema.damage_error(name, "report", "it holds NaN or an infinite number") from None
    return from_members(
        Report,
        found,
        base=_side(found["base"]),
        head=_side(found["head"]),
        results=tuple(map(_result, found["results"])),
        problems=notes_from(found.get("problems", ())),
        caveats=notes_from(found.get("caveats", ())),
        kernels=tuple(map(kernel_from, found.get("kernels", ()))),
        reproduce=tuple(found.get("reproduce", ())),
    )


def _side_json(side: SideInfo) -> Json:
    return {
        **origin_json(side.origin),
        "jobs": side.jobs,
        **({"tag": side.tag} if side.tag else {}),
        **({} if side.commits_behind is None else {"commits_behind": side.commits_behind}),
        "environment": environment_json(side.environment),
    }


def _side(data: Json) -> SideInfo:
    environment, behind = from_members(Environment, data.get("environment", {})), data.get("commits_behind")
    return SideInfo(origin_from(data), environment, int(data.get("jobs", 0)), behind and int(behind), data.get("tag"))


def result_json(result: Result) -> Json:
    return {
        "id": result.key.id,
        **key_json(result.key),
        **{name: getattr(result, name) for name in _RESULT_MEMBERS},
        "interval": result.interval if all(map(isfinite, result.interval or ())) else None,
        "refusal": note_json(result.refusal),
        "caveats": notes_json(result.caveats),
        "diagnostics": notes_json(result.diagnostics),
        **causes_json(result.causes, result.why_no_cause),
    }


def _result(data: Json) -> Result:
    return from_members(
        Result,
        data,
        key=Key.of(data.get("suite", ""), data["benchmark"], data["params"], data["metric"]),
        interval=data["interval"] and tuple(data["interval"]),
        n_base=int(data["n_base"]),
        n_head=int(data["n_head"]),
        required_n=int(data["required_n"]),
        refusal=note_from(data["refusal"]),
        caveats=notes_from(data["caveats"]),
        diagnostics=notes_from(data["diagnostics"]),
        history=tuple(data.get("history", ())),
        steps=tuple(map(int, data.get("steps", ()))),
        causes=causes_from(data),
    )


def _reading_json(reading: RowSummary) -> Json:
    row = reading.row
    return {
        "id": row.key.id,
        **key_json(row.key),
        "unit": row.unit,
        "better": row.better,
        "value": reading.value,
        "n": reading.n,
        "evidence": row.evidence,
        "required_n": reading.required_n,
        "publishable": reading.publishable,
        "refusal": note_json(reading.refusal),
        "caveats": notes_json(reading.caveats),
        "diagnostics": [],
        "reference": reading.reference,
        "speedup": reading.speedup,
        "speedup_range": reading.speedup_range,
        "digests": digests.of_row(row),
    }
