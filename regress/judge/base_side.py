"""What head is set against: earlier jobs, and base as this job measured it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from regress.judge.arms import former_name
from regress.judge.baseline.window import History
from regress.judge.evidence import was_measured
from regress.model import renames
from regress.model.key import CaseId, Key, Selection
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.model.suite_diff import moved_cases, similar_cases


@dataclass(frozen=True)
class BaseSide:
    jobs: Sequence[Run]  #: Oldest first.
    measured: Run | None  #: Base, where it was measured beside head.
    commit: str | None  #: Base's, if that is known.
    key: str | None  #: Of the job that is judged.
    stored: bool  #: `jobs` are those of a store. Otherwise they are the one run that a user gave as base.

    @cached_property
    def own_jobs(self) -> list[Run]:
        """The jobs that measured base itself, and not an earlier commit."""
        return [job for job in self.jobs if not self.stored or holds_base(job, self.commit, self.key)]

    @property
    def newest(self) -> Run | None:
        """The best that is known of base itself."""
        return self.measured or next(reversed(self.own_jobs), None)

    def expected(self, settings: Settings) -> dict[Key, Row]:
        """The rows that head should have too."""
        return self.measured.by_key() if self.measured else History(self.jobs, settings).current()

    def follow_renames(self, head: Run, settings: Settings) -> tuple[BaseSide, Run]:
        """Where a case that is gone can be paired with a new one, base's rows get the new name."""
        absent = list(absent_rows(self.expected(settings).values(), head)) if self.stored and self.newest else []
        if not (gone := gone_cases(absent, head)):
            return self, head
        jobs = [self.measured] if self.measured else self.jobs
        known = {row.key.case for job in jobs for row in job.rows}
        added = {row.key.case for row in head.rows} - known
        former = moved_cases(added, gone)
        former |= similar_cases(added - former.keys(), gone - {*former.values()})
        later = {old: new for new, old in former.items()}
        keys = {row.key: later[row.key.case].key(row.key.metric) for row in absent if row.key.case in later}
        notes = {new: (former_name(new, old),) for new, old in former.items()}
        rows = tuple(replace(row, caveats=(*row.caveats, *notes.get(row.key.case, ()))) for row in head.rows)
        if self.measured:
            return replace(self, measured=renames.rename_rows(self.measured, keys)), replace(head, rows=rows)
        return replace(self, jobs=[renames.rename_rows(job, keys) for job in self.jobs]), replace(head, rows=rows)


def holds_base(job: Run, commit: str | None, key: str | None) -> bool:
    """Whether `job` measured exactly that commit, under the same job key. Its hash may be abbreviated."""
    origin = job.origin
    is_of_commit = bool(commit and origin.commit and commit.startswith(origin.commit.lower()))
    return is_of_commit and not origin.dirty and origin.key == key


def absent_rows(expected: Iterable[Row], head: Run) -> Iterator[Row]:
    """The rows that head was asked for and lacks. One shard cannot tell which those are without a selection."""
    if head.origin.shard and head.origin.shard.count > 1 and not head.selection:
        return
    if head.unaffected and not head.rows and head.base is None:  # The change is shown to remove no case.
        return
    present = {row.key for row in head.rows}
    untimed = {row.key.case for row in head.rows if row.refusal}  # Its other metrics are not news.
    untimed |= {key.case for key in head.unaffected}
    selection = Selection(head.selection, head.excluded, present)
    for row in expected:
        asked = row.key not in present and selection.match(row.key)
        if asked and row.key.case not in untimed:
            yield row


def gone_cases(absent: Sequence[Row], head: Run) -> set[CaseId]:
    """The cases that ran on base, and of which head has no row at all."""
    cases = {row.key.case for row in absent if was_measured(row)}
    return cases and cases - {row.key.case for row in head.rows}
