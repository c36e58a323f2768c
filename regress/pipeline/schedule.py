"""Decides which trials to run: head alone, in lockstep with base, or first the one and then the other.

It looks at the evidence a few times, and only the cases that are undecided or unconfirmed go on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from regress.judge import planning
from regress.judge.arms import Arm, Arms
from regress.judge.base_side import absent_rows, gone_cases, holds_base
from regress.judge.methods.sequential import LOOKS
from regress.judge.row_settings import limits, limits_of
from regress.measure.job import Measured, Sides, Wanted
from regress.measure.probes import metrics_for
from regress.measure.suite.job import SessionSides
from regress.measure.trees.tree import Tree
from regress.model.errors import RegressError
from regress.model.key import LATENCY, CaseId
from regress.model.metrics import METRICS
from regress.model.notes import BASE_FAILED, Note
from regress.model.run import Row, Run
from regress.model.words import counted
from regress.pipeline.explaining import explain
from regress.pipeline.request import INTERRUPTED, CheckRequest
from regress.reaper import OutOfTime

#: Gives the stored jobs that a run would be judged against.
History = Callable[[Run], Sequence[Run]]


class Trees(NamedTuple):
    """Each side's code. A function checks it out and builds it, or raises RegressError."""

    head: Callable[[], Tree]
    base: Callable[[], Tree] | None = None
    base_commit: str | None = None
    copy_head: Callable[[], Tree] | None = None  #: A tree like head's that may be changed. By default, head's own.
    explained: Callable[[str], str] = str  #: Adds the next step to a reason why base failed.


class Schedule:
    def __init__(
        self, request: CheckRequest, sides: Sides, trees: Trees, history: History, *, explains: bool = True
    ) -> None:
        """Without `explains`, no time is spent on why a row changed."""
        self._explains = explains
        self._request, self._options, self._settings = request, request.options, request.settings
        self._sides, self._trees, self._history = sides, trees, history
        self._base_suite: Sides | None = None
        self._own_suites: Sides | None = None
        self._notes = Measured()  #: What is to be said of the job beyond what the sides say.

    def measure(self) -> Run:
        """A job that ends early keeps what it has measured."""
        with closing(self._sides), self._request.progress.never_silent(), self._until_stopped():
            self._measure()
        return self._run(self._sides, is_final=True)

    def _measure(self) -> None:
        sides, has_base = self._sides, self._trees.base is not None
        # With no stored job to answer first, both sides can load at once.
        asks_store = self._options.mode != "paired" and sides.takes_turns and self._history_of_base(Run(()))
        at_once = has_base and not asks_store
        with self._request.progress.activity("building"):
            head = self._trees.head()
        sides.open(head, self._base if at_once else None)
        cases = sides.cases()
        alone = not has_base or (self._request.to_store and sides.takes_turns) or (not at_once and self._may_settle())
        if alone:
            self._trials(sides, self._everything(cases), self._required, "Measuring", with_base=False)
        undecided = self._unsettled(cases) if alone and self._options.mode == "auto" else cases
        if has_base and not at_once and (undecided or self._may_have_removed_cases()):
            sides.add_base(self._base)
        if sides.has_base:
            self._compare(sides, undecided)
            self._compare_other_arms()
            for arm in filter(None, (self._own_suites, self._base_suite, sides) if self._explains else ()):
                if isinstance(arm, SessionSides) and not explain(arm.session, self._run(arm), self._request):
                    break
                arm.close()
            return
        if not alone:
            self._trials(sides, self._everything(cases), self._required, "Measuring", with_base=False)
        self._further_looks(sides, with_base=False)

    def _compare_other_arms(self) -> None:
        sides = self._sides
        if removed := sorted(sides.suite_diff().removed):
            try:
                with self._request.progress.activity("building"):
                    self._base_suite = sides.with_base_suite(self._trees.copy_head or self._trees.head)
            except RegressError as error:
                self._notes.base_failures.append(f"Base's suite cannot run on head's code: {error}")
            else:
                self._compare(self._base_suite, removed, "Measuring the cases that head removes")
        if base_names := self._arms().needing_own_suites():
            self._own_suites = sides.with_own_suites(base_names)
            self._compare(self._own_suites, sorted(base_names), "Measuring each commit's own suite")

    def _arms(self) -> Arms:
        def rows(sides: Sides | None) -> Arm | None:
            found = sides.measured() if sides else None
            return Arm.of(found.base, found.head) if found else None

        main, own = rows(self._sides) or Arm(), rows(self._own_suites) or Arm()
        return Arms(self._sides.suite_diff(), main, rows(self._base_suite), own)

    def _base(self) -> Tree | None:
        assert self._trees.base is not None
        try:
            with self._request.progress.activity("building"):
                return self._trees.base()
        except RegressError as error:
            self._notes.base_failures.append(str(error))
            return None

    def _history_of_base(self, run: Run) -> Sequence[Run]:
        """The stored jobs, if the newest is of base's own commit. Older ones cannot tell what base has become."""
        history = self._history(run)
        return history if history and holds_base(history[-1], self._trees.base_commit, self._request.origin.key) else ()

    def _may_have_removed_cases(self) -> bool:
        """Only base's own suite can measure those. One shard cannot tell them from the other shards' cases."""
        if self._options.shard:
            return bool(self._trees.base_commit and self._sides.edited_since(self._trees.base_commit))
        run = self._run(self._sides)
        stored = [row for job in self._history(run)[-1:] for row in job.rows]
        return bool(gone_cases(list(absent_rows(stored, run)), run))

    def _may_settle(self) -> bool:
        expected = self._run(self._sides)
        return not planning.quiet(self._history_of_base(expected), self._settings).isdisjoint(expected.by_key())

    def _unsettled(self, cases: Sequence[CaseId]) -> list[CaseId]:
        run = self._run(self._sides)
        settled = planning.settled(self._history_of_base(run), run, self._settings)
        deciding = (row for row in run.rows if row.key.metric == LATENCY or limits_of(row, self._settings).gated)
        still = {row.key.case for row in deciding if row.key not in settled}
        still |= self._sides.edited_since(self._trees.base_commit) if self._trees.base_commit else set()
        return [case for case in cases if case in still]

    def _compare(self, sides: Sides, cases: Sequence[CaseId], title: str = "Measuring in lockstep") -> None:
        try:
            self._trials(sides, self._everything(cases), self._required, title)
            self._retune(sides)
            self._further_looks(sides)
            if self._retune(sides):
                self._further_looks(sides)
        finally:  # If the job ends here, one tuning must still not pass for a change.
            sides.start_over_if_tuned(self._moved(sides))

    def _further_looks(self, sides: Sides, *, with_base: bool = True) -> None:
        family = self._family()
        for _ in range(1, LOOKS):
            run = self._run(sides)
            history = () if with_base else self._history(run)
            batches = planning.undecided(run, self._settings, family, history, self._options.trials)
            if not batches:
                return
            metrics, due = dict[CaseId, set[str]](), dict[CaseId, int]()
            for key, batch in sorted(batches.items()):
                metrics.setdefault(key.case, set()).add(key.metric if key.metric in METRICS else LATENCY)
                due[key.case] = max(batch.trials, due.get(key.case, 0))
            new_seeds = max(batch.new_seeds for batch in batches.values())
            wanted = {case: Wanted(metrics[case], self._threshold(case), new_seeds) for case in due}
            self._trials(sides, wanted, due.__getitem__, "Measuring undecided cases", with_base=with_base)

    def _family(self) -> int:
        """How many tests the judge will correct for, with those of the arms that are still to be measured."""
        diff = self._sides.suite_diff()
        gated = [row.key.case for row in self._run(self._sides).rows if limits_of(row, self._settings).gated]
        shards = self._options.shard.count if self._options.shard else 1
        return shards * (len(gated) + sum(diff.edited.get(case, False) for case in gated) + len(diff.removed))

    def _retune(self, sides: Sides) -> bool:
        """An autotuner may choose differently for the same code, so a change must hold over independent tunings."""
        again = sides.start_over_if_tuned(self._moved(sides))
        self._trials(sides, self._everything(again), self._required, "Measuring with a new tuning each time")
        return bool(again)

    def _moved(self, sides: Sides) -> list[CaseId]:
        """The cases that are anywhere near being called changed."""
        run = self._run(sides)
        base = run.base.by_key() if run.base else {}
        return [
            row.key.case
            for row in run.rows
            if row.key.metric == LATENCY and _shift(row, base.get(row.key)) > self._threshold(row.key.case) / 2
        ]

    def _trials(
        self,
        sides: Sides,
        wanted: Mapping[CaseId, Wanted],
        count: Callable[[CaseId], int],
        title: str,
        *,
        with_base: bool = True,
    ) -> None:
        done, counts = 0, {case: count(case) for case in wanted}
        for level in sorted(set(counts.values())):
            due = {case: what for case, what in wanted.items() if counts[case] >= level}
            size = f"{counted(level - done, 'trial')} of {counted(len(due), 'case')}"
            sides.measure(due, with_base, level - done, f"{title}: {size}")
            done, wanted = level, {case: what._replace(new_seeds=0) for case, what in due.items()}

    def _everything(self, cases: Sequence[CaseId]) -> dict[CaseId, Wanted]:
        metrics = metrics_for(self._options, self._settings)
        return {case: Wanted(metrics, self._threshold(case)) for case in cases}

    def _threshold(self, case: CaseId) -> float:
        return limits(case.key(), self._settings).threshold

    def _required(self, case: CaseId) -> int:
        asked = [limits(case.key(metric), self._settings) for metric in metrics_for(self._options, self._settings)]
        # Which rules match a command's rows is not known before it has run.
        rules = () if self._sides.takes_turns else (rule.required_n or 0 for rule in self._settings.rules)
        return self._options.trials or max([*(each.required_n for each in asked), *rules])

    def _run(self, sides: Sides, *, is_final: bool = False) -> Run:
        found, notes, explained = sides.measured(is_final=is_final), self._notes, self._trees.explained
        failures = dict.fromkeys([*notes.base_failures, *found.base_failures])
        failed = [Note(BASE_FAILED, f"Base could not be measured: {explained(reason)}") for reason in failures]
        origin = self._request.origin
        head, rows, removed = found.head, found.base, list[Row]()
        if is_final and sides.has_base:
            joined, removed = self._arms().join()
            head, rows = list(joined.head.values()), [_explained(row, explained) for row in joined.base.values()]
        base = Run(
            tuple(rows),
            replace(origin, commit=self._trees.base_commit, branch=None, dirty=False),
            problems=tuple(found.base_problems),
            base=Run(tuple(removed), origin) if removed else None,
        )
        return Run(
            tuple(head),
            origin,
            problems=(*found.problems, *notes.problems),
            caveats=(*found.caveats, *failed, *notes.caveats),
            selection=found.selection,
            base=base if rows else None,
        )

    @contextmanager
    def _until_stopped(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._notes.problems.append(INTERRUPTED)
        except OutOfTime:
            message = f"The budget of {self._options.budget:g} s ran out. Raise --budget to decide more rows."
            self._notes.caveats.append(Note("budget_spent", message))


def _shift(row: Row, base: Row | None) -> float:
    if row.pairs:
        return abs(median(row.pairs.log_ratios))
    return abs(median(row.values) / median(base.values) - 1) if base and base.values and row.values else 0.0


def _explained(row: Row, explained: Callable[[str], str]) -> Row:
    if row.refusal is None or row.refusal.code != "crashed":
        return row
    return replace(row, refusal=Note(row.refusal.code, explained(row.refusal.message)))
