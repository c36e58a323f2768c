"""The comment and the issue that tell of a regression on the default branch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from regress.judge.standing import Change
from regress.model.bisection import Culprit
from regress.model.report import Report
from regress.report import numbers, summary
from regress.report.comment import markdown
from regress.report.escape import cell, code, link, plain
from regress.report.summary import Names

_ROOM: Final = 60_000
_MOST_CULPRITS: Final = 5
_MOST_ROWS: Final = 30
_LOGIN: Final = re.compile(r"[A-Za-z0-9-]{1,39}")


def comment(culprits: Sequence[Culprit], report: Report, label: str) -> str:
    """Each culprit is shown against its own parent. `report` is the run's."""
    parts = [
        "**After the merge, the benchmarks found a regression that this pull request brought.** "
        f"If it is intended, a maintainer can accept it by adding the label {code(label)} now."
    ]
    for culprit in culprits[:_MOST_CULPRITS]:
        own = replace(culprit.report, reproduce=report.reproduce, links=report.links)
        parts.append(markdown.render(own, _ROOM // min(len(culprits), _MOST_CULPRITS)))
    return "\n\n".join(parts)


def issue_title(changes: Sequence[Change], job_key: str) -> str:
    first, *others = dict.fromkeys(change.key.id for change in sorted(changes, key=lambda change: -change.size))
    more, job = f" and {len(others):,} more" * bool(others), f" ({plain(job_key, 60)})" * (job_key != "default")
    return f"Benchmark regression: {plain(first, 120)}{more}{job}"


def issue(changes: Sequence[Change], report: Report, author: str) -> str:
    """`report` is of the newest run, and `author` the login of who pushed the commit, if that is known."""
    names, ordered = Names(change.key for change in changes), sorted(changes, key=lambda change: -change.size)
    rows = [
        f"| {cell(code(names(each.key)))} | {cell(summary.metric_label(each.key.metric, code))} "
        f"| {numbers.percent(each.shown)} | {_commits(each)} |"
        for each in ordered[:_MOST_ROWS]
    ]
    command = summary.reproduce(report, summary.worst_first(report.results), names)
    parts = (
        "These benchmarks got worse on the default branch. regress updates this issue, and closes it when they are "
        "mended or accepted." + (f" @{author}, the newest came with your commit." if _LOGIN.fullmatch(author) else ""),
        "\n".join(["| Benchmark | Metric | Change | Commits |", "|---|---|--:|---|", *rows]),
        f"And {len(ordered) - len(rows):,} more." * (len(ordered) > len(rows)),
        f"Reproduce: {code(command, len(command))}" * bool(command),
        link("Workflow run", report.links.get("run", "")),
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def mended(commit: str, text: str) -> str:
    return f"**The run of {code(commit[:7])} no longer finds this regression, or it was accepted.**\n\n{text}"


def _commits(change: Change) -> str:
    if change.good == change.bad:
        return f"none: two runs of {code(change.bad[:7])} differ"
    return f"after {code(change.good[:7])}, up to {code(change.bad[:7])}"
