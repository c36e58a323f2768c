"""What must agree before two rows are compared, and where a run came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Workload:
    version: str | None = None  #: Raised by the suite when the work changes; blocks a comparison.
    source: str | None = None  #: A hash of the benchmark's source; a difference is only a caveat.
    digest: str | None = None  #: An imported digest, kept as given; blocks a comparison.
    arguments: str | None = None  #: Their digest, where the case's id may be only a position. See `positions`.


@dataclass(frozen=True, slots=True)
class Protocol:
    """How a row was measured: timer, synchronisation, cache policy, method revision. Never a count."""

    fields: Mapping[str, str] = field(default_factory=dict)
    digest: str | None = None  #: An imported digest, kept as given.


@dataclass(frozen=True, slots=True)
class Environment:
    hardware: Mapping[str, str] = field(default_factory=dict)  #: Must agree: `cpu`, `gpu`, `arch`, `threads`.
    software: Mapping[str, str] = field(default_factory=dict)  #: Versions; shown, and never blocking.
    info: Mapping[str, str] = field(default_factory=dict)  #: Recorded only: memory, clocks.
    digest: str | None = None  #: An imported digest, kept as given.


@dataclass(frozen=True, slots=True)
class Shard:
    index: int  #: From 1.
    count: int


@dataclass(frozen=True, slots=True)
class Origin:
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None  #: `owner/name`.
    dirty: bool = False  #: The tree had uncommitted changes.
    created: str | None = None  #: UTC, as `2026-01-31T12:00:00Z`.
    job: str | None = None  #: Shared by the shards of one job. Without it, shards are joined by commit.
    shard: Shard | None = None
    shared_runner: bool = False  #: The machine is known to be shared, as GitHub's hosted runners are.
    ci: Mapping[str, str] = field(default_factory=dict)  #: `workflow`, `workflow_id`, `run_attempt`, `job_id`, `url`.
    key: str | None = None  #: Names one job of a matrix, whose runs are a series of their own.
    subject: str | None = None  #: The first line of the commit's message, where a result file has it.
    server: str | None = None  #: The web address that `repository` lies under, likewise.
