"""Several runs from one reading: their order, the newest, and which of their rows are the same thing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from regress.formats.io import rows
from regress.model.notes import Note
from regress.model.run import Run

#: Members of `Environment.info` that are no part of a key, so that two variants can be compared, and yet must keep
#: apart rows that are read together: KernelBench's eager and compiled files are not two trials of one thing.
VARIANTS: Final = ("pkg", "mode", "env", "op")


def in_order(runs: Sequence[Run]) -> list[Run]:
    """Oldest first, where every run has a date; else as they came."""
    dated = all(run.origin.created for run in runs)
    return sorted(runs, key=lambda run: run.origin.created or "") if dated else list(runs)


def newest(runs: Sequence[Run], name: str) -> list[Run]:
    """The runs of the newest job, with a caveat if there are older ones."""
    jobs = {_job(run) for run in runs}
    if len(jobs) < 2:
        return list(runs)
    last = _job(in_order(runs)[-1])
    note = Note(
        "newest_of_history",
        f"{name} holds {len(jobs)} jobs, and only the newest is read. `regress baseline save` stores them all.",
    )
    return [replace(run, caveats=(*run.caveats, note)) for run in runs if _job(run) == last]


def _job(run: Run) -> tuple[str | None, str | None]:
    return run.origin.commit, run.origin.job


def told_apart(runs: Sequence[Run]) -> list[Run]:
    """Where runs hold one key in several variants, the variant becomes a parameter."""
    if len(runs) < 2:
        return list(runs)
    infos = {id(row.environment): row.environment.info for run in runs for row in run.rows}
    variants = {place: {name: info[name] for name in VARIANTS if name in info} for place, info in infos.items()}
    # A run that names no variant, such as a renamed file, is taken for a trial of the others.
    if len({tuple(variant.items()) for variant in variants.values() if variant}) < 2:
        return list(runs)
    apart = iter(rows.told_apart([(row, variants[id(row.environment)]) for run in runs for row in run.rows]))
    return [replace(run, rows=tuple(next(apart) for _ in run.rows)) for run in runs]
