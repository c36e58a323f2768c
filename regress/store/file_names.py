"""Where a run is filed: `ab/abcdef…/TIME-LANE-ROWS-DIGEST.json`, version 1 of the store.

The name of a run that has a job's key ends in `-DIGEST-KEY.json`, with a hash of that key.

The names alone order the runs and tell which are alike, so a reader opens few files and no index is needed.
`LANE` and `ROWS` are only ever compared with each other; whether two rows are comparable is read from the files.
"""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Final

from regress.formats.jobs import COMMITTED
from regress.formats.native import run as native
from regress.judge.history.ratios import with_ratios
from regress.model import timestamps
from regress.model.run import Run

HASH: Final = re.compile(r"[0-9a-f]{4,64}")

_NO_COMMIT: Final = "no-commit"
_TIME: Final = "%Y%m%dT%H%M%S%fZ"
_PATH: Final = re.compile(
    rf"(?:[0-9a-f]{{2}}/(?P<commit>{HASH.pattern})|{_NO_COMMIT})/"
    r"(?P<time>\d{8}T\d{12}Z)-(?P<lane>[0-9a-f]{8})-(?P<rows>[0-9a-f]{8})-(?P<digest>[0-9a-f]{16})"
    r"(?:-(?P<key>[0-9a-f]{8}))?\.json"
)


@dataclass(frozen=True, slots=True, order=True)
class Entry:
    """One stored file. Entries sort by time."""

    time: str
    path: str
    commit: str | None  #: A hash, which may be abbreviated.
    lane: str  #: The same for runs of the same suites on the same hardware.
    rows: str  #: The same for runs with the same rows, each on the same hardware.
    digest: str  #: The same for a run that is saved twice.
    key: str | None = None  #: See `key_hash`.

    @property
    def moment(self) -> datetime:
        return datetime.strptime(self.time, _TIME).replace(tzinfo=timezone.utc)


def parse(path: str) -> Entry | None:
    found = _PATH.fullmatch(path)
    return None if found is None else Entry(path=path, **found.groupdict())


def entry_of(run: Run, now: datetime) -> Entry:
    """Name `run`. `now` orders a run without a time of its own, and is no part of its digest."""
    commit = (run.origin.commit or "").lower()
    is_hash = HASH.fullmatch(commit) is not None
    time = (timestamps.parse(run.origin.ci.get(COMMITTED) or run.origin.created) or now).strftime(_TIME)
    rows = sorted((row.key, sorted(row.environment.hardware.items()), row.environment.digest or "") for row in run.rows)
    # A job is the same job whether or not it knows its commit's subject and host.
    content = native.dumps(replace(run, origin=replace(run.origin, subject=None, server=None)))
    lane, alike, digest = _lane(run), _hash(rows), hashlib.sha256(content).hexdigest()[:16]
    folder = f"{commit[:2]}/{commit}" if is_hash else _NO_COMMIT
    key = key_hash(run.origin.key)
    name = "-".join(filter(None, (time, lane, alike, digest, key)))
    return Entry(time, f"{folder}/{name}.json", commit if is_hash else None, lane, alike, digest, key)


def key_hash(key: str | None) -> str | None:
    """A job's key as file names have it."""
    return _hash(key) if key else None


def as_stored(run: Run) -> Run:
    """Of the lockstep evidence, only each row's ratio says anything about later jobs."""
    run = with_ratios(run)
    rows = tuple(
        replace(row, pairs=None, own_suites=None, explanation=None)
        if row.pairs or row.own_suites or row.explanation
        else row
        for row in run.rows
    )
    return replace(run, rows=rows, base=None)


def _lane(run: Run) -> str:
    suites = sorted({row.key.suite for row in run.rows})
    if shard := run.origin.shard:  # Hosted runners give the shards of one job different processors.
        return _hash([suites, shard.index, shard.count])
    return _hash([suites, sorted({tuple(sorted(row.environment.hardware.items())) for row in run.rows})])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]
