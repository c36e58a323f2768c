"""Verdicts. Every report is rendered from these values, and decides nothing itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from regress.model.causes import Cause
from regress.model.context import Environment, Origin
from regress.model.key import Key
from regress.model.launches import KernelResult
from regress.model.notes import OUTPUT_CHANGED, Note
from regress.model.run import Direction, Evidence, Row

Verdict = Literal[
    "regressed", "improved", "unchanged", "inconclusive", "refused", "new", "missing", "accepted", "unaffected"
]
Method = Literal["welch", "paired", "exact"]

#: The first that holds: a gated row regressed; evidence was lost; nothing to compare with; a gated row is undecided,
#: was not compared, or has another output.
Outcome = Literal["regressed", "lost", "no_baseline", "inconclusive", "passed"]

#: The outcome seen through `fail_on`.
Gate = Literal["pass", "fail", "lost"]


@dataclass(frozen=True, slots=True)
class RowSummary:
    """One row on its own: its value, and whether that may be published."""

    row: Row
    value: float | None  #: None for a refused row, except that a lone value is shown.
    n: int
    required_n: int
    refusal: Note | None = None
    caveats: tuple[Note, ...] = ()
    reference: float | None = None  #: The median of the reference's trials.
    speedup: float | None = None  #: The median of reference / value over the trials.
    speedup_range: tuple[float, float] | None = None

    @property
    def publishable(self) -> bool:
        return self.refusal is None


@dataclass(frozen=True, slots=True)
class Result:
    """One row of head set against base."""

    key: Key
    verdict: Verdict
    unit: str = "s"
    better: Direction | None = "lower"
    gated: bool = True
    method: Method | None = None
    base: float | None = None
    head: float | None = None
    change: float | None = None  #: head / base - 1, whichever direction is better.
    interval: tuple[float, float] | None = None  #: 95%, unadjusted.
    p_value: float | None = None  #: Two-sided, unadjusted.
    n_base: int = 0
    n_head: int = 0
    evidence: Evidence | None = None
    required_n: int = 5
    publishable: bool = True
    refusal: Note | None = None
    lost: bool = False  #: The refusal counts as lost evidence.
    caveats: tuple[Note, ...] = ()
    diagnostics: tuple[Note, ...] = ()  #: Why it changed: kernels, graph breaks, compile phases.
    history: tuple[float, ...] = ()  #: One value for each stored job, oldest first, without head.
    steps: tuple[int, ...] = ()  #: The places in `history` where a new level begins.
    speedup: float | None = None  #: Head against its own reference.
    flops_per_s: float | None = None
    bytes_per_s: float | None = None
    causes: tuple[Cause, ...] = ()  #: Largest first, in the direction of the change.
    why_no_cause: str | None = None  #: Where causes were looked for, and none is named.
    reached_by: str | None = None  #: The change for which its case was timed, where not all cases were.

    @property
    def has_changed_output(self) -> bool:
        """A change of the workload's version is one of its output too, and such rows are not compared."""
        return self.method is not None and any(note.code == OUTPUT_CHANGED for note in self.caveats)


@dataclass(frozen=True, slots=True)
class SideInfo:
    origin: Origin = field(default_factory=Origin)  #: For a stored baseline, the newest job's.
    environment: Environment = field(default_factory=Environment)
    jobs: int = 0
    commits_behind: int | None = None  #: For a stored baseline: how far its newest job's commit lies behind base.
    tag: str | None = None  #: Base has one only if it was named by it.


class ReportSettings(TypedDict, total=False):
    """The settings that judged, under the names of the settings file, with the defaults laid out as they apply."""

    alpha: float
    required_n: int
    threshold: Mapping[str, float]  #: By metric, as are the next two.
    resolution: Mapping[str, float]
    drift: Mapping[str, float]
    fail_on: Sequence[str]
    accept: Sequence[str]
    ignore_environment: Sequence[str]
    rules: Sequence[Mapping[str, object]]


@dataclass(frozen=True, slots=True)
class Report:
    outcome: Outcome
    gate: Gate
    base: SideInfo
    head: SideInfo
    results: tuple[Result, ...]
    settings: ReportSettings = field(default_factory=ReportSettings)
    problems: tuple[Note, ...] = ()  #: Evidence lost beyond a row.
    caveats: tuple[Note, ...] = ()
    reproduce: tuple[str, ...] = ()  #: The words of a command that repeats the check; a report adds `-k`.
    links: Mapping[str, str] = field(default_factory=dict)  #: `run`, `dashboard`: where to read more.
    time_spent: Mapping[str, float] = field(default_factory=dict)  #: Seconds by activity, such as "importing".
    kernels: tuple[KernelResult, ...] = ()  #: Those that were compiled for targets.
