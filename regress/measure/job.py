"""What a schedule asks of the two sides, whatever they run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from regress.measure.trees.tree import Tree
from regress.model.key import CaseId
from regress.model.notes import Note
from regress.model.run import Row
from regress.model.suite_diff import SuiteDiff


class Wanted(NamedTuple):
    """Of one case."""

    metrics: Collection[str]
    threshold: float
    new_seeds: int = 0  #: The trials must come from at least so many hash seeds that no earlier trial had.


@dataclass
class Measured:
    head: Sequence[Row] = ()
    base: Sequence[Row] = ()
    problems: list[Note] = field(default_factory=list)
    caveats: list[Note] = field(default_factory=list)
    base_problems: list[Note] = field(default_factory=list)  #: The files of base's own suite that do not import.
    base_failures: list[str] = field(default_factory=list)
    selection: tuple[str, ...] = ()


class Sides:
    #: Values from turns with base differ from those of head alone, which a stored baseline needs.
    takes_turns = True

    def open(self, head: Tree, base: Callable[[], Tree | None] | None) -> None:
        """Get head ready, and with it base if that is given. `base` gives None if it cannot be built."""
        raise NotImplementedError

    def add_base(self, base: Callable[[], Tree | None]) -> None:
        raise NotImplementedError

    @property
    def has_base(self) -> bool:
        raise NotImplementedError

    def cases(self) -> list[CaseId]:
        """Head's, of those that were asked for."""
        raise NotImplementedError

    def measure(self, wanted: Mapping[CaseId, Wanted], with_base: bool, trials: int, title: str) -> None:
        raise NotImplementedError

    def start_over_if_tuned(self, cases: Collection[CaseId]) -> list[CaseId]:
        """Drop the trials of those `cases` that repeat one tuning, and tune them afresh from now on."""
        return []

    def edited_since(self, commit: str) -> set[CaseId]:
        """The cases whose suite may differ from that of `commit`. Stored values cannot speak for them."""
        return set()

    def suite_diff(self) -> SuiteDiff:
        """How head's suite differs from base's. Only where it does, the next two are called."""
        return SuiteDiff()

    def with_base_suite(self, copy_head: Callable[[], Tree]) -> Sides:
        """Both commits' code under base's suite. Raises RegressError."""
        raise NotImplementedError

    def with_own_suites(self, base_names: Mapping[CaseId, CaseId]) -> Sides:
        """Each commit under its own suite. Base's cases answer to head's names."""
        raise NotImplementedError

    def measured(self, *, is_final: bool = False) -> Measured:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
