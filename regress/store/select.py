"""Chooses the stored jobs that a commit is judged against."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import dropwhile, groupby
from typing import Final, NamedTuple

from regress.judge.baseline.matrix import is_one_series, since_last_mix
from regress.judge.comparability import same_machine
from regress.judge.merge import merge
from regress.model import renames
from regress.model.run import Run
from regress.store.file_names import Entry, key_hash
from regress.store.store import Store

WINDOW: Final = 20

#: How many different sets of rows may turn out unlike head's before the search stops.
_MAX_MISSES: Final = 50

#: How well a stored run fits head: it has none of head's rows, has one, or has one from a comparable machine.
_UNLIKE, _SAME_ROW, _SAME_MACHINE = range(3)


class _Choice(NamedTuple):
    jobs: list[Run]
    fit: int


def as_jobs(runs: Sequence[Run]) -> list[Run]:
    """Join the shards of each job, in the place of its newest. The earlier run of a repeated shard stands alone."""
    jobs: list[list[Run]] = []
    sharded: dict[object, list[list[Run]]] = {}
    for run in reversed(runs):
        origin = run.origin
        if origin.shard is None:
            jobs.append([run])
            continue
        begun = sharded.setdefault((origin.commit, origin.job, origin.key, origin.shard.count), [])
        job = next((job for job in begun if all(other.origin.shard != origin.shard for other in job)), None)
        if job is None:
            begun.append(job := [])
            jobs.append(job)
        job.append(run)
    return [job[0] if len(job) == 1 else merge(job[::-1]) for job in reversed(jobs)]


class Selector:
    """Chooses among a store's entries, and reads no file twice."""

    def __init__(self, store: Store, ignored: Sequence[str] = ()) -> None:
        """`ignored` holds patterns of hardware fields that may differ."""
        self._store, self._ignored = store, ignored
        self._runs: dict[Entry, Run] = {}

    def jobs(
        self, entries: Sequence[Entry], like: Run, unwanted: Callable[[Run], bool] = lambda run: False
    ) -> list[Run]:
        """The newest `WINDOW` jobs of `entries` in the series of `like`'s key, oldest first.

        Jobs that share a row and its machine with `like` come first. Without any, those that share a row are given,
        so that the judge names the mismatch, and failing that the newest.

        Runs without a key stand in until the key has its own. After that they fill the window only if they are this
        job's past, and not a mix of the jobs of a matrix.
        """
        key, keys = key_hash(like.origin.key), {entry.key for entry in entries}
        own = self._choose([entry for entry in entries if entry.key == key], like, unwanted)
        if keys <= {key}:
            return own.jobs
        if key is None:
            return own.jobs[since_last_mix([job.origin for job in own.jobs]) :] or own.jobs
        if None not in keys or (own.fit == _SAME_MACHINE and len(own.jobs) == WINDOW):
            return own.jobs
        unkeyed = self._choose([entry for entry in entries if entry.key is None], like, unwanted)
        if unkeyed.fit > own.fit or not (own.jobs or like.rows):
            return unkeyed.jobs
        every = self._choose(entries, like, unwanted).jobs if own.jobs else []
        is_past = every and every[-1].origin.key == like.origin.key and is_one_series([job.origin for job in every])
        return every if is_past else own.jobs

    def keys(self, entries: Sequence[Entry], like: Run) -> list[str]:
        """The keys that `like`, which has none, may be meant to have. Empty if runs without a key are still stored."""
        if not any(entry.key for entry in entries):
            return []
        jobs, fit = self._choose(entries, like, lambda run: False)
        first = next((job.origin.commit for job in jobs if job.origin.key), None)
        keys = [job.origin.key for job in dropwhile(lambda job: job.origin.commit != first, jobs)]
        if None in keys:
            return []
        # Runs of another machine only serve to name the mismatch, which any of them does.
        return sorted({key for key in (keys if fit == _SAME_MACHINE else keys[-1:]) if key})

    def _choose(self, entries: Sequence[Entry], like: Run, unwanted: Callable[[Run], bool]) -> _Choice:
        while True:
            search = _Search(self._load, entries, like, self._ignored)
            chosen, least = search.best()
            runs = self._load(chosen)
            dropped = {entry for entry, run in zip(chosen, runs, strict=True) if unwanted(run)}
            if not dropped:
                return _Choice([job for job in as_jobs(runs) if search.fit(job) >= least][-WINDOW:], least)
            entries = [entry for entry in entries if entry not in dropped]

    def _load(self, entries: Sequence[Entry]) -> list[Run]:
        unread = [entry for entry in entries if entry not in self._runs]
        self._runs.update(zip(unread, self._store.load(unread), strict=True))
        return [self._runs[entry] for entry in entries]


class _Search:
    """Opens one file for each distinct set of rows, which tells how well all the files with that set fit."""

    def __init__(
        self, load: Callable[[Sequence[Entry]], list[Run]], entries: Sequence[Entry], like: Run, ignored: Sequence[str]
    ) -> None:
        self._load, self._entries, self._wanted, self._ignored = load, entries, like.by_key(), ignored
        self._like = like
        self._samples: dict[str, Run] = {}
        self._fits: dict[str, int] = {}

    def best(self) -> tuple[list[Entry], int]:
        """The files of the newest jobs with the best fit that any has, and that fit."""
        for least in (_SAME_MACHINE, _SAME_ROW):
            if self._wanted and (chosen := self._newest(least)):
                return chosen, least
        return self._newest(_UNLIKE), _UNLIKE

    def fit(self, run: Run) -> int:
        (run,) = renames.like(self._like, [run])
        shared = [(row, self._wanted[row.key]) for row in run.rows if row.key in self._wanted]
        if any(same_machine(row, wanted, self._ignored) for row, wanted in shared):
            return _SAME_MACHINE
        return _SAME_ROW if shared else _UNLIKE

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
            if least and sum(fit < _SAME_MACHINE for fit in self._fits.values()) >= _MAX_MISSES:
                return False
            self._samples[entry.rows] = self._load([entry])[0]
            self._fits[entry.rows] = self.fit(self._samples[entry.rows])
        return self._fits[entry.rows] >= least
