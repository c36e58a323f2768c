"""The JSON of `regress history`, version 1."""

from __future__ import annotations

from regress.formats.native.common import Json, document, environment_json, key_json
from regress.model.key import Key
from regress.model.trends import Move, MovedJob, Outage, Trends


def dumps(trends: Trends) -> bytes:
    return document(
        {"kind": "regress.history", "schema": 1, "jobs": trends.jobs, "series": trends.series},
        steps=map(_move_json, trends.steps),
        creep=map(_move_json, trends.creep),
        unconfirmed=map(_move_json, trends.unconfirmed),
        failures=(_outage_json(each) for each in trends.outages if each.is_failure),
        missing=map(_outage_json, trends.missing),
        moved_jobs=map(_moved_job_json, trends.moved_jobs),
    )


def _moved_job_json(job: MovedJob) -> Json:
    return {
        "job_key": job.origin.key,
        "commit": job.origin.commit,
        "created": job.origin.created,
        "change": job.change,
        "rows": job.rows,
        "timed": job.timed,
        "unconfirmed": [_move_json(move) for move in job.moves],
    }


def _move_json(move: Move) -> Json:
    return {
        "id": move.key.id,
        **key_json(move.key),
        "job_key": move.job_key,
        "unit": move.unit,
        "better": move.better,
        "commit": move.end.commit,
        "dirty": move.end.dirty,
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
        "id": outage.key and outage.key.id,
        **(key_json(outage.key) if outage.key else dict.fromkeys(Key._fields)),
        "job_key": outage.job_key,
        "code": outage.note.code,
        "message": outage.note.message,
        "commit": outage.first.commit,
        "created": outage.first.created,
        "jobs": outage.jobs,
        "environments": [environment_json(each) for each in outage.environments],
    }
