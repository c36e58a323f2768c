"""Report JSON, version 1: see `schemas/report.v1.json`. Also the JSON of `regress show`."""

from __future__ import annotations

from collections.abc import Sequence

from regress.formats.io import encoding, json_text
from regress.formats.native import digests, schema
from regress.formats.native.causes import causes_from, causes_json
from regress.formats.native.common import (
    Json,
    environment_from,
    environment_json,
    note_from,
    note_json,
    notes_from,
    notes_json,
    origin_from,
    origin_json,
)
from regress.model.context import Environment
from regress.model.key import Key
from regress.model.report import Report, Result, RowSummary, SideInfo
from regress.model.run import Run


def dumps(report: Report) -> bytes:
    facts = {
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
    return _file("report", facts, json_text.array(map(result_json, report.results)))


def dumps_readings(run: Run, readings: Sequence[RowSummary]) -> bytes:
    environment = run.rows[0].environment if run.rows else Environment()
    facts = {
        "format": run.format,
        "head": _side_json(SideInfo(run.origin, environment, 1)),
        "problems": notes_json(run.problems),
        "caveats": notes_json(run.caveats),
    }
    return _file("readings", facts, json_text.array(map(_reading_json, readings)))


def loads(data: bytes, name: str) -> Report:
    """Read a report that may come from anyone: every member is checked against the schema first."""
    document = json_text.document(encoding.decode(data, name), name)
    schema.validate(document, "report", name)
    try:
        json_text.require_finite(document)
    except ValueError:
        raise schema.damaged(name, "report", "it holds NaN or an infinite number") from None
    return Report(
        outcome=document["outcome"],
        gate=document["gate"],
        base=_side(document["base"]),
        head=_side(document["head"]),
        results=tuple(map(_result, document["results"])),
        settings=document["settings"],
        problems=notes_from(document.get("problems", ())),
        caveats=notes_from(document.get("caveats", ())),
        reproduce=tuple(document.get("reproduce", ())),
        links=document.get("links", {}),
        time_spent=document.get("time_spent", {}),
    )


def _file(kind: schema.Kind, facts: Json, results: str) -> bytes:
    members = {"kind": f"regress.{kind}", "schema": schema.VERSION, **facts}
    encoded = {name: json_text.compact(value) for name, value in members.items()}
    return (json_text.lined({**encoded, "results": results}) + "\n").encode()


def _side_json(side: SideInfo) -> Json:
    return {
        **origin_json(side.origin),
        "jobs": side.jobs,
        **({} if side.commits_behind is None else {"commits_behind": side.commits_behind}),
        "environment": environment_json(side.environment),
    }


def _side(data: Json) -> SideInfo:
    environment, behind = environment_from(data.get("environment", {})), data.get("commits_behind")
    return SideInfo(origin_from(data), environment, int(data.get("jobs", 0)), behind and int(behind))


def _key_json(key: Key) -> Json:
    return {
        "id": key.id,
        "suite": key.suite,
        "benchmark": key.benchmark,
        "params": dict(key.params),
        "metric": key.metric,
    }


def result_json(result: Result) -> Json:
    return {
        **_key_json(result.key),
        "unit": result.unit,
        "better": result.better,
        "gated": result.gated,
        "verdict": result.verdict,
        "method": result.method,
        "base": result.base,
        "head": result.head,
        "change": result.change,
        "interval": result.interval if json_text.all_finite(result.interval or ()) else None,
        "p_value": result.p_value,
        "n_base": result.n_base,
        "n_head": result.n_head,
        "evidence": result.evidence,
        "required_n": result.required_n,
        "publishable": result.publishable,
        "refusal": note_json(result.refusal),
        "lost": result.lost,
        "caveats": notes_json(result.caveats),
        "diagnostics": notes_json(result.diagnostics),
        "history": result.history,
        "steps": result.steps,
        "speedup": result.speedup,
        "flops_per_s": result.flops_per_s,
        "bytes_per_s": result.bytes_per_s,
        **causes_json(result.causes, result.why_no_cause),
    }


def _result(data: Json) -> Result:
    return Result(
        key=Key.of(data.get("suite", ""), data["benchmark"], data["params"], data["metric"]),
        verdict=data["verdict"],
        unit=data["unit"],
        better=data["better"],
        gated=data["gated"],
        method=data["method"],
        base=data["base"],
        head=data["head"],
        change=data["change"],
        interval=data["interval"] and tuple(data["interval"]),
        p_value=data["p_value"],
        n_base=int(data["n_base"]),
        n_head=int(data["n_head"]),
        evidence=data["evidence"],
        required_n=int(data["required_n"]),
        publishable=data["publishable"],
        refusal=note_from(data["refusal"]),
        lost=data.get("lost", False),
        caveats=notes_from(data["caveats"]),
        diagnostics=notes_from(data["diagnostics"]),
        history=tuple(data.get("history", ())),
        steps=tuple(map(int, data.get("steps", ()))),
        speedup=data.get("speedup"),
        flops_per_s=data.get("flops_per_s"),
        bytes_per_s=data.get("bytes_per_s"),
        causes=causes_from(data),
        why_no_cause=data.get("why_no_cause"),
    )


def _reading_json(reading: RowSummary) -> Json:
    row = reading.row
    return {
        **_key_json(row.key),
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
