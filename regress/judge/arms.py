"""Chooses the comparisons that an edited suite needs, and joins them into one row for each metric of a case.

A comparison of one choice of suite is called an arm. There are three:

- Head's suite on both commits' code. It shows what the change did to the project, and every case of head has it.
- Base's suite on both commits' code. It does the same for the cases that head has removed.
- Each commit's own suite. It stands in where neither suite runs on both, and sees a kernel in the suite's own file.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log
from typing import Final

from regress.judge.kernels.pairing import further_launches, launches_of
from regress.model.key import CaseId, Key
from regress.model.notes import (
    ADDED_SHAPES,
    KERNEL_FAULTS,
    NOT_IN_BASE,
    ONLY_IN_BASE,
    OUTPUT_CHANGED,
    OWN_SUITES_ONLY,
    RENAMED,
    Note,
)
from regress.model.run import OwnSuites, Pairs, Row
from regress.model.suite_diff import SuiteDiff

#: With these refusals a case does not run on a commit's code at all. A timeout or a wrong output is a result.
_CANNOT_RUN: Final = ("crashed", "declined")
#: Where the author gives no version, asv takes a hash of the benchmark's source. That declares no change of workload.
_AUTOMATIC_VERSION: Final = re.compile(r"[0-9a-f]{64}")
_NOT_TRIED: Final = Note("too_few_trials", "Head removes this case, and base's suite was not run on head's code.")
_ONLY_IN_BASE: Final = Note(ONLY_IN_BASE, "Head removes this case, so base's suite ran on both commits' code.")
_ADDED_SHAPES: Final = Note(
    ADDED_SHAPES, "Its edited suite makes further launches, which have nothing to compare with."
)


@dataclass
class Arm:
    base: dict[Key, Row] = field(default_factory=dict)
    head: dict[Key, Row] = field(default_factory=dict)

    @classmethod
    def of(cls, base: Iterable[Row], head: Iterable[Row]) -> Arm:
        return cls({row.key: row for row in base}, {row.key: row for row in head})


@dataclass
class Arms:
    diff: SuiteDiff
    head_suite: Arm
    base_suite: Arm | None = None  #: None if it was not tried.
    own_suites: Arm = field(default_factory=Arm)  #: Base's rows have head's names.

    def needing_own_suites(self) -> dict[CaseId, CaseId]:
        """Base's name for each case of head that must also be compared with each commit's own suite."""
        diff, unmeasured = self.diff, self._unmeasured_on_base()
        affected = [*diff.edited, *unmeasured] if diff.has_edits else list(diff.edited)
        cases = [case for case in (*affected, *self._own_kernels) if case not in diff.added]
        running = _cases_that_run(self.base_suite.head) if self.base_suite else set(diff.removed)
        renamed = {new: old for new, old in diff.similar.items() if new in unmeasured and old not in running}
        former = self._kernels_in_suite(self.base_suite.base if self.base_suite else {})
        renamed |= {
            new: old for new, old in diff.similar.items() if self._own_kernels.get(new, set()) & former.get(old, set())
        }
        return {**{case: diff.moved.get(case, case) for case in cases}, **renamed}

    def join(self) -> tuple[Arm, list[Row]]:
        """The rows of head's cases, and head's side of the removed cases whose base side is among those."""
        joined, names = Arm(dict(self.head_suite.base), dict(self.head_suite.head)), self.needing_own_suites()
        unmeasured = self._unmeasured_on_base()
        for key, row in self.head_suite.head.items():
            if (former := names.get(key.case, key.case)) != key.case:
                row = _with_caveat(row, former_name(key.case, former))
            if key.case in names:
                old, row = self._with_own_suites(row, unmeasured.get(key.case))
                joined.base.update({key: old} if old else {})
                if old is self.own_suites.base.get(key) and further_launches(row, old):
                    row = _with_caveat(row, _ADDED_SHAPES)
            elif key.case in self.diff.added and (why := unmeasured.get(key.case)):
                joined.base.pop(key, None)
                note = Note(NOT_IN_BASE, f"Only head has this case, and it cannot run on base: {why}")
                row = row if row.refusal else _with_caveat(row, note)
            elif key.case in self._own_kernels:  # Base was given head's kernel, which would look the same.
                joined.base.pop(key, None)
            joined.head[key] = row
        return joined, self._removed_rows(joined, {*self.diff.removed} - {*names.values()})

    @cached_property
    def _own_kernels(self) -> dict[CaseId, set[str]]:
        return self._kernels_in_suite(self.head_suite.head)

    def _kernels_in_suite(self, rows: Mapping[Key, Row]) -> dict[CaseId, set[str]]:
        """The names of the kernels that each case was seen to launch from an edited file of the suite, of any kind."""
        launches = {key.case: own for key, row in rows.items() if (own := launches_of(row))}
        names = {case: {each.name for each in own if each.file in self.diff.files} for case, own in launches.items()}
        return {case: own for case, own in names.items() if own}

    def _unmeasured_on_base(self) -> dict[CaseId, str]:
        """The cases of head that head's suite did not measure on base's code, each with the reason."""
        rows = self.head_suite.base.values()
        measured = {row.key.case for row in rows if not _has_failed(row)}  # One metric may fail on its own.
        return {row.key.case: row.refusal.message for row in rows if row.refusal and row.key.case not in measured}

    def _with_own_suites(self, row: Row, why_unmeasured: str | None) -> tuple[Row | None, Row]:
        """Base's row and head's."""
        shared, gates = self.head_suite.base.get(row.key), self.diff.edited.get(row.key.case, False)
        old, new = self.own_suites.base.get(row.key), self.own_suites.head.get(row.key)
        gates = gates or row.key.case in self._own_kernels
        if old and why_unmeasured and _AUTOMATIC_VERSION.fullmatch(row.workload.version or ""):
            old = replace(old, workload=replace(old.workload, version=row.workload.version))
        if old and old.refusal and old.refusal.code == "declined" and launches_of(old) is not None:
            is_own = row.key.case in self._own_kernels or (gates and launches_of(old))
            return (old if is_own or not launches_of(shared) else shared), row  # Its launches so far are still judged.
        if row.refusal:  # If the edit broke or declined the case, head's suite does so on base's code too.
            return old or shared, row
        is_same_work = old and new and old.workload.version == new.workload.version
        if new and is_same_work and (gates or why_unmeasured):
            changed = [note for note in (*row.caveats, *new.caveats) if note.code == OUTPUT_CHANGED]
            row = replace(row, caveats=tuple(dict.fromkeys((*row.caveats, *changed[:1]))))
        if why_unmeasured:
            if old is None or new is None or old.refusal:
                return old or shared, row
            message = f"Each commit ran its own suite, since head's cannot run on base's code: {why_unmeasured}"
            alone = row if new.pairs else new
            row = replace(row, pairs=new.pairs, values=alone.values, seeds=alone.seeds)
            row = replace(row, phases=new.phases or row.phases, explanation=new.explanation, refusal=new.refusal)
            return old, _with_caveat(row, Note(OWN_SUITES_ONLY, message))
        if failed := next((each.refusal for each in (old, new) if each and _has_failed(each)), None):
            message = f"With each commit's own suite the case does not run, so its edit is not judged: {failed.message}"
            return shared, _with_caveat(row, Note("own_suite_failed", message))
        if old and not old.refusal and old.workload.version != row.workload.version:
            return shared, row  # The edit was declared a change of workload.
        if row.unit != "s":  # For a count or a size, the whole change is one comparison.
            is_whole = gates and old and new and (not old.refusal or old.refusal.code in KERNEL_FAULTS)
            return (old, replace(row, explanation=new.explanation)) if is_whole and new else (shared, row)
        if gates and old and shared:  # Diagnostics show the whole change, whichever comparison decides.
            shared = replace(shared, structure=old.structure or shared.structure)
        return shared, replace(row, own_suites=OwnSuites(_pairs(old, new), gates, new.explanation if new else None))

    def _removed_rows(self, joined: Arm, cases: set[CaseId]) -> list[Row]:
        if self.base_suite is None:
            untried = [Row(case.key(), refusal=_NOT_TRIED) for case in sorted(cases)]
            joined.base.update({row.key: row for row in untried})
            return untried
        joined.base.update({key: row for key, row in self.base_suite.base.items() if key.case in cases})
        compared = (
            (cases - self.diff.declined.keys())
            & _cases_that_run(self.base_suite.head)
            & _cases_that_run(self.base_suite.base)
        )
        rows = [_with_caveat(row, _ONLY_IN_BASE) for key, row in self.base_suite.head.items() if key.case in compared]
        declined = ((row, self.diff.declined.get(key.case)) for key, row in self.base_suite.base.items())
        return rows + [Row(row.key, row.unit, row.better, refusal=why) for row, why in declined if why]


def former_name(case: CaseId, former: CaseId) -> Note:
    if case.id == former.id:
        return Note("moved", f"Base has this case in {former.suite}. Its stored history starts afresh.")
    return Note(
        RENAMED, f"This case is taken for base's {former.id} under a new name. If it is not, accept what it shows."
    )


def _with_caveat(row: Row, note: Note) -> Row:
    return replace(row, caveats=(*row.caveats, note))


def _has_failed(row: Row) -> bool:
    return row.refusal is not None and row.refusal.code in (*_CANNOT_RUN, "timeout", "incorrect")


def _cases_that_run(rows: Mapping[Key, Row]) -> set[CaseId]:
    return {key.case for key, row in rows.items() if not (row.refusal and row.refusal.code in _CANNOT_RUN)}


def _pairs(old: Row | None, new: Row | None) -> Pairs:
    """Empty where the job ended first, which the judge does not pass."""
    if new is None or old is None or old.refusal:
        return Pairs((), ())
    n = len(old.values)
    return new.pairs or Pairs(new.values[:n], _ratios(old.values, new.values), seeds=new.seeds[:n])


def _ratios(old: Sequence[float], new: Sequence[float]) -> tuple[float, ...]:
    return tuple(log(ours / theirs) for theirs, ours in zip(old, new, strict=False))
