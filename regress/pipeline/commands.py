"""Measure with `--command`: another harness, on both sides in balanced order where base can run."""

from __future__ import annotations

import random
from dataclasses import replace

from regress.judge.row_settings import limits
from regress.measure.checkouts.checkout import Checkout
from regress.measure.checkouts.checkouts import Checkouts
from regress.measure.checkouts.own_code import WrongCode
from regress.measure.command import Harness, check_command
from regress.measure.trial.latency import balanced
from regress.model.errors import RegressError
from regress.model.key import Key, k_patterns, select
from regress.model.notes import Note
from regress.model.run import Row, Run
from regress.pipeline.request import CheckRequest, RunNotes


class CommandSchedule:
    def __init__(self, job: CheckRequest, checkouts: Checkouts, base: str | None) -> None:
        self._job, self._options = job, job.options
        self._checkouts = checkouts
        self._base = base
        self._notes = RunNotes(job)
        self._sides: list[Harness] = []  #: Head, then base.
        self._fault: Note | None = None

    def measure(self) -> Run:
        check_command(self._options.command or "")
        if self._options.suite:
            raise RegressError("--command runs its own benchmarks, so a suite would be ignored. Give only one of them.")
        if self._options.shard:
            raise RegressError("--shard cannot split what --command runs. Give each job a command of its own.")
        with self._notes.until_stopped():
            self._add(self._checkouts.head)
            if self._base is not None:
                with self._notes.base_may_fail():
                    self._add(self._checkouts.base(self._base))
            self._trials()
        self._job.progress.finish()
        return self._run()

    def _add(self, tree: Checkout) -> None:
        options = self._options
        built = bool(options.setup or options.base_python)
        self._sides.append(
            Harness(tree, options.command or "", self._checkouts.reaper, options.timeout, is_built=built)
        )

    def _trials(self) -> None:
        rng, progress = random.Random(), self._job.progress
        usual = limits(Key.of("", ""), self._job.settings).required_n
        count = self._options.trials or max([usual, *(rule.required_n or 0 for rule in self._job.settings.rules)])
        progress.start(f"Running the command: {count} trials", count * len(self._sides))
        for index, backwards in enumerate(balanced(count, rng)):
            seed = rng.randrange(10**9, 2**32)
            for side in self._sides[::-1] if backwards else self._sides:
                side.trial(seed)
                progress.advance()
            if self._sides[0].problem or (index == 0 and not self._runs_own_code()):
                return

    def _runs_own_code(self) -> bool:
        try:
            origins = {side.tree.name: side.origins() for side in self._sides}
            self._checkouts.provenance.check(origins, [side.tree for side in self._sides])
        except WrongCode as fault:
            del self._sides[1:]
            if self._job.to_store and not fault.in_head:
                self._notes.base_failed(str(fault))
                return True
            self._fault = fault.note
        return self._fault is None

    def _rows(self, side: Harness) -> tuple[Row, ...]:
        rows = side.rows()
        chosen = set(select((row.key for row in rows), self._options.k))
        return tuple(replace(row, refusal=self._fault or row.refusal) for row in rows if row.key in chosen)

    def _run(self) -> Run:
        notes, base = self._notes, None
        head, other = [*self._sides, None, None][:2]
        if other and other.problem:
            notes.base_failed(other.problem.message)
        if other and (found := self._rows(other)):
            base = Run(found, notes.base_origin(self._base))
        rows = self._rows(head) if head else ()
        if head and head.problem:
            notes.problems.append(head.problem)
        elif not rows:
            notes.problems.append(Note("no_cases", "The command gave no result."))
        selection = k_patterns(self._options.k)
        return Run(
            rows,
            self._job.origin,
            problems=(*notes.problems,),
            caveats=(*notes.caveats,),
            selection=selection,
            base=base,
        )
