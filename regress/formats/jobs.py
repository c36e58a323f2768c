"""Several runs from one reading: their order, and the newest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from regress.model.notes import Note
from regress.model.run import Run

#: In `Origin.ci`, the date of the commit where a file gives it. asv measures old commits at any time, newest first.
COMMITTED: Final = "committed"


def in_order(runs: Sequence[Run]) -> list[Run]:
    """Oldest first, by commit and then by run, where every run has a date; else as they came."""
    dates = [(run.origin.ci.get(COMMITTED) or run.origin.created or "", run.origin.created or "") for run in runs]
    if not all(first for first, _ in dates):
        return list(runs)
    return [runs[place] for place in sorted(range(len(runs)), key=dates.__getitem__)]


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
