"""Measure a suite: alone, in lockstep with base, or first the one and then the other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from math import log1p
from statistics import median
from typing import Final

from regress.judge import planning
from regress.judge.row_settings import limits
from regress.measure import discovery
from regress.measure.checkouts.checkouts import Checkouts
from regress.measure.processes.worker import Worker
from regress.measure.record import BASE, HEAD
from regress.measure.session import Session
from regress.measure.suite_files import SuiteFiles
from regress.measure.trial.latency import PrecisionGoal
from regress.measure.trial.trial import TrialPlan
from regress.model.key import COMPILE_TIME, LATENCY, Key, select
from regress.model.notes import Note
from regress.model.run import Run
from regress.pipeline.request import CheckRequest, RunNotes

#: Compiles that are not sliced, to tell which phase grew.
PHASE_TRIALS: Final = 3

#: A trial aims to know its ratio to this share of the threshold. At that, the first look decides a change of the
#: resolution's size.
PRECISION: Final = 0.25

#: More rounds are worth about what another trial's imports would cost, which its cases share, within these bounds.
START_S: Final = 2.0
PATIENCE_S: Final = (0.15, 0.6)

History = Callable[[Run], Sequence[Run]]


class SuiteSchedule:
    def __init__(self, job: CheckRequest, checkouts: Checkouts, base: str | None, history: History) -> None:
        """`history` gives the stored jobs that a run would be judged against."""
        self._job, self._options, self._settings = job, job.options, job.settings
        self._checkouts = checkouts
        self._files = SuiteFiles(checkouts.cwd, checkouts.root, job.options, checkouts.reaper)
        self._base = base
        self._history = history
        self._notes = RunNotes(job)
        self._session = Session(checkouts.provenance, job.progress)

    def measure(self) -> Run:
        self._files.check_suite()
        try:
            with self._notes.until_stopped():
                self._measure()
        finally:
            self._session.close()
        return self._finished()

    def _measure(self) -> None:
        session, head = self._session, self._files.side(self._checkouts.head)
        # With no stored job to answer first, both sides can load at once.
        at_once = self._base is not None and (self._options.mode == "paired" or not self._history(Run(())))
        if at_once:
            self._add_base(head)
        else:
            session.add(head)
        cases = self._cases()
        session.expect(cases, [HEAD])
        alone = self._job.to_store or self._base is None or (not at_once and self._store_may_answer())
        if alone:
            self._alone(cases)
        open_cases = self._unsettled(cases) if alone and self._options.mode == "auto" else cases
        if self._base is not None and open_cases and not at_once:
            self._add_base()
        if BASE in session.sides:
            self._in_lockstep([*open_cases, *self._only_in_base()])
        elif not alone:
            self._alone(cases)

    def _add_base(self, *others: Worker) -> None:
        assert self._base is not None
        sides = list(others)
        with self._notes.base_may_fail():
            sides.append(self._files.side(self._checkouts.base(self._base)))
        if error := self._session.add(*sides):
            self._notes.base_failed(str(error))

    def _cases(self) -> list[Key]:
        """Shards split head's cases, so that all agree on the split whether or not they measure base."""
        chosen = select(self._session.sides[HEAD].cases, self._options.k)
        return discovery.share(chosen, self._options.shard)

    def _only_in_base(self) -> list[Key]:
        gone = self._session.sides[BASE].cases.keys() - self._session.sides[HEAD].cases.keys()
        return discovery.share(select(gone, self._options.k), self._options.shard)

    def _store_may_answer(self) -> bool:
        """It may where it is quiet, and it alone can see an upgrade that both sides of a lockstep would share."""
        expected = self._run()
        history = self._history(expected)
        if not history or not expected.rows:
            return False
        keys = {row.key for row in expected.rows}
        now = expected.rows[0].environment.software
        then = next((row.environment.software for row in history[-1].rows if row.key in keys), {})
        upgraded = any(now[name] != then[name] for name in now.keys() & then.keys())
        return upgraded or not keys.isdisjoint(planning.quiet(history, self._settings))

    def _unsettled(self, cases: Sequence[Key]) -> list[Key]:
        run = self._run()
        settled = planning.settled(self._history(run), run, self._settings)
        gated = [row.key for row in run.rows if row.key.metric == LATENCY or limits(row.key, self._settings).gated]
        still = {key.with_metric(LATENCY) for key in gated if key not in settled}
        return [case for case in cases if case in still]

    def _alone(self, cases: Sequence[Key]) -> None:
        self._trials(self._everything(cases), [HEAD], self._required, "Measuring")

    def _in_lockstep(self, cases: Sequence[Key]) -> None:
        both = [BASE, HEAD]
        self._trials(self._everything(cases), both, self._required, "Measuring in lockstep")
        for look in range(1, 0 if self._options.trials else len(planning.looks(1))):

            def further(case: Key, look: int = look) -> int:
                looks = planning.looks(self._required(case))
                return looks[look] - looks[look - 1]

            self._trials(self._undecided(), both, further, "Measuring undecided cases")
        changed = dict.fromkeys(self._changed_compiles(), TrialPlan(False, True, phases_only=True))
        self._trials(changed, both, lambda case: PHASE_TRIALS, "Timing the compile phases")

    def _trials(
        self, wanted: Mapping[Key, TrialPlan], names: Sequence[str], count: Callable[[Key], int], title: str
    ) -> None:
        self._session.expect(wanted, names)
        done = 0
        for level in sorted(set(map(count, wanted))):
            due = {case: what for case, what in wanted.items() if count(case) >= level}
            size = f"{_counted(level - done, 'trial')} of {_counted(len(due), 'case')}"
            self._session.measure(due, names, level - done, f"{title}: {size}")
            done = level

    def _required(self, case: Key) -> int:
        metrics = (LATENCY, COMPILE_TIME) if self._options.measure_compile_time else (LATENCY,)
        return self._options.trials or max(limits(case.with_metric(m), self._settings).required_n for m in metrics)

    def _undecided(self) -> dict[Key, TrialPlan]:
        run = self._run()
        shards = self._options.shard.count if self._options.shard else 1
        family = shards * sum(limits(row.key, self._settings).gated for row in run.rows)
        keys: Collection[Key] = planning.undecided(run, self._settings, family)
        compiles = {key.with_metric(LATENCY) for key in keys if key.metric != LATENCY}
        cases = sorted({key.with_metric(LATENCY) for key in keys})
        return {
            case: TrialPlan(case in keys, case in compiles, effort=self._effort(case, len(cases))) for case in cases
        }

    def _everything(self, cases: Sequence[Key]) -> dict[Key, TrialPlan]:
        compile_time = self._options.measure_compile_time
        return {case: TrialPlan(True, compile_time, effort=self._effort(case, len(cases))) for case in cases}

    def _effort(self, case: Key, cases: int) -> PrecisionGoal:
        least, most = PATIENCE_S
        return PrecisionGoal(PRECISION * limits(case, self._settings).threshold, min(most, max(least, START_S / cases)))

    def _changed_compiles(self) -> list[Key]:
        return [
            row.key.with_metric(LATENCY)
            for row in self._run().rows
            if row.key.metric == COMPILE_TIME and row.pairs and not row.phases
            if median(row.pairs.log_ratios) > log1p(limits(row.key, self._settings).threshold)
        ]

    def _run(self) -> Run:
        sides, notes = self._session.sides, self._notes
        base = Run(tuple(self._session.rows(BASE)), notes.base_origin(self._base)) if BASE in sides else None
        head = sides.get(HEAD)
        return Run(
            tuple(self._session.rows(HEAD)) if head else (),
            self._job.origin,
            problems=(*(head.problems if head else ()), *notes.problems),
            caveats=(*(head.caveats if head else ()), *notes.caveats),
            selection=self._files.selection(),
            base=base if base and base.rows else None,
        )

    def _finished(self) -> Run:
        sides = self._session.sides
        for problem in sides[BASE].problems if BASE in sides else ():
            self._notes.base_failed(problem.message)
        if HEAD not in sides or not select(sides[HEAD].cases, self._options.k):
            self._notes.problems.append(self._no_case())
        return self._run()

    def _no_case(self) -> Note:
        head = self._session.sides.get(HEAD)
        if head is None:
            return Note("no_cases", "The job ended before any case was found.")
        if head.cases:
            return Note("no_cases", f"None of the {len(head.cases)} cases matches -k {' or '.join(self._options.k)}.")
        return Note("no_cases", "No case was found. Mark a function with @regress.benchmark, or run 'regress init'.")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
