"""All that a job has learnt about one case."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from regress.measure.trial.samples import Sample
from regress.measure.wire import Facts
from regress.model.causes import Explanation, Profile
from regress.model.key import CaseId
from regress.model.notes import Note

BASE: Final = "base"
HEAD: Final = "head"


class Pair(NamedTuple):
    base: Sample
    head: Sample
    log_ratio: float


@dataclass(slots=True)
class SideRecord:
    alone: defaultdict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))  #: By metric.
    phases: list[dict[str, float]] = field(default_factory=list)  #: Of each cold compile that was not sliced.
    compiles: list[bool] = field(default_factory=list)  #: For each cold first call, whether it compiled.
    compilers: set[str] = field(default_factory=set)  #: Those to prime for it.
    counters: dict[str, dict[str, int]] = field(default_factory=dict)  #: Cache hits and misses, by metric.
    facts: Facts | None = None  #: From its first trial.
    refusal: Note | None = None
    refusals: dict[str, Note] = field(default_factory=dict)  #: Of single metrics.
    caveats: dict[str, Note] = field(default_factory=dict)  #: By code.
    profiles: defaultdict[str, Profile] = field(default_factory=lambda: defaultdict(Profile))  #: By metric.

    @property
    def has_compile(self) -> bool:
        return 2 * sum(self.compiles) > len(self.compiles)


@dataclass(slots=True)
class CaseRecord:
    case: CaseId
    metric: str  #: What the case itself gives: its latency, unless it reads some other quantity.
    sides: dict[str, SideRecord] = field(default_factory=dict)
    pairs: defaultdict[str, list[Pair]] = field(default_factory=lambda: defaultdict(list))  #: By metric.
    large: bool = False  #: Its set-up takes much memory, and both sides fit.
    apart: bool = False  #: Both sides cannot be alive at once.
    tuned: bool = False  #: A trial found in a cache what an earlier one had chosen by timing.
    retune: bool = False  #: Every trial starts from empty caches.
    unpairable: Note | None = None  #: The sides do not run different code.
    explanations: dict[str, Explanation] = field(default_factory=dict)  #: By metric, for head's rows.

    def side(self, name: str) -> SideRecord:
        return self.sides.setdefault(name, SideRecord())
