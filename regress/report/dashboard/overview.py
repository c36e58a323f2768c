"""What the first view needs: each series in brief, and the judge's conclusions."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from typing import Any, Final

from regress.judge.history.series import Series, Timeline
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.trends import Move, MovedJob, MovePart, Outage, Trends
from regress.report.bisect_command import bisect_command
from regress.report.dashboard.links import fields_of, former_labels, machine_id, machine_labels, series_id
from regress.report.escape import plain
from regress.report.numbers import heights
from regress.report.summary import Names, metric_label

Json = dict[str, Any]

_SPARK_POINTS: Final = 50


def rounded(value: float | None) -> float | None:
    """To six digits, or all whole digits where there are more: the page shows a count in full."""
    return None if value is None else round(value, 0) if abs(value) >= 1e5 else float(f"{value:.6g}")


def reason(note: Note) -> tuple[str, str]:
    return note.code, plain(note.message)


def overview(timeline: Timeline, trends: Trends) -> Json:
    every, names = timeline.series, Names(series.key for series in timeline.series)
    places = list(dict.fromkeys((fields_of(series.environment), series.job_key) for series in every))
    machines = list(dict.fromkeys(fields for fields, _ in places))
    labels, former = dict(zip(machines, machine_labels(machines), strict=True)), former_labels(every)
    versions: dict[Key, set[str | None]] = {}
    for series in every:
        versions.setdefault(series.key, set()).add(_version(series))
    totals = Counter((series.key, series.machine, _version(series)) for series in every)
    seen: Counter[object] = Counter()
    summaries = []
    for series in every:
        seen[alike := (series.key, series.machine, _version(series))] += 1
        summaries.append(
            {
                **_summary(series, timeline),
                "name": plain(names(series.key)),
                "env": places.index((fields_of(series.environment), series.job_key)),
                "variant": _variant(series, len(versions[series.key]) > 1, seen[alike], totals[alike]),
            }
        )
    steps = (*trends.unconfirmed, *trends.steps)
    return {
        "environments": [  # The page treats each job of a matrix as a machine of its own.
            {
                "id": machine_id(fields, key),
                "label": f"{plain(key)} · {labels[fields]}" if key else labels[fields],
                "former": [*former.get(fields, []), *([machine_id(fields)] if key else [])],
            }
            for fields, key in places
        ],
        "series": summaries,
        "steps": [_step(move, timeline, names) for move in steps],
        "movedJobs": [_moved_job(job, timeline) for job in trends.moved_jobs],
        "creep": [_move(move, timeline) for move in trends.creep],
        "outages": [_outage(each) for each in trends.outages],
        "missing": [_outage(each) for each in trends.missing],
    }


def _version(series: Series) -> str | None:
    return series.newest.workload.version or series.newest.workload.digest


def _variant(series: Series, has_versions: bool, number: int, total: int) -> str | None:
    """What tells it from the other series of its row. It is the `number`th of `total` with its version and machine."""
    workload = series.newest.workload
    name = plain(workload.version or (workload.digest or "").removeprefix("sha256:")[:12], 24)
    version = (f"version {name}" if name else "no version") if has_versions else ""
    return ", ".join(filter(None, (version, f"variant {number} of {total}" if total > 1 else ""))) or None


def _summary(series: Series, timeline: Timeline) -> Json:
    row, points = series.newest, series.points
    return {
        "id": series_id(row, series.job_key),
        "suite": row.key.suite,
        "params": row.key.params,
        "metric": row.key.metric,
        "label": metric_label(row.key.metric, plain),
        "version": _version(series),
        "unit": row.unit,
        "better": series.limits.better,
        "threshold": series.limits.threshold,
        "gated": series.limits.gated,
        "value": rounded(points[-1].value) if points else None,
        "refusal": next((reason(note) for job, note in series.refusals[-1:] if job == series.jobs[-1]), None),
        "count": len(points),
        "last": timeline.last_commit(series),
        "spark": heights([point.value for point in points[-_SPARK_POINTS:]], 100),
    }


def _move(move: Move, timeline: Timeline) -> Json:
    return {
        "series": [part.series for part in move.parts],
        "parts": [_part(part, timeline) for part in move.parts],
        "from": move.span[0],
        "at": move.span[1],
        "confidence": None if move.status == "unconfirmed" else round(1 - move.p_value, 4),
        "worse": move.worse,
        "status": move.status,
        "regression": move.is_regression,
    }


def _step(move: Move, timeline: Timeline, names: Names) -> Json:
    return {
        **_move(move, timeline),
        "suspects": move.suspects,
        "counted": move.commits is not None,
        "bisect": bisect_command(move, names(move.key)),
    }


def _moved_job(job: MovedJob, timeline: Timeline) -> Json:
    return {
        "at": job.commit,
        "change": rounded(job.change),
        "rows": job.rows,
        "timed": job.timed,
        "steps": [{**_move(move, timeline), "regression": False} for move in job.moves],
    }


def _part(part: MovePart, timeline: Timeline) -> Json:
    series, job = timeline.series[part.series], part.jobs[1]
    return {
        "before": rounded(part.before),
        "after": rounded(part.after),
        "change": rounded(part.change),
        "sides": [timeline.commit_of[each] for each in part.jobs],
        "x": bisect_left(series.jobs, job),  # On its chart, which has refused jobs too.
        "age": len(series.points) - bisect_left(series.points, job, key=lambda point: point.job),
    }


def _outage(outage: Outage) -> Json:
    code, message = reason(outage.note)
    if outage.job_key and outage.key is None:  # No series names the job.
        message = f"In {plain(outage.job_key)}: {message}"
    return {
        "series": outage.series,
        "whole": outage.key is None,
        "note": (code, message),
        "first": outage.span[0],
        "last": outage.span[1],
        "jobs": outage.jobs,
        "stands": outage.stands,
        "failure": outage.is_failure,
    }
