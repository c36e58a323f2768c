"""Joins the files or shards of one side into one run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import FAILURE_CODES, Note
from regress.model.run import Pairs, Row, Run

_T = TypeVar("_T")


def merge(runs: Sequence[Run]) -> Run:
    """Rows that several runs hold become one row with all their trials. An absent shard becomes a problem."""
    if not runs:
        raise RegressError("There is no result file to read. Name at least one.")
    if len(runs) == 1 and runs[0].origin.shard is None:
        return runs[0]
    runs = _without_repeated_shards(runs)
    joined = _join(runs)
    return replace(joined, problems=(*joined.problems, *_absent_shards(runs)))


def _join(runs: Sequence[Run]) -> Run:
    groups: dict[Key, list[Row]] = {}
    for run in runs:
        for row in run.rows:
            groups.setdefault(row.key, []).append(row)
    bases = [run.base for run in runs if run.base is not None]
    return Run(
        rows=tuple(rows[0] if len(rows) == 1 else _pooled(rows) for rows in groups.values()),
        origin=_origin([run.origin for run in runs]),
        format=runs[0].format,
        problems=_distinct(run.problems for run in runs),
        caveats=(*_distinct(run.caveats for run in runs), *_mixed_commits(runs)),
        accepted=_distinct(run.accepted for run in runs),
        selection=_selection(runs),
        base=_join(bases) if bases else None,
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


def _pooled(rows: Sequence[Row]) -> Row:
    measured = [row for row in rows if row.values or row.summary or row.pairs]
    if not measured:
        return replace(rows[0], refusal=_refusal(rows, 0))
    first = measured[0]
    for row in measured[1:]:
        _require_alike(first, row)
    trials = [_as_trials(row) for row in measured]
    values = _chained(row.values for row in trials)
    pairs = [row.pairs for row in trials if row.pairs]
    return replace(
        first,
        evidence="job" if any(row.evidence == "job" for row in trials) else "process",
        values=values,
        totals=_chained(row.totals for row in trials) if all(row.totals for row in trials) else (),
        reference=_chained(row.reference for row in trials) if all(row.reference for row in trials) else (),
        summary=None,
        rounding=max(row.rounding for row in trials),
        required_n=max((row.required_n for row in trials if row.required_n), default=None),
        refusal=_refusal(rows, len(values)),
        caveats=_distinct(row.caveats for row in rows),
        pairs=_pooled_pairs(pairs) if pairs else None,
        phases={name: _chained(row.phases.get(name, ()) for row in trials) for name in first.phases},
        extra={},  # What a format kept describes one file, and would be exported in place of the pooled trials.
    )


def _pooled_pairs(pairs: Sequence[Pairs]) -> Pairs:
    return Pairs(
        _chained(part.head for part in pairs),
        _chained(part.log_ratios for part in pairs),
        _chained(part.log_total_ratios for part in pairs),
    )


def _chained(groups: Iterable[Sequence[float]]) -> tuple[float, ...]:
    return tuple(value for group in groups for value in group)


def _as_trials(row: Row) -> Row:
    """Iterations, or a summary, of one file make one trial."""
    if row.evidence == "iteration" and row.values:
        return replace(row, values=_centre(row.values), totals=_centre(row.totals), reference=_centre(row.reference))
    if not row.values and row.summary:
        return replace(row, values=(row.summary.mean,), totals=(), reference=_centre(row.reference))
    return row


def _centre(values: Sequence[float]) -> tuple[float, ...]:
    """The median, unless a value is one that the judge must see to refuse it."""
    broken = [value for value in values if not 0 <= value < float("inf")]
    if broken or not values:
        return tuple(broken[:1])
    ordered = sorted(values)
    return ((ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2,)


def _refusal(rows: Sequence[Row], trials: int) -> Note | None:
    """A failure in any file stands, and so does any other refusal that more trials do not answer."""
    refusals = [
        row.refusal
        for row in rows
        if row.refusal and not (row.refusal.code == "too_few_trials" and row.required_n and trials >= row.required_n)
    ]
    return min(refusals, key=lambda note: note.code not in FAILURE_CODES, default=None)


def _require_alike(first: Row, other: Row) -> None:
    for what, one, two in (
        ("unit", first.unit, other.unit),
        ("direction", first.better, other.better),
        ("hardware", dict(first.environment.hardware), dict(other.environment.hardware)),
        ("workload version", first.workload.version, other.workload.version),
        ("workload digest", first.workload.digest, other.workload.digest),
        ("protocol", dict(first.protocol.fields), dict(other.protocol.fields)),
    ):
        if one != two:
            raise RegressError(
                f"The files of one side disagree on the {what} of {first.key.id} ({one!r} and {two!r}), "
                "so they are not trials of one thing. Compare them apart."
            )
