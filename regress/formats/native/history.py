"""The JSON of `regress history`, version 1."""

from __future__ import annotations

from regress.formats.io import json_text
from regress.formats.native.common import Json, environment_json
from regress.model.trends import Move, Trends


def dumps(trends: Trends) -> bytes:
    facts = {"kind": "regress.history", "schema": 1, "jobs": trends.jobs, "series": trends.series}
    members = {name: json_text.compact(value) for name, value in facts.items()}
    members["steps"] = json_text.array(map(_move_json, trends.steps))
    members["creep"] = json_text.array(map(_move_json, trends.creep))
    return (json_text.lined(members) + "\n").encode()


def _move_json(move: Move) -> Json:
    return {
        "id": move.key.id,
        "suite": move.key.suite,
        "benchmark": move.key.benchmark,
        "params": dict(move.key.params),
        "metric": move.key.metric,
        "unit": move.unit,
        "better": move.better,
        "commit": move.end.commit,
        "created": move.end.created,
        "since": move.start.commit,
        "before": move.before,
        "after": move.after,
        "change": move.change,
        "interval": move.interval,
        "p_value": move.p_value,
        "confidence": 1 - move.p_value,
        "worse": move.worse,
        "accepted": move.accepted,
        "environment": environment_json(move.environment),
    }
