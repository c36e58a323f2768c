"""Evidence: raw measurements in base units, with nothing decided."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, Literal

from regress.model.causes import Explanation
from regress.model.context import Environment, Origin, Protocol, Workload
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.structure import Structure

#: The trials that a published value needs, unless the settings or its source ask for another number.
REQUIRED_N: Final = 5

Direction = Literal["lower", "higher"]

#: What one value stands for: a fresh process, a whole job (a lone value), or an iteration inside one process.
Evidence = Literal["process", "job", "iteration"]


@dataclass(frozen=True, slots=True)
class Summary:
    """What a source gives in place of its samples."""

    mean: float
    std: float | None = None  #: The sample deviation (n - 1).
    n: int | None = None
    minimum: float | None = None
    maximum: float | None = None
    median: float | None = None


@dataclass(frozen=True, slots=True)
class Pairs:
    """A row's lockstep trials. The base side's values are in the same row of `Run.base`."""

    head: tuple[float, ...]
    log_ratios: tuple[float, ...]  #: For each trial, the median of log(head / base) over its pairs of blocks.
    log_total_ratios: tuple[float, ...] = ()  #: For each trial, log(head total / base total). Empty for compiles.
    seeds: tuple[int, ...] = ()  #: For each trial, the hash seed of both sides. Empty if unknown.


@dataclass(frozen=True, slots=True)
class OwnSuites:
    """For a case whose suite was edited: lockstep trials in which each commit ran its own suite.

    `Row.pairs` has head's suite on both commits' code, and shows what the project's change did. These trials show
    what the edit did as well.
    """

    pairs: Pairs
    gates: bool  #: The kernel may live in the suite's file. Otherwise the trials give only a note.
    explanation: Explanation | None = None


@dataclass(frozen=True, slots=True)
class Ratio:
    """What a stored row keeps of its lockstep trials."""

    base: str  #: The commit that head was measured beside.
    log_ratio: float  #: Of head to base.
    error: float  #: The standard error of `log_ratio`.
    n: int  #: The independent trials behind it.
    value: float  #: Head's in those trials.


@dataclass(frozen=True, slots=True)
class Row:
    """One metric of one case. It has `values`, a `summary` or a `refusal`; a refused row may keep its trials."""

    key: Key
    unit: str = "s"  #: A base unit: see `regress.model.units`.
    better: Direction | None = "lower"
    evidence: Evidence = "process"
    values: tuple[float, ...] = ()  #: Measured by regress: each trial's median block, per call.
    totals: tuple[float, ...] = ()  #: Beside `values`: each trial's total time over its calls.
    reference: tuple[float, ...] = ()  #: Beside `values`: the reference implementation in the same trial.
    summary: Summary | None = None
    rounding: float = 0.0  #: The step, in `unit`, to which the source rounded its values or its mean.
    required_n: int | None = None  #: The source's own bar for publishing.
    refusal: Note | None = None  #: The suite's, source's or worker's. The judge adds those that need settings.
    caveats: tuple[Note, ...] = ()
    workload: Workload = field(default=Workload())
    protocol: Protocol = field(default=Protocol())
    environment: Environment = field(default=Environment())
    pairs: Pairs | None = None
    flops: float | None = None  #: Of one call.
    bytes: float | None = None  #: Of one call.
    phases: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  #: Seconds a trial in each compile phase.
    structure: Structure | None = None
    extra: Mapping[str, object] = field(default_factory=dict)  #: JSON that a format keeps, under its name, to export.
    own_suites: OwnSuites | None = None
    explanation: Explanation | None = None  #: Of the change from the same row of `Run.base`.
    seeds: tuple[int, ...] = ()  #: Beside `values`: each trial's hash seed. Empty if unknown.
    ratio: Ratio | None = None
    reached_by: str | None = None  #: The change for which its case was timed, where not all cases were.
    trial_s: float | None = None  #: What one trial of its case takes, set-up included.

    @property
    def is_timed(self) -> bool:
        """Whether it is a time or a rate, as against a count or a size."""
        return self.unit == "s" or self.unit.endswith("/s")

    @property
    def trials(self) -> tuple[float, ...]:
        """What is judged and exported: the values measured alone, unless they are too few and lockstep gave more.

        Too few means fewer than `required_n`. The row of a `RowSummary` has the setting there, where it matters.
        """
        if self.pairs and len(self.values) < min(self.required_n or REQUIRED_N, len(self.pairs.head)):
            return self.pairs.head
        return self.values


@dataclass(frozen=True, slots=True)
class Naming:
    """What a reader says of its keys: how two of them may differ and still name one benchmark."""

    partial: bool = False  #: A key may lack a suite or a parameter that another file of the same benchmarks has.
    respelt: bool = False  #: The reader spells numbers in one way, which a suite's own parameters need not follow.
    #: The parameters in which variants differ, from the least telling to the most. `SUITE` stands for the suite.
    variants: tuple[str, ...] = ()
    variants_share_series: bool = False  #: In a history too, as digests do that change with the code.


@dataclass(frozen=True, slots=True)
class FollowUp:
    """What the Action's run on the default branch leaves to later ones. Rows go by `judge.follow_up.row_id`."""

    checkpoint: str | None = None  #: Of a scheduled run: the commit that the next one is to be compared with.
    regressed: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()  #: Lost evidence that was accepted.
    told: tuple[str, ...] = ()  #: Regressions that a comment or an issue has.


SUITE: Final = ""


@dataclass(frozen=True, slots=True)
class Run:
    """The rows of one job, or of one shard or file of it."""

    rows: tuple[Row, ...]
    origin: Origin = field(default_factory=Origin)
    format: str = "regress"  #: The format that the rows first came in.
    problems: tuple[Note, ...] = ()  #: Evidence lost beyond a row: a suite that does not import, an absent shard.
    caveats: tuple[Note, ...] = ()
    accepted: tuple[str, ...] = ()  #: Patterns of rows whose new level was declared intended at this commit.
    selection: tuple[str, ...] = ()  #: Patterns for `Key.matches` if only some cases were asked for.
    #: The other side, where it was measured in the same job. Its own `base` has head's side of the removed cases.
    base: Run | None = None
    naming: Naming = field(default=Naming(), compare=False)  #: It follows from `format`, and so is not stored.
    unspent: tuple[str, ...] = ()  #: Patterns of the `accept` entries that have excused nothing up to this commit.
    excluded: tuple[str, ...] = ()  #: Patterns of the cases that were left out of `selection`.
    follow_up: FollowUp = FollowUp()
    unaffected: tuple[Key, ...] = ()  #: One for each case that runs nothing that changed, and so has no rows.
    split: str | None = None  #: A digest of the stored times by which this shard chose its cases.

    def __post_init__(self) -> None:
        seen: set[Key] = set()
        for row in self.rows:
            if row.key in seen:
                raise RegressError(
                    f"{row.key.id} has two rows of {row.key.metric}. Give each a name or a parameter of its own."
                )
            seen.add(row.key)

    def by_key(self) -> dict[Key, Row]:
        return {row.key: row for row in self.rows}
