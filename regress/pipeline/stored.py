"""The stored jobs that a check is judged against.

They are those of base and its ancestors, and never the branch's own: a slowdown that is measured, saved and checked
again must still be a slowdown. Ancestry rules out most own runs. The rest are runs that it cannot place, and runs of
uncommitted edits, which are filed under the commit that the edits started from.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Final

from regress.git import Git
from regress.measure import is_asked_for, probe_of
from regress.model import timestamps
from regress.model.errors import RegressError
from regress.model.key import LATENCY, CaseId, Key
from regress.model.launches import SPILL_BYTES, target_of
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.report import Report
from regress.model.run import Run
from regress.model.settings import Settings
from regress.pipeline.base_commit import BaseCommit
from regress.pipeline.default_branch import MAIN, DefaultBranch
from regress.pipeline.request import CheckRequest
from regress.store.ancestry import Lineage, lineage
from regress.store.file_names import Entry
from regress.store.select import Selector

_UNPLACED: Final = Note(
    "baseline_not_ancestor",
    "No stored run belongs to a known ancestor, so the newest runs of commits that this clone lacks stand in.",
)
_SAME_CODE: Final = Note(
    "baseline_same_code",
    "The only stored runs may be of head's own code, and then cannot show what it changed. Store a run of base.",
)
#: A run is dated by the start of its job, and is stored at most this much later.
_LONGEST_JOB: Final = timedelta(hours=6)


class StoredJobs:
    """Lists and orders the store once, and parses no file twice, however often it is asked."""

    def __init__(self, request: CheckRequest, git: Git | None, base: BaseCommit) -> None:
        self._request, self._git, self._base = request, git, base
        self._selector = Selector(request.store, request.settings.ignore_environment) if request.store else None

    def like(self, run: Run) -> list[Run]:
        """The jobs of this job's series that share rows and hardware with `run`, oldest first."""
        request = self._request
        key = request.origin.key or run.origin.key
        # A workflow's job has a series of its own. A check by hand means the only stored one that fits.
        is_by_hand = not (key or request.origin.job)
        keys = self._keys(run) if is_by_hand else []
        if len(keys) > 1:
            if request.options.results or request.options.mode == "stored":
                raise RegressError(
                    f"The stored runs are of several jobs: {', '.join(keys)}. "
                    "Set the variable REGRESS_KEY to the one to compare with."
                )
            return []  # Base is measured, so no stored job is needed.
        jobs = self._of_key(keys[0] if keys else key, run)
        return _with_caveat(jobs, _stand_in(key, jobs[-1].origin.key)) if jobs and jobs[-1].origin.key != key else jobs

    def baseline_of(self, run: Run) -> list[Run]:
        return _asked_for(self.like(run), run, self._request.options, self._request.settings)

    def trial_times(self) -> dict[CaseId, float]:
        """How long a trial of each case took in an earlier job. Only shards need it, and all must get the same answer.

        So the runner's hardware plays no part, and nor does a job that may have been stored since head was committed.
        """
        request, git = self._request, self._git
        committed = request.options.shard and git and git.answer("log", "-1", "--no-show-signature", "--format=%cI")
        if not committed or self._selector is None or (when := timestamps.parse(committed)) is None:
            return {}

        def is_recent(job: Run) -> bool:
            return (timestamps.parse(job.origin.created) or when) > when - _LONGEST_JOB

        jobs = self._selector.jobs(self._lineage.ancestors, Run((), request.origin), is_recent)
        return {row.key.case: row.trial_s for job in jobs for row in job.rows if row.trial_s}

    def with_commits_behind(self, report: Report) -> Report:
        """Adds how many commits the newest job of the baseline lies behind base."""
        if self._base.named is None or not report.base.jobs:
            return report
        behind = self._lineage.behind.get((report.base.origin.commit or "").lower())
        return replace(report, base=replace(report.base, commits_behind=behind))

    def _of_key(self, key: str | None, run: Run) -> list[Run]:
        if (selector := self._selector) is None:
            return []
        ancestors, run = self._lineage.ancestors, replace(run, origin=replace(run.origin, key=key))
        if jobs := selector.jobs(ancestors, run, lambda job: self._is_own_edit(job) or self._is_head(job, run)):
            return jobs
        if jobs := selector.jobs(ancestors, run, self._is_own_edit):
            return _with_caveat(jobs, _SAME_CODE)
        jobs = selector.jobs(self._unplaced, run, lambda job: _is_copy(job, run) or self._is_own(job))
        return _with_caveat(jobs, _UNPLACED)

    def _keys(self, run: Run) -> list[str]:
        return self._selector.keys(self._lineage.ancestors or self._unplaced, run) if self._selector else []

    @property
    def _unplaced(self) -> list[Entry]:
        return self._lineage.unplaced if self._request.store and self._request.store.is_folder else []

    @cached_property
    def _lineage(self) -> Lineage:
        store = self._request.store
        return lineage(store, self._git, self._base.named) if store else Lineage([], [], [], {})

    @cached_property
    def _head(self) -> str | None:
        return self._git.resolve("HEAD") if self._git else None

    @cached_property
    def _is_base_unknown(self) -> bool:
        return self._base.named is None and bool(self._git and self._head and self._git.parents(self._head))

    @cached_property
    def _default(self) -> DefaultBranch | None:
        return DefaultBranch(self._git, self._request.remote) if self._git else None

    def _is_head(self, job: Run, run: Run) -> bool:
        """Whether `job` may have measured the change under test, although ancestry allows it.

        Other runs of HEAD are the default branch's own history, and show what an upgrade did. An event that names
        HEAD as base, as a schedule does, asks for all of them.
        """
        if self._head is None:  # Without a repository, time stands in for ancestry.
            return _is_copy(job, run)
        if self._request.base_commit or not (job.origin.commit and self._head.startswith(job.origin.commit.lower())):
            return False
        return job.origin.dirty or self._is_base_unknown or (bool(self._request.options.results) and _is_copy(job, run))

    def _is_own_edit(self, job: Run) -> bool:
        return job.origin.dirty and self._names_this_branch(job)

    def _is_own(self, job: Run) -> bool:
        """For a run on no branch. If the clone still has its commit, that was amended or rebased here."""
        if self._names_this_branch(job):
            return True
        is_rewritten = self._git and job.origin.commit and self._git.resolve(job.origin.commit)
        return bool(is_rewritten and self._default and not self._default.is_checked_out())

    def _names_this_branch(self, job: Run) -> bool:
        """The default branch's runs are everyone's baseline, also where a fork's branch has the same name."""
        branch = self._request.origin.branch
        if branch is None or job.origin.branch != branch or self._default is None:
            return False
        return branch not in (*MAIN, *self._default.names)


def _is_copy(job: Run, run: Run) -> bool:
    """Whether `job` is `run` itself, saved earlier. No two measurements give the same times."""
    stored = job.by_key()
    timed = [row for row in run.rows if row.is_timed and (row.values or row.summary) and row.key in stored]
    return bool(timed) and all(
        (row.values, row.summary) == (stored[row.key].values, stored[row.key].summary) for row in timed
    )


def _stand_in(wanted: str | None, found: str | None) -> Note:
    if found:
        return Note("baseline_other_key", f"The baseline is the stored runs of the job '{found}'.")
    return Note(
        "baseline_other_key",
        f"No comparable run is stored under the key '{wanted}' yet, so runs without a key stand in. "
        "They may be of other jobs of the matrix.",
    )


def _with_caveat(jobs: Sequence[Run], note: Note) -> list[Run]:
    return [replace(job, caveats=(*job.caveats, note)) for job in jobs]


def _asked_for(history: Sequence[Run], run: Run, options: Options, settings: Settings) -> list[Run]:
    """A stored row is missing only if this job would have measured it."""
    if options.results or options.command:
        return list(history)
    rows = run.by_key()
    compiled = {row.key.case for job in history for row in job.rows if row.key.metric == SPILL_BYTES}
    own = {row.key.case: row for row in run.rows if _is_own_metric(row.key, rows)}

    def is_asked(key: Key, stored: Collection[Key]) -> bool:
        if key not in rows and (options.target or key.case in compiled):
            return key.metric == SPILL_BYTES and target_of(key.case) in options.target and not options.shard
        case = own.get(key.case)
        if key in rows or (case is None and options.shard):
            return key in rows
        probe = probe_of(key.metric)
        wanted = probe is not None and is_asked_for(probe, options, settings)
        return _is_own_metric(key, stored) or (wanted and not (case and case.refusal))

    def keep_asked(job: Run) -> Run:
        stored = job.by_key()
        return replace(job, rows=tuple(row for row in job.rows if is_asked(row.key, stored)))

    return list(map(keep_asked, history))


def _is_own_metric(key: Key, keys: Collection[Key]) -> bool:
    """Other metrics are measured only beside a latency. A case without one, as asv's `track_`, has only its own."""
    return key.metric == LATENCY or key.with_metric(LATENCY) not in keys
