"""The rows of a run that have profiles."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from regress.model.causes import Stack
from regress.model.run import Run
from regress.report.summary import Names, metric_label


class Profiled(NamedTuple):
    title: str
    base: Mapping[Stack, float]
    head: Mapping[Stack, float]


def profiled(run: Run) -> list[Profiled]:
    names = Names(row.key for row in run.rows)
    return [
        Profiled(f"{names(row.key)}, {metric_label(row.key.metric, str)}{remark}", found.base, found.head)
        for row in run.rows
        for found, remark in ((row.explanation, ""), (row.own_suites and row.own_suites.explanation, ", own suites"))
        if found and any(found.base.values()) and any(found.head.values())
    ]
