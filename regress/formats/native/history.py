"""The JSON of `regress history`, version 1."""

from __future__ import annotations

from regress.formats.io import json_text
from regress.formats.native.common import Json, environment_json
from regress.model.key import Key
from regress.model.trends import Move, Outage, Trends


def dumps(trends: Trends) -> bytes:
    facts = {"kind": "regress.history", "schema": 1, "jobs": trends.jobs, "series": trends.series}
    members = {name: json_text.compact(value) for name, value in facts.items()}
    members["steps"] = json_text.array(map(_move_json, trends.steps))
    members["creep"] = json_text.array(map(_move_json, trends.creep))
    members["unconfirmed"] = json_text.array(map(_move_json, trends.unconfirmed))
    members["failures"] = json_text.array(_outage_json(each) for each in trends.outages if each.is_failure)
    members["missing"] = json_text.array(map(_outage_json, trends.missing))
    return (json_text.lined(members) + "\n").encode()


def _key_json(key: Key) -> Json:
    return {
        "id": key.id,
        "suite": key.suite,
        "benchmark": key.benchmark,
        "params": dict(key.params),
        "metric": key.metric,
    }


def _move_json(move: Move) -> Json:
    return {
        **_key_json(move.key),
        "job_key": move.job_key,
        "unit": move.unit,
        "better": move.better,
        "commit": move.end.commit,
        "created": move.end.created,
        "since": move.start.commit,
        "commits": move.commits,
        "before": move.before,
        "after": move.after,
        "change": move.change,
        "interval": move.interval,
        "p_value": move.p_value,
        "confidence": 1 - move.p_value,
        "worse": move.worse,
        "accepted": move.status == "accepted",
        "status": move.status,
        "environment": environment_json(move.environments[0]),
        "environments": [environment_json(each) for each in move.environments],
    }


def _outage_json(outage: Outage) -> Json:
    return {
        **(_key_json(outage.key) if outage.key else dict.fromkeys(_key_json(Key.of("", "")))),
        "job_key": outage.job_key,
        "code": outage.note.code,
        "message": outage.note.message,
        "commit": outage.first.commit,
        "created": outage.first.created,
        "jobs": outage.jobs,
        "environments": [environment_json(each) for each in outage.environments],
    }
