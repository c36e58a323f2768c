"""What a schedule can ask of a measuring job, whether that runs a suite or a command."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from regress.measure.trees.prepare import Trees
from regress.measure.trees.tree import Tree
from regress.model.causes import Profile
from regress.model.errors import RegressError
from regress.model.footprint import Change, Footprint
from regress.model.key import CaseId, Key
from regress.model.notes import BASE_FAILED, Note
from regress.model.options import Options
from regress.model.run import Row
from regress.model.suite_diff import SuiteDiff


@dataclass(frozen=True)
class JobSpec:
    options: Options
    base: str | None = None  #: The commit to measure beside head, if there is one.
    head: str | None = None  #: A commit to measure in place of the workspace.
    workspace_suite: bool = False  #: Both of these commits run the workspace's suite.
    only: Collection[CaseId] | None = None  #: No other case is measured.
    to_store: bool = False  #: Head's values are wanted even if they cannot be compared with base.
    upgrade: Sequence[str] = ()  #: Requirements to install for head alone.
    swap: Collection[str] = ()  #: Head is the base of the job before, but with these packages of that job's head.
    trial_s: Mapping[CaseId, float] = field(default_factory=dict)  #: The stored times by which shards are balanced.


class Wanted(NamedTuple):
    """What to measure of one case."""

    metrics: Collection[str]
    threshold: float
    new_seeds: int = 0  #: The trials must come from at least so many hash seeds that no earlier trial had.
    screens: bool = False  #: A change that these trials show will be confirmed by others.


@dataclass
class Measurements:
    head: Sequence[Row] = ()
    base: Sequence[Row] = ()
    problems: list[Note] = field(default_factory=list)
    caveats: list[Note] = field(default_factory=list)
    base_problems: list[Note] = field(default_factory=list)  #: The files of base's own suite that do not import.
    selection: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


class Comparison:
    """Head and base under one choice of suite."""

    def measure(self, wanted: Mapping[CaseId, Wanted], with_base: bool, trials: int, title: str) -> None:
        raise NotImplementedError

    def measurements(self) -> Measurements:
        """All that the trials have given so far."""
        raise NotImplementedError

    def start_over_if_tuned(self, cases: Collection[CaseId]) -> list[CaseId]:
        """Drop the trials of those `cases` that repeat one tuning, and tune them afresh from now on."""
        return []

    def can_profile(self, key: Key, unit: str, *, quick: bool = False) -> bool:
        return False

    def profile(self, key: Key, unit: str, *, quick: bool = False) -> tuple[Profile, Profile]:
        """Base's profile of a row, and head's. The trials so far stay as they are."""
        raise NotImplementedError

    def time_phases(self, cases: Collection[CaseId]) -> None:
        """Add the time of each compile phase to these cases' rows."""

    def source(self, file: str) -> tuple[list[bytes], list[bytes]]:
        """The lines of one of the project's files, in base and in head."""
        return [], []

    def changed_files(self) -> Sequence[str]:
        """The tracked files that differ between the sides, from the project's root."""
        return []

    def close(self) -> None:
        """End the processes. A later request starts new ones."""


class Job(Comparison):
    """The comparison under head's suite. Where the suites differ, it also makes the comparisons under the others."""

    #: Values from turns with base differ from those of head alone, which a stored baseline needs.
    takes_turns = True

    def __init__(self, spec: JobSpec, trees: Trees, pair: tuple[Tree, Tree] | None) -> None:
        """`pair` has base's tree and head's, if they are built already."""
        self.spec, self._options, self._trees, self._pair = spec, spec.options, trees, pair
        self._base_errors: list[str] = []

    def open(self, *, with_base: bool) -> None:
        """Build head and list its cases. That is quicker `with_base` than followed by `add_base`."""
        raise NotImplementedError

    def add_base(self) -> None:
        """Only the first call counts. If base fails, the job goes on without it, and `base_failures` says why."""
        raise NotImplementedError

    @property
    def has_base(self) -> bool:
        raise NotImplementedError

    def cases(self) -> list[CaseId]:
        """Head's cases that the user asked for."""
        raise NotImplementedError

    @property
    def knows_change(self) -> bool:
        """Whether its cases can be set against the change. The next four methods are needed only where they can."""
        return False

    def change(self) -> Change:
        """How the workspace differs from base. Ask once the job is open."""
        raise NotImplementedError

    def footprints(
        self, cases: Sequence[CaseId], is_reached: Callable[[Footprint], bool], *, of_base: bool = False
    ) -> dict[CaseId, Footprint]:
        """What each case uses in head, or in base if that has the case. One that `is_reached` may be incomplete."""
        raise NotImplementedError

    def leave_out(self, cases: Collection[CaseId]) -> list[Key]:
        """These cases get no trials and no rows. Returns the key that the main row of each would have had."""
        raise NotImplementedError

    def may_differ_in_cases(self) -> bool:
        """Whether base's own listing is needed even if head's cases use nothing that changed."""
        raise NotImplementedError

    def may_have_edited_suite(self) -> bool:
        """Whether head's suite may differ from base's. It can be asked before base is built."""
        return False

    def suite_diff(self) -> SuiteDiff:
        """How head's suite differs from base's. The next two methods are needed only where it does."""
        return SuiteDiff()

    def with_base_suite(self) -> Comparison | None:
        """Both commits' code under base's suite. None if head cannot be built for that."""
        raise NotImplementedError

    def with_own_suites(self, base_names: Mapping[CaseId, CaseId]) -> Comparison:
        """Each commit under its own suite. Base's cases answer to head's names."""
        raise NotImplementedError

    def compile_times(self, programs: Mapping[CaseId, tuple[set[str], set[str]]]) -> Comparison:
        """Under a target: trials of how long these programs of base and of head take to compile."""
        raise NotImplementedError

    def base_failures(self) -> list[Note]:
        reasons = dict.fromkeys(self._base_errors)
        return [Note(BASE_FAILED, f"Base could not be measured: {self.with_advice(reason)}") for reason in reasons]

    def with_advice(self, reason: str) -> str:
        """Why base failed, with the next step where its checkout is the likely cause."""
        return self._trees.with_advice(reason)

    def _build_head(self) -> Tree:
        with self._trees.progress.activity("building"):
            return self._pair[1] if self._pair else self._trees.head_against(self.spec.base, self.spec.upgrade)

    def _build_base(self) -> Tree | None:
        commit = self.spec.base
        assert commit is not None
        return self._pair[0] if self._pair else self._try_build(lambda: self._trees.base(commit))

    def _try_build(self, build: Callable[[], Tree]) -> Tree | None:
        try:
            with self._trees.progress.activity("building"):
                return build()
        except RegressError as error:
            self._base_errors.append(str(error))
            return None
