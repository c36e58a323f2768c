"""What the first view needs of each series: small, and the same size however long the history is."""

from __future__ import annotations

import hashlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Final

from regress.judge.history.series import Series
from regress.judge.history.steps import Creep, Step
from regress.model.context import Environment
from regress.model.notes import Note
from regress.report.escape import plain
from regress.report.numbers import heights
from regress.report.summary import Names, metric_label

Json = dict[str, Any]

_SPARK_POINTS: Final = 50
#: A slowdown has recovered once no more than this share of it is left.
_LEFT_OVER: Final = 0.25


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.6g}")


def reason(note: Note) -> tuple[str, str]:
    return note.code, plain(note.message)


def environment_labels(environments: Sequence[Environment]) -> list[str]:
    """The processor's name, and as much else as tells two environments of that name apart."""
    fields = [dict(each.hardware) or {"digest": (each.digest or "")[-12:]} for each in environments]
    names = [each.get("gpu") or each.get("cpu") or "" for each in fields]
    alike: dict[str, set[frozenset[tuple[str, str]]]] = {}
    for name, each in zip(names, fields, strict=True):
        alike.setdefault(name, set()).add(frozenset(each.items()))
    shared = {name: frozenset.intersection(*kinds) if name else frozenset() for name, kinds in alike.items()}
    labels = []
    for name, each in zip(names, fields, strict=True):
        own = [f"{field} {value}" for field, value in sorted(each.items() - shared[name]) if value]
        labels.append(", ".join(filter(None, (name, *own))) or "Unknown machine")
    return labels


def summaries(every: Sequence[Series], labels: Sequence[str], commit_of: Sequence[int]) -> Iterator[Json]:
    """`labels` names each series' environment, and `commit_of` gives each job's commit."""
    names = Names(series.key for series in every)
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    totals = Counter(zip((series.key for series in every), labels, strict=True))
    seen: Counter[object] = Counter()
    for series, label in zip(every, labels, strict=True):
        key = series.key
        seen[key, label] += 1
        number, total = seen[key, label], totals[key, label]
        yield {
            "id": hashlib.sha256(ascii((*key, label, number)).encode()).hexdigest()[:12],  # Links outlast a build.
            "name": plain(names(key)),
            "suite": key.suite,
            "params": key.params,
            "metric": key.metric,
            "label": metric_label(key.metric, plain),
            "variant": f"workload or protocol {number} of {total}" if total > 1 else None,
            "unit": series.unit,
            "better": series.better,
            "gated": series.gated,
            "env": places[label],
            **_course(series, commit_of),
        }


def _course(series: Series, commit_of: Sequence[int]) -> Json:
    points = series.points
    newest = max([point.job for point in points[-1:]] + [job for job, _ in series.refusals[-1:]])
    start = max(0, len(points) - _SPARK_POINTS)
    marks = [(step.place - start, index) for index, step in enumerate(series.steps) if step.place > start]
    return {
        "value": rounded(points[-1].value) if points else None,
        "count": len(points),
        "last": commit_of[newest],
        "spark": {"heights": heights([point.value for point in points[start:]], 100), "marks": marks},
        "steps": [_step(series, index, commit_of) for index in range(len(series.steps))],
        "creep": series.creep and {**_move(series, series.creep), "from": commit_of[points[0].job]},
        "refusal": _refusal(series, newest, commit_of) if series.refusals else None,
    }


def _move(series: Series, move: Step | Creep) -> Json:
    return {
        "change": rounded(move.change),
        "confidence": round(1 - move.p_value, 4),
        "worse": series.is_worse(move) if series.better else None,
    }


def _step(series: Series, index: int, commit_of: Sequence[int]) -> Json:
    step = series.steps[index]
    job = series.points[step.place].job
    return {
        **_move(series, step),
        "before": rounded(step.before),
        "after": rounded(step.after),
        "from": commit_of[series.points[step.place - 1].job],
        "at": commit_of[job],
        "point": step.place + bisect_left(series.refusals, job, key=lambda refusal: refusal[0]),
        "accepted": step.place in series.accepted,
        "recovered": series.is_worse(step) and _is_undone(step, series.steps[index + 1 :]),
    }


def _is_undone(step: Step, later: Sequence[Step]) -> bool:
    """Whether some later step came back. What got worse after that is that step's own matter."""
    return any((each.after - step.before) / (step.after - step.before) <= _LEFT_OVER for each in later)


def _refusal(series: Series, newest: int, commit_of: Sequence[int]) -> Json:
    job, note = series.refusals[-1]
    return {"note": reason(note), "at": commit_of[job], "stands": job == newest, "count": len(series.refusals)}
