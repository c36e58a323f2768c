"""All that a job has learnt about one case."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from math import log
from typing import Final, NamedTuple

from regress.measure.wire import Facts, OutputSummary
from regress.model.causes import Profile
from regress.model.key import CaseId
from regress.model.notes import Note

BASE: Final = "base"
HEAD: Final = "head"

#: Two new interpreters seldom read this much higher than every pair of forks by chance.
_BEYOND_FORKS: Final = log(1.08)


class Pairing(Enum):
    """How the two sides run a case. It starts as `TOGETHER`, and only moves down this list."""

    TOGETHER = 1
    INTERLEAVED = 2  #: The set-up takes much memory, so the sides take turns during it too.
    APART = 3  #: The sides cannot be alive at once, so whole processes take turns.


class Tuning(IntEnum):
    """Whether a compiler chooses among variants by timing them. This too only moves down its list."""

    NONE = 0
    CACHED = 1  #: Later trials find the first one's choice in a cache.
    EVERY_TRIAL = 2  #: Every trial starts from empty caches, and so chooses again.


@dataclass(frozen=True, slots=True)
class Sample:
    """One metric of one side in one trial."""

    value: float
    total: float | None = None
    reference: float | None = None
    trend: float = 0.0  #: How much its blocks grew, by `TimedBlocks.trend`.
    seed: int = 0  #: The hash seed of its process.


class Pair(NamedTuple):
    base: Sample
    head: Sample
    log_ratio: float
    inherits: bool = False  #: Its processes had their packages from a fork server.


@dataclass(slots=True)
class Observations:
    """What the trials of one case have shown on one side."""

    alone: defaultdict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))  #: By metric.
    phases: list[dict[str, float]] = field(default_factory=list)  #: One entry for each unsliced cold compile.
    compiles: list[bool] = field(default_factory=list)  #: For each cold first call, whether it compiled.
    compilers: set[str] = field(default_factory=set)  #: The compilers to prime for this case.
    counters: dict[str, dict[str, int]] = field(default_factory=dict)  #: Cache hits and misses, by metric.
    kept_bytes: int | None = None  #: What its first call allocated and kept, when that was last measured.
    takes_other_inputs: bool = True  #: False once it has failed on changed inputs.
    facts: Facts | None = None  #: From its first trial.
    refusal: Note | None = None
    refusals: dict[str, Note] = field(default_factory=dict)  #: By metric, where only one metric is refused.
    caveats: dict[str, Note] = field(default_factory=dict)  #: By code.
    profiles: defaultdict[str, Profile] = field(default_factory=lambda: defaultdict(Profile))  #: By metric.

    @property
    def has_compile(self) -> bool:
        return 2 * sum(self.compiles) > len(self.compiles)


@dataclass(slots=True)
class Outputs:
    """What the sides' calls returned. It is followed for as long as they may differ."""

    first: dict[str, OutputSummary] = field(default_factory=dict)  #: By side, the parts that it has always repeated.
    trials: Counter[str] = field(default_factory=Counter)  #: By side, those in which it gave its first output.
    is_settled: bool = False  #: The sides agree on those parts.


@dataclass(slots=True)
class CaseRecord:
    case: CaseId
    metric: str  #: What the case itself gives: its latency, unless it reads some other quantity.
    sides: dict[str, Observations] = field(default_factory=dict)
    pairs: defaultdict[str, list[Pair]] = field(default_factory=lambda: defaultdict(list))  #: By metric.
    pairing: Pairing = Pairing.TOGETHER
    tuning: Tuning = Tuning.NONE
    outputs: Outputs = field(default_factory=Outputs)
    trial_s: float | None = None  #: What its quickest trial took of one side, without the start of its workers.
    calls_needed: int = 0  #: A trial must make this many calls to meet the slow ones that recur.
    slices_set_up: bool = False  #: The set-up compiles, and may be frozen. Where that is timed, the sides take turns.
    whole_runs: bool = False  #: The sides' programs keep different numbers of cores busy, which one core would hide.
    unpairable: Note | None = None  #: Why the sides cannot be compared: they would run the same code.

    @property
    def apart(self) -> bool:
        return self.pairing == Pairing.APART

    @property
    def forks_hide_slowdown(self) -> bool:
        """Whether head was slower in every pair that made its own imports than in any that inherited them."""
        pairs = self.pairs.get(self.metric, ())
        own, forks = ([each.log_ratio for each in pairs if each.inherits == which] for which in (False, True))
        return bool(own and forks) and min(own) - max(forks) > _BEYOND_FORKS

    def separate(self, why: Note) -> None:
        self.pairing = Pairing.APART
        if HEAD in self.sides:
            self.side(HEAD).caveats[why.code] = why

    def active_sides(self, names: Sequence[str]) -> list[str]:
        """Those of the named sides that can have another trial."""
        if self.unpairable and len(names) > 1:
            return []
        return [name for name in names if name in self.sides and not self.sides[name].refusal]

    def side(self, name: str) -> Observations:
        return self.sides.setdefault(name, Observations())
