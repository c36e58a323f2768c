"""Joins the files or shards of one side into one run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

from regress.judge.comparability import why_not_trials
from regress.judge.kernels.compiles import with_compile_counts
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.pooling import is_measured, pool
from regress.model.run import Row, Run

_T = TypeVar("_T")


def merge(runs: Sequence[Run]) -> Run:
    """Rows that several runs hold become one row with all their trials. An absent shard becomes a problem."""
    if not runs:
        raise RegressError("There is no result file to read. Name at least one.")
    if len(runs) == 1 and runs[0].origin.shard is None:
        return runs[0]
    if len(keys := sorted({run.origin.key for run in runs if run.origin.key})) > 1:
        raise RegressError(
            f"The files come from different jobs of a matrix ({', '.join(keys)}). Give the files of one job."
        )
    runs = _without_repeated_shards(runs)
    joined = with_compile_counts(_join(runs))  # Each shard has counted only its own cases of a benchmark.
    return replace(joined, problems=(*joined.problems, *_absent_shards(runs), *_unlike_splits(runs)))


def _join(runs: Sequence[Run]) -> Run:
    groups: dict[Key, list[tuple[Row, Origin]]] = {}
    for run in runs:
        for row in run.rows:
            groups.setdefault(row.key, []).append((row, run.origin))
    timed = {key.case for key in groups}
    bases = [run.base for run in runs if run.base is not None]
    return Run(
        rows=tuple(found[0][0] if len(found) == 1 else _pool_rows(found) for found in groups.values()),
        origin=_origin([run.origin for run in runs]),
        format=runs[0].format,
        naming=runs[0].naming,
        problems=_distinct(run.problems for run in runs),
        caveats=(*_distinct(run.caveats for run in runs), *_mixed_commits(runs)),
        accepted=_distinct(run.accepted for run in runs),
        selection=_selection(runs),
        excluded=tuple(pattern for pattern in runs[0].excluded if all(pattern in run.excluded for run in runs)),
        base=_join(bases) if bases else None,
        unaffected=tuple(key for key in _distinct(run.unaffected for run in runs) if key.case not in timed),
    )


def _distinct(groups: Iterable[Iterable[_T]]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _commits(runs: Iterable[Run]) -> list[str]:
    return sorted({run.origin.commit for run in runs if run.origin.commit})


def _mixed_commits(runs: Sequence[Run]) -> tuple[Note, ...]:
    commits = _commits(runs)
    if len(commits) < 2:
        return ()
    return (Note("mixed_commits", f"The files of one side come from {len(commits)} different commits."),)


def _origin(origins: Sequence[Origin]) -> Origin:
    newest = max(origins, key=lambda origin: (origin.commit is not None, origin.created or ""))
    return replace(
        newest,
        shard=None,
        dirty=any(origin.dirty for origin in origins),
        shared_runner=any(origin.shared_runner for origin in origins),
    )


def _selection(runs: Sequence[Run]) -> tuple[str, ...]:
    """Shards together stand for the whole suite, so only what narrowed every one of them remains."""
    if all(run.origin.shard for run in runs) and len(runs) > 1:
        return tuple(pattern for pattern in runs[0].selection if all(pattern in run.selection for run in runs))
    return _distinct(run.selection for run in runs) if all(run.selection for run in runs) else ()


def _without_repeated_shards(runs: Sequence[Run]) -> list[Run]:
    """The same shard, read twice, must not double its trials."""
    kept: list[Run] = []
    for run in runs:
        if run.origin.shard is None or not any(run.origin == other.origin and run == other for other in kept):
            kept.append(run)
    return kept


def _absent_shards(runs: Sequence[Run]) -> list[Note]:
    shards = {run.origin.shard for run in runs if run.origin.shard}
    commits = _commits(run for run in runs if run.origin.shard)
    if len(commits) > 1:
        raise RegressError(
            f"The shards come from different commits ({', '.join(commit[:7] for commit in commits)}). "
            "Give the files of one job."
        )
    counts = sorted({shard.count for shard in shards})
    if len(counts) > 1:
        raise RegressError(
            f"The shards split the suite in different ways (in {' and in '.join(map(str, counts))}). "
            "Give the files of one job."
        )
    present = {shard.index for shard in shards}
    return [
        Note("absent_shard", f"Shard {index}/{count} did not report. Run it again, and include its file.")
        for count in counts
        for index in range(1, count + 1)
        if index not in present
    ]


def _unlike_splits(runs: Sequence[Run]) -> list[Note]:
    if len({run.split for run in runs if run.origin.shard}) < 2:
        return []
    message = "The shards split the suite by different stored times, so a case may be in none. Run them all again."
    return [Note("unlike_splits", message)]


def _pool_rows(found: Sequence[tuple[Row, Origin]]) -> Row:
    kinds: list[tuple[Row, Origin]] = []
    for row, origin in found:
        if is_measured(row) and not any(_conditions(row, origin) == _conditions(*kind) for kind in kinds):
            kinds.append((row, origin))
    # Every two, since a file that records little is like any other.
    for (one, here), (other, there) in combinations(kinds, 2):
        if what := _other_commit(here.commit, there.commit) or why_not_trials(one, other):
            raise RegressError(
                f"The files of one side disagree on the {what} for {one.key.id}, so they are not trials of one thing. "
                "Give only the files of one commit and one set-up at a time."
            )
    return pool([row for row, _ in found])


def _conditions(row: Row, origin: Origin) -> object:
    environment = row.environment
    return origin.commit, row.unit, row.better, row.workload, row.protocol, environment.hardware, environment.software


def _other_commit(one: str | None, other: str | None) -> str | None:
    if not one or not other or one.startswith(other) or other.startswith(one):  # A hash may be abbreviated.
        return None
    return f"commit ({one[:12]} and {other[:12]})"
