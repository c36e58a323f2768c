"""Decides what a job measures: head alone or in lockstep with base, and which comparisons an edited suite needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from regress.judge import planning
from regress.judge.arms import Arm, Arms
from regress.judge.base_side import absent_rows, gone_cases, holds_base
from regress.judge.row_settings import limits_of
from regress.measure import Comparison, Job
from regress.model.causes import Explanation
from regress.model.key import LATENCY, CaseId, Key
from regress.model.notes import OUTPUT_CHANGED, UNFINISHED, Note
from regress.model.run import Row, Run
from regress.pipeline import budget
from regress.pipeline.explaining import explain
from regress.pipeline.reaching import Reaching
from regress.pipeline.request import INTERRUPTED, CheckRequest
from regress.pipeline.sampling import Sampler, run_of
from regress.reaper import OutOfTime

#: Gives the stored jobs that a run would be judged against.
History = Callable[[Run], Sequence[Run]]


class Schedule:
    def __init__(self, request: CheckRequest, job: Job, history: History, *, explains: bool = True) -> None:
        """Without `explains`, no time is spent on why a row changed."""
        self._reaching = Reaching(job)
        self._request, self._options, self._settings = request, request.options, request.settings
        self._job, self._history, self._explains = job, history, explains
        self._sampler = Sampler(request, job)
        self._base_suite: Comparison | None = None
        self._own_suites: list[Comparison] = []
        self._waiting: set[CaseId] = set()  #: The cases whose group has not begun.
        self._finished: set[CaseId] = set()
        self._is_cut_short = False  #: The budget ran out while cases were measured.
        self._explanations: dict[Comparison, Mapping[Key, Explanation]] = {}
        self._problems: list[Note] = []
        self._caveats: list[Note] = []

    def measure(self) -> Run:
        """A job that ends early keeps what it has measured."""
        with closing(self._job), self._request.progress.never_silent(), self.until_stopped():
            self._measure()
        return self.final_run()

    def _measure(self) -> None:
        job, has_base = self._job, self._job.spec.base is not None
        asks_store = has_base and self._options.mode != "paired" and job.takes_turns and self._history_of_base(Run(()))
        skips = job.knows_change and not (self._options.all or self._request.to_store)
        job.open(with_base=has_base and not asks_store and not skips)
        if skips:
            self._reaching.leave_out_unaffected()
        elif job.knows_change:
            self._reaching.check_sharing()
        cases = job.cases()
        if self._reaching.unaffected and not cases and not job.may_differ_in_cases() and not job.has_base:
            return
        if skips and not (asks_store and cases):
            job.add_base()
        alone = not has_base or (self._request.to_store and job.takes_turns) or (asks_store and self._may_settle())
        self._waiting = set(cases)
        for group in self._groups(cases):
            self._waiting.difference_update(group)
            self._measure_group(group, alone=bool(alone), asks_store=bool(asks_store))
        if not job.has_base:
            return
        self._compare_removed_cases()
        self._compare_own_suites()
        if self._request.to_store and not self._options.trials:  # Last, so that no verdict waits for it.
            self._sampler.compare(job, [], "", precise=True)
        if self._explains:
            self._explain()

    def _groups(self, cases: Sequence[CaseId]) -> Iterator[Sequence[CaseId]]:
        """A group counts as finished when the next is asked for."""
        for group in budget.groups(budget.nearest_first(cases, self._reaching.reached), self._request.time_left):
            yield sorted(group)
            self._finished.update(group)

    def _measure_group(self, cases: Sequence[CaseId], *, alone: bool, asks_store: bool) -> None:
        job = self._job
        if alone:
            self._sampler.begin(job, cases, "Measuring", with_base=False)
        undecided = self._unsettled(cases) if alone and asks_store else cases
        if asks_store and (undecided or self._may_have_removed_cases()):
            job.add_base()
        if job.has_base:
            self._compare(undecided)
            return
        if not alone:
            self._sampler.begin(job, cases, "Measuring", with_base=False)
        self._sampler.go_on(job, self._history(self._run()), with_base=False)

    def _compare(self, cases: Sequence[CaseId]) -> None:
        diff = self._job.suite_diff()
        due = {*cases, *diff.added, *diff.edited} - self._waiting - self._finished
        self._sampler.compare(self._job, sorted(due), "Measuring in lockstep")
        if self._options.budget is not None:  # An edited case is not whole without them.
            self._compare_own_suites()
        self._finished.update(due)

    def _compare_removed_cases(self) -> None:
        if not (removed := self._job.suite_diff().removed):
            return
        self._base_suite = self._job.with_base_suite()
        for group in self._groups(sorted(removed)):
            if self._base_suite:
                self._sampler.compare(self._base_suite, group, "Measuring the cases that head removes")

    def _compare_own_suites(self) -> None:
        arms = self._arms()
        done = {key.case for key in arms.own_suites.head}
        needed = arms.needing_own_suites()
        if base_names := {case: needed[case] for case in needed.keys() - self._waiting - done}:
            self._own_suites.append(arm := self._job.with_own_suites(base_names))
            self._sampler.compare(arm, sorted(base_names), "Measuring each commit's own suite")
            if self._waiting:
                arm.close()

    def _explain(self) -> None:
        for arm in filter(None, (*self._own_suites, self._base_suite, self._job)):
            self._explanations[arm], is_interrupted = explain(arm, run_of(arm, self._request), self._settings)
            arm.close()
            if is_interrupted:
                return

    def _history_of_base(self, run: Run) -> Sequence[Run]:
        """The stored jobs, if the newest is of base's own commit. Older ones cannot tell what base has become."""
        history = self._history(run)
        return history if history and holds_base(history[-1], self._job.spec.base, self._request.origin.key) else ()

    def _may_settle(self) -> bool:
        if OUTPUT_CHANGED in self._settings.fail_on:  # The store holds no outputs.
            return False
        expected = self._run()
        return not planning.quiet_rows(self._history_of_base(expected), self._settings).isdisjoint(expected.by_key())

    def _unsettled(self, cases: Sequence[CaseId]) -> list[CaseId]:
        if self._job.may_have_edited_suite():  # Stored values cannot speak for another suite.
            return list(cases)
        run = self._run()
        settled = planning.settled_rows(self._history_of_base(run), run, self._settings)
        deciding = (row for row in run.rows if row.key.metric == LATENCY or limits_of(row, self._settings).gated)
        still = {row.key.case for row in deciding if row.key not in settled}
        return [case for case in cases if case in still]

    def _may_have_removed_cases(self) -> bool:
        """Only base's own suite can measure those. One shard cannot tell them from the other shards' cases."""
        if self._options.shard:
            return self._job.may_have_edited_suite()
        run = self._run()
        stored = [row for job in self._history(run)[-1:] for row in job.rows]
        return bool(gone_cases(list(absent_rows(stored, run)), run))

    def _run(self) -> Run:
        return replace(run_of(self._job, self._request), unaffected=tuple(self._reaching.unaffected))

    def _arms(self) -> Arms:
        def rows(arm: Comparison) -> Arm:
            found, causes = arm.measurements(), self._explanations.get(arm, {})
            head = (replace(row, explanation=causes[row.key]) if row.key in causes else row for row in found.head)
            return Arm.of(found.base, head)

        base_suite, own = rows(self._base_suite) if self._base_suite else None, Arm()
        for arm in map(rows, self._own_suites):
            own = Arm(own.base | arm.base, own.head | arm.head)
        return Arms(self._job.suite_diff(), rows(self._job), base_suite, own)

    def final_run(self) -> Run:
        job, origin, found = self._job, self._request.origin, self._job.measurements()
        joined, removed = self._arms().join() if job.has_base else (Arm.of((), found.head), [])
        base = Run(
            tuple(map(self._with_advice, joined.base.values())),
            replace(origin, commit=job.spec.base, branch=None, dirty=False),
            problems=tuple(found.base_problems),
            base=Run(tuple(map(self._with_progress, removed)), origin) if removed else None,
        )
        return Run(
            tuple(self._with_progress(self._with_reach(row)) for row in joined.head.values()),
            origin,
            problems=(*found.problems, *self._problems),
            caveats=(*found.caveats, *job.base_failures(), *self._caveats),
            selection=found.selection,
            excluded=found.excluded,
            base=base if base.rows or (job.has_base and self._reaching.unaffected) else None,
            unaffected=tuple(self._reaching.unaffected),
        )

    def _with_reach(self, row: Row) -> Row:
        way = self._reaching.reached.get(row.key.case)
        return replace(row, reached_by=way.text) if way else row

    def _with_progress(self, row: Row) -> Row:
        is_unfinished = self._is_cut_short and row.key.case not in self._finished
        return replace(row, caveats=(*row.caveats, UNFINISHED)) if is_unfinished else row

    def _with_advice(self, row: Row) -> Row:
        if row.refusal is None or row.refusal.code != "crashed":
            return row
        return replace(row, refusal=Note(row.refusal.code, self._job.with_advice(row.refusal.message)))

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        try:
            with budget.bounding_git(self._request):
                yield
        except KeyboardInterrupt:
            self._problems.append(INTERRUPTED)
        except OutOfTime:
            self._is_cut_short = not self._options.command  # A command's cases cannot be finished one by one.
            self._caveats.append(budget.spent_note(self._request))
