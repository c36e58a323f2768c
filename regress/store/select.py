"""Chooses the stored jobs that a commit is judged against."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Final

from regress.git import Git
from regress.model.merge import merge
from regress.model.notes import Note
from regress.model.run import Run
from regress.store.ancestry import interleave, lineage
from regress.store.file_names import Entry
from regress.store.store import Store

WINDOW: Final = 20

#: How many different sets of rows may turn out unlike head's before the search stops.
_MAX_MISSES: Final = 50

_UNPLACED: Final = Note(
    "baseline_not_ancestor",
    "No stored run belongs to a known ancestor, so the newest runs of commits that this clone lacks stand in.",
)


def choose(store: Store, git: Git | None, commit: str | None, like: Run | None) -> list[Run]:
    """Up to `WINDOW` jobs from `commit` (else HEAD) and its first-parent ancestors, oldest first.

    Jobs that share a row and its hardware with `like` come first. Without any, those that share a row are given, so
    that the judge names the mismatch, and failing that the newest.
    """
    found = lineage(store, git, commit)
    if found.ancestors or not store.is_folder:
        return _Search(store, found.ancestors, like).jobs()
    return [replace(job, caveats=(*job.caveats, _UNPLACED)) for job in _Search(store, found.unplaced, like).jobs()]


def timeline(store: Store, git: Git | None, commit: str | None) -> list[Run]:
    """Every job up to `commit` in ancestry order. Jobs of commits that the clone lacks are placed by their time."""
    found = lineage(store, git, commit)
    entries = interleave(found.ancestors, found.unplaced)
    return as_jobs(store.load(entries))


def as_jobs(runs: Sequence[Run]) -> list[Run]:
    """Join the shards of each job, in the place of its newest. The earlier run of a repeated shard stands alone."""
    jobs: list[list[Run]] = []
    sharded: dict[object, list[list[Run]]] = {}
    for run in reversed(runs):
        origin = run.origin
        if origin.shard is None:
            jobs.append([run])
            continue
        begun = sharded.setdefault((origin.commit, origin.job, origin.shard.count), [])
        job = next((job for job in begun if all(other.origin.shard != origin.shard for other in job)), None)
        if job is None:
            begun.append(job := [])
            jobs.append(job)
        job.append(run)
    return [job[0] if len(job) == 1 else merge(job[::-1]) for job in reversed(jobs)]


class _Search:
    """Opens one file for each distinct set of rows, and then only the files that it returns."""

    def __init__(self, store: Store, entries: Sequence[Entry], like: Run | None) -> None:
        self._store, self._entries = store, entries
        self._wanted = {row.key: row.environment for row in like.rows} if like else {}
        self._runs: dict[Entry, Run] = {}
        self._samples: dict[str, Run] = {}
        self._fits: dict[str, int] = {}

    def jobs(self) -> list[Run]:
        chosen: list[Entry] = []
        for least in (2, 1, 0) if self._wanted else (0,):
            if chosen := self._newest(least):
                break
        unread = [entry for entry in chosen if entry not in self._runs]
        self._runs.update(zip(unread, self._store.load(unread), strict=True))
        jobs = as_jobs([self._runs[entry] for entry in chosen])
        return [job for job in jobs if self._fit(job) >= least][-WINDOW:]

    def _newest(self, least: int) -> list[Entry]:
        """The files of the newest `WINDOW` jobs that fit at least this well, oldest first."""
        chosen: list[Entry] = []
        count = 0.0
        for _, group in groupby(reversed(self._entries), key=lambda entry: entry.commit):
            siblings = list(group)
            sharded = False
            for entry in siblings:
                if count >= WINDOW and not sharded:
                    return chosen[::-1]
                if self._probe(entry, least):
                    shard = self._samples[entry.rows].origin.shard
                    sharded |= shard is not None
                    count += 1 / shard.count if shard else 1
                    chosen.append(entry)
            if sharded:  # A job is given whole, with the shards that `like` has no row of.
                chosen = [entry for entry in chosen if entry not in siblings] + siblings
        return chosen[::-1]

    def _probe(self, entry: Entry, least: int) -> bool:
        if entry.rows not in self._fits:
            if least and sum(fit < 2 for fit in self._fits.values()) >= _MAX_MISSES:
                return False
            self._samples[entry.rows] = self._runs[entry] = self._store.load([entry])[0]
            self._fits[entry.rows] = self._fit(self._runs[entry])
        return self._fits[entry.rows] >= least

    def _fit(self, run: Run) -> int:
        """2 with a wanted row on the same hardware, 1 with a wanted row, else 0."""
        best = 0
        for row in run.rows:
            if (wanted := self._wanted.get(row.key)) is not None:
                if wanted.hardware == row.environment.hardware and (
                    wanted.hardware or wanted.digest == row.environment.digest
                ):
                    return 2
                best = 1
        return best
