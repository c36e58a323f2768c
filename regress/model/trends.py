"""What a history of jobs shows: steps, creep, and what fails or has stopped reporting."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from regress.model.context import Environment, Origin
from regress.model.key import Key
from regress.model.notes import FAILURE_CODES, Note
from regress.model.run import Direction

#: What became of a move. `unconfirmed`: too few jobs have followed it. `ended`: its series is no longer measured.
#: `cleared`: lockstep shows that its commits did not bring it, so the machine or a library did.
Status = Literal["accepted", "standing", "unconfirmed", "recovered", "ended", "cleared"]


@dataclass(frozen=True, slots=True)
class CommitLog:
    """What a repository knows about the measured commits, which go by the names that their jobs give them."""

    subjects: Mapping[str, str] = field(default_factory=dict)
    depths: Mapping[str, int] = field(default_factory=dict)  #: Each one's place on the first-parent line.
    nearest: Mapping[str, str] = field(default_factory=dict)  #: For other commits, the nearest measured ancestor.
    tags: Mapping[str, str] = field(default_factory=dict)  #: The commit of each tag.
    branches: Mapping[str, str] = field(default_factory=dict)


class MovePart(NamedTuple):
    """A move as the series of one machine shows it."""

    series: int  #: Its place among the history's series.
    environment: Environment
    jobs: tuple[int, int]  #: The places of that series' own two jobs.
    before: float
    after: float
    change: float | None


@dataclass(frozen=True, slots=True)
class Move:
    """A change of one row's level between two jobs, on one machine or on several that take turns."""

    key: Key
    job_key: str | None  #: Names the job of a matrix.
    unit: str
    better: Direction | None
    gated: bool
    parts: tuple[MovePart, ...]  #: The clearest first. Its levels are the move's.
    start: Origin  #: The last job before a step, or the first of a creep.
    end: Origin  #: The first job after a step, or the last of a creep.
    span: tuple[int, int]  #: The places of those two jobs' commits among the measured ones.
    commits: int | None  #: How many follow `start`, up to and with `end`. None if the repository cannot tell.
    before: float
    after: float
    change: float | None  #: None from zero. That of a creep leaves out the steps.
    interval: tuple[float, float] | None  #: 95%.
    p_value: float
    worse: bool | None  #: None where the direction is not known.
    status: Status

    @property
    def environments(self) -> tuple[Environment, ...]:
        return tuple(part.environment for part in self.parts)

    @property
    def is_regression(self) -> bool:
        """Whether it makes a gated row worse now."""
        return bool(self.worse) and self.gated and self.status in ("standing", "unconfirmed")

    @property
    def suspects(self) -> int:
        """The commits that may have brought it, as far as they are known."""
        return self.span[1] - self.span[0] if self.commits is None else self.commits


@dataclass(frozen=True, slots=True)
class MovedJob:
    """A machine's newest job, in which nearly all times got worse alike."""

    origin: Origin
    commit: int  #: The place of its commit among the measured ones.
    change: float  #: The median over its timed rows, as a change of time.
    rows: int  #: Those that moved.
    timed: int  #: All its timed rows that have a past.
    moves: tuple[Move, ...]  #: The unconfirmed slowdowns that it accounts for.


@dataclass(frozen=True, slots=True)
class Outage:
    """Jobs that gave no value for one reason."""

    key: Key | None  #: None for a problem of a whole job, such as a suite file that does not import.
    job_key: str | None
    series: tuple[int, ...]  #: Places among the history's series. For a problem, those that it took with it.
    environments: tuple[Environment, ...]
    note: Note
    first: Origin
    last: Origin
    span: tuple[int, int]  #: The places of those two jobs' commits among the measured ones.
    jobs: int
    stands: bool  #: No later job has mended it.

    @property
    def is_failure(self) -> bool:
        """Whether evidence is being lost now. A row that was declined, or was too noisy, is not broken."""
        return self.stands and (self.key is None or self.note.code in FAILURE_CODES)


@dataclass(frozen=True, slots=True)
class Trends:
    jobs: int
    series: int
    too_short: int  #: Of the series, those with too few values to show anything.
    refused: int  #: The values that were left out.
    steps: tuple[Move, ...]  #: Newest first.
    unconfirmed: tuple[Move, ...]  #: Slowdowns in the newest jobs of a series. Newest first.
    creep: tuple[Move, ...]  #: Worst first.
    outages: tuple[Outage, ...]  #: Problems of jobs, then refusals of rows, each newest first.
    missing: tuple[Outage, ...]  #: Rows that stopped reporting with no reason given. Newest first.
    moved_jobs: tuple[MovedJob, ...] = ()  #: Newest first. Their moves are not among `unconfirmed`.
    uncommitted: int = 0  #: The jobs that were left out for their uncommitted changes.
