"""The job of `--command`: whole runs of another harness, in balanced order."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import log
from typing import Final

from regress.measure.command.harness import Harness, check_command
from regress.measure.job import Job, JobSpec, Measurements, Wanted
from regress.measure.lockstep.turns import balanced_order
from regress.measure.trees.own_code import WrongCode
from regress.measure.trees.prepare import Trees
from regress.measure.trees.tree import Tree
from regress.measure.workers import machine
from regress.measure.workers.launcher import new_seed
from regress.model.errors import RegressError
from regress.model.key import CaseId, Key, k_patterns, select
from regress.model.notes import Note
from regress.model.run import Pairs, Row, Run

#: The command's cases are known only once it has run, and cannot be run apart. This stands for all of them.
_WHOLE: Final = CaseId.of("", "--command")

#: Values that are rounded more coarsely than this share keep to Welch's test, which allows for rounding.
_FINE_ENOUGH: Final = 0.002


class CommandJob(Job):
    takes_turns = False

    def __init__(
        self, spec: JobSpec, trees: Trees, pair: tuple[Tree, Tree] | None, merge: Callable[[Sequence[Run]], Run]
    ) -> None:
        super().__init__(spec, trees, pair)
        options, self._merge = spec.options, merge
        check_command(options.command or "")
        if options.suite:
            raise RegressError("--command runs its own benchmarks, so a suite would be ignored. Give only one of them.")
        if options.shard:
            raise RegressError("--shard cannot split what --command runs. Give each job a command of its own.")
        self._harnesses: list[Harness] = []  #: Head's, then base's.
        self._wrong_code: Note | None = None

    def open(self, *, with_base: bool) -> None:
        self._add(self._build_head())
        if with_base:
            self.add_base()

    def add_base(self) -> None:
        if tree := self._build_base():
            self._add(tree)

    @property
    def has_base(self) -> bool:
        return len(self._harnesses) > 1

    def cases(self) -> list[CaseId]:
        return [_WHOLE]

    def measure(self, wanted: Mapping[CaseId, Wanted], with_base: bool, trials: int, title: str) -> None:
        progress, head = self._trees.progress, self._harnesses[0]
        progress.start(f"{title.partition(':')[0]}: the command, {trials} times", trials)
        for backwards in balanced_order(trials, random.Random()):
            if head.problem or self._wrong_code:
                return
            seed, is_first = new_seed(), not head.trials
            order = self._harnesses[::-1] if backwards else self._harnesses
            with progress.activity("running the command"):
                for harness in order:
                    harness.trial(seed)
            progress.advance()
            self._base_errors += [base.problem.message for base in self._harnesses[1:] if base.problem]
            if is_first:
                self._check_origins()

    def measurements(self) -> Measurements:
        found = Measurements(selection=k_patterns(self._options.k), excluded=k_patterns(self._options.exclude))
        if not self._harnesses:
            return replace(found, problems=[Note("no_cases", "The job ended before the command ran.")])
        head, base = self._harnesses[0], self._harnesses[1] if self.has_base else None
        new, old = self._rows(head), self._rows(base) if base else {}
        if base and not base.problem:
            new = {key: _with_pairs(row, old.get(key), len(head.trials)) for key, row in new.items()}
        _blame_absent_rows(head, base, new, old)
        if head.problem or not new:
            found.problems.append(head.problem or Note("no_cases", "The command gave no result."))
        return replace(found, head=list(new.values()), base=list(old.values()))

    def close(self) -> None:
        self._trees.progress.finish()

    def _add(self, tree: Tree) -> None:
        options, reaper = self._options, self._trees.reaper
        built = bool(options.setup or options.base_python)
        self._harnesses.append(Harness(tree, options.command or "", reaper, options.timeout, is_built=built))

    def _check_origins(self) -> None:
        try:
            origins = {harness.tree.name: harness.origins() for harness in self._harnesses}
            self._trees.provenance.check(origins, [harness.tree for harness in self._harnesses])
        except WrongCode as fault:
            del self._harnesses[1:]
            if self.spec.to_store and not fault.in_head:
                self._base_errors.append(str(fault))
            else:
                self._wrong_code = fault.note

    def _rows(self, harness: Harness) -> dict[Key, Row]:
        rows = self._merge([self._merge(runs) for runs in harness.trials]).rows if harness.trials else ()
        chosen = set(select((row.key for row in rows), self._options.k, self._options.exclude))
        here = machine.describe(harness.tree.environ).hardware
        return {
            row.key: replace(
                row,
                evidence="process" if len(harness.trials) > 1 else row.evidence,
                environment=replace(row.environment, hardware=row.environment.hardware or here),
                refusal=self._wrong_code or row.refusal,
            )
            for row in rows
            if row.key in chosen
        }


def _with_pairs(new: Row, old: Row | None, trials: int) -> Row:
    """Two runs of one trial are neighbours in time, so their ratio is free of slow drift."""
    if old is None or new.refusal or old.refusal or not new.is_timed or old.unit != new.unit:
        return new
    values = (*new.values, *old.values)
    if not (len(new.values) == len(old.values) == trials > 1 and all(0 < value < float("inf") for value in values)):
        return new
    if max(new.rounding, old.rounding) > _FINE_ENOUGH * min(values):
        return new
    ratios = tuple(log(ours / theirs) for ours, theirs in zip(new.values, old.values, strict=True))
    return replace(new, pairs=Pairs(new.values, ratios))


def _blame_absent_rows(head: Harness, base: Harness | None, new: dict[Key, Row], old: dict[Key, Row]) -> None:
    """A harness that failed and still wrote results has lost the rows that only the other side has, or unknown ones."""

    def crashed_row(row: Row, complaint: str) -> Row:
        return Row(row.key, row.unit, row.better, refusal=Note("crashed", complaint))

    absent = {key: row for key, row in old.items() if key not in new}
    if base and base.complaint:
        old.update({key: crashed_row(row, base.complaint) for key, row in new.items() if key not in old})
    if head.complaint and absent:
        new.update({key: crashed_row(row, head.complaint) for key, row in absent.items()})
    elif head.complaint and not any(row.refusal for row in new.values()):
        whole = Row(_WHOLE.key())
        new[whole.key] = crashed_row(whole, head.complaint)
        old.update({whole.key: crashed_row(whole, base.complaint)} if base and base.complaint else {})
