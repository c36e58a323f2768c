"""The rows of a run that have profiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from regress.model.causes import Explanation, Stack
from regress.model.key import Key
from regress.model.report import Result
from regress.model.run import Run
from regress.report.summary import Names, metric_label, worst_first


class Profiled(NamedTuple):
    name: str
    title: str
    base: Mapping[Stack, float]
    head: Mapping[Stack, float]
    result: Result  #: The report's, where these profiles explain it. Otherwise it has only their causes.


def profiled(run: Run, results: Sequence[Result] = ()) -> list[Profiled]:
    """The worst first, in the order of the comment. Those without one of `results` follow, by their profiles."""
    names, ordered = Names(row.key for row in run.rows), {result.key: result for result in worst_first(results)}
    rows = [
        Profiled(
            names(row.key),
            f"{names(row.key)}, {metric_label(row.key.metric, str)}{remark}",
            found.base,
            found.head,
            _result(row.key, found, ordered.get(row.key)),
        )
        for row in run.rows
        for found, remark in ((row.explanation, ""), (row.own_suites and row.own_suites.explanation, ", own suites"))
        if found and any(found.base.values()) and any(found.head.values())
    ]
    ranks = {id(result): rank for rank, result in enumerate(ordered.values())}
    return sorted(rows, key=lambda row: (ranks.get(id(row.result), len(ranks)), -_slowdown(row)))


def _result(key: Key, found: Explanation, reported: Result | None) -> Result:
    """A shard has no report, and of a row's two comparisons only one gives its verdict."""
    if reported and (reported.causes, reported.why_no_cause) == (found.causes, found.why_none):
        return reported
    return Result(key, "inconclusive", causes=found.causes, why_no_cause=found.why_none)


def _slowdown(row: Profiled) -> float:
    return sum(row.head.values()) / sum(row.base.values())
