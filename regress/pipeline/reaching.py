"""Finds out which cases a change reaches, and takes the others out of the job."""

from __future__ import annotations

from functools import partial

from regress.judge.reach import in_the_tree, needs_base, reach
from regress.measure import Job
from regress.model.footprint import Change, Footprint, Reach
from regress.model.key import CaseId, Key


class Reaching:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.reached: dict[CaseId, Reach] = {}  #: Sorting cases by these puts those nearest to the change first.
        self.unaffected: list[Key] = []

    def leave_out_unaffected(self) -> None:
        """Base is built only if it can tell something. If it cannot be, whatever needed it stays in the job."""
        job, change, cases = self._job, self._job.change(), self._job.cases()
        if not cases:
            return
        head, base = self._footprints(change, cases)
        found = {case: reach(change, head.get(case), base.get(case)) for case in cases}
        self.reached = {case: way for case, way in found.items() if way}
        self.unaffected = job.leave_out([case for case in cases if case not in self.reached])

    def check_sharing(self) -> None:
        """Where every case is timed, footprints serve only to see a file that hides the change from a side."""
        change = self._job.change()
        if change.has_other_files:
            self._footprints(change, self._job.cases())

    def _footprints(self, change: Change, cases: list[CaseId]) -> tuple[dict[CaseId, Footprint], ...]:
        job, is_reached = self._job, partial(_is_reached, change)
        head = job.footprints(cases, is_reached)
        wanted = [case for case in cases if not head[case].doubt and needs_base(change, head[case])]
        if not change.has_other_files:  # What a reached case loads is checked in its first trial.
            wanted = [case for case in wanted if not is_reached(head[case])]
        if wanted:
            job.add_base()
        return head, job.footprints(wanted, is_reached, of_base=True)


def _is_reached(change: Change, footprint: Footprint) -> bool:
    return any(in_the_tree(change, footprint))
