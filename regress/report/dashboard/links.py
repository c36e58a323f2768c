"""The names by which links point to machines and series. They must outlast a build."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import product

from regress.judge.history.series import Series
from regress.model.context import Environment
from regress.model.run import Row

_Fields = tuple[tuple[str, str], ...]


def fields_of(environment: Environment) -> _Fields:
    return tuple(sorted(environment.hardware.items())) or (("digest", (environment.digest or "")[-12:]),)


def machine_id(fields: _Fields, job_key: str | None = None) -> str:
    return _digest((fields, job_key) if job_key else fields)


def series_id(row: Row, job_key: str | None = None) -> str:
    """From the row and its job's key alone, so that no other series or machine changes it."""
    method = sorted(row.protocol.fields.items()) or row.protocol.digest
    parts = (*row.key, row.unit, fields_of(row.environment), method, row.workload.version, row.workload.digest)
    return _digest((parts, job_key) if job_key else parts)


def machine_labels(machines: Sequence[_Fields]) -> list[str]:
    """The processor's name, and as much else as tells two machines of that name apart."""
    names = [dict(fields).get("gpu") or dict(fields).get("cpu") or "" for fields in machines]
    shared: dict[str, set[tuple[str, str]]] = {}
    for name, fields in zip(names, machines, strict=True):
        shared.setdefault(name, set(fields) if name else set()).intersection_update(fields)
    labels = []
    for name, fields in zip(names, machines, strict=True):
        own = [f"{field} {value}" for field, value in fields if value and (field, value) not in shared[name]]
        labels.append(", ".join(filter(None, (name, *own))) or "Unknown machine")
    return labels


def former_labels(every: Sequence[Series]) -> dict[_Fields, list[str]]:
    """Each label that a machine has had as others were added. Older links name a machine by its label."""
    machines = list(dict.fromkeys(fields_of(row.environment) for _, row in _conditions(every)))
    found: dict[_Fields, dict[str, None]] = {fields: {} for fields in machines}
    for count in range(1, len(machines) + 1):
        for fields, label in zip(machines, machine_labels(machines[:count]), strict=False):
            found[fields][label] = None
    return {fields: list(labels) for fields, labels in found.items()}


def former_ids(every: Sequence[Series]) -> dict[str, int]:
    """The place of each series by the other ids that links may have for it.

    Older links hash the row's key, the machine's label and a number that counts the series with those two. Their
    key may lack the suite, as asv's did. A series also changes its id when it gets its first value after failures,
    and when its job gains a key.
    """
    labels, numbers, found = former_labels(every), Counter[object](), dict[str, int]()
    for place, row in _conditions(every):
        fields = fields_of(row.environment)
        numbers[row.key, fields] += 1
        for label, key in product(labels[fields], (row.key, row.key._replace(suite=""))):
            found.setdefault(_digest((*key, label, numbers[row.key, fields])), place)
        found[series_id(row)] = found[series_id(row, every[place].job_key)] = place
    return found


def _conditions(every: Sequence[Series]) -> list[tuple[int, Row]]:
    """With the place of their series, in the order in which they first came."""
    firsts = [(job, place, row) for place, series in enumerate(every) for job, row in series.conditions]
    return [(place, row) for _, place, row in sorted(firsts, key=lambda first: first[:2])]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
