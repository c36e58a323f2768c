"""Trials of the time that a case's kernels take to compile for a target, from Triton's IR to machine code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import log

from regress.measure import wire
from regress.measure.job import Comparison, Measurements, Wanted
from regress.measure.process import Failure
from regress.measure.record import BASE, HEAD, Sample
from regress.measure.suite.rows import METHOD, NOT_REACHED
from regress.measure.suite.target_session import cores
from regress.measure.workers import machine
from regress.measure.workers.launcher import new_seed
from regress.measure.workers.side import LOAD_S, Side
from regress.model.context import Protocol
from regress.model.key import COMPILE_TIME, CaseId
from regress.model.notes import Note
from regress.model.run import Pairs, Row
from regress.progress import Progress


class CompileTimes(Comparison):
    """Each trial has new processes, and both sides compile at once. A program that they share is timed once."""

    def __init__(
        self, sides: Mapping[str, Side], programs: Mapping[CaseId, tuple[set[str], set[str]]], progress: Progress
    ) -> None:
        """`programs` has base's digests and head's. Where base has none, head is timed alone."""
        self._sides, self._progress = sides, progress
        self._programs = {case: {BASE: old, HEAD: new} if old else {HEAD: new} for case, (old, new) in programs.items()}
        self._samples = {case: {name: list[Sample]() for name in own} for case, own in self._programs.items()}
        self._refusals: dict[CaseId, Note] = {}

    def measure(self, wanted: Mapping[CaseId, Wanted], with_base: bool, trials: int, title: str) -> None:
        self._progress.start(title, trials)
        for _ in range(trials):
            cases, seed = [case for case in wanted if case not in self._refusals], new_seed()
            old, new = (
                {each for case in cases for each in self._programs[case].get(name, ())} for name in (BASE, HEAD)
            )
            with self._progress.activity("timing compiles"):
                seconds = self._time({BASE: sorted(old - new), HEAD: sorted(new - old)}, seed)
                seconds |= self._time({HEAD: sorted(old & new)}, seed)
            for case in cases:
                self._keep(case, seconds, seed)
            self._progress.advance()
        self._progress.finish()

    def measurements(self) -> Measurements:
        head, base = [], []
        for case, samples in self._samples.items():
            row = self._row(case, HEAD)
            if old := samples.get(BASE):
                base.append(self._row(case, BASE))
                ratios = tuple(log(ours.value / theirs.value) for ours, theirs in zip(samples[HEAD], old, strict=True))
                row = replace(row, values=(), seeds=(), pairs=Pairs(row.values, ratios, seeds=row.seeds))
            head.append(row)
        return Measurements(head, base)

    def close(self) -> None:
        for side in self._sides.values():
            side.close()

    def _time(self, digests: Mapping[str, Sequence[str]], seed: int) -> dict[str, float]:
        due = {self._sides[name]: own for name, own in digests.items() if own}
        pending, seconds = {}, dict[str, float]()
        for side, own in due.items():
            side.begin_trial(seed, (), ())
            side.prepare()
            side.connection.allow(LOAD_S + len(own) * side.timeout_s)
            request = wire.TimePrograms(list(own), max(1, cores() // len(due)), side.timeout_s)
            pending[side] = side.connection.send(request)
        for side, reply in pending.items():
            try:
                seconds |= {digest: spent for digest, spent in zip(due[side], reply.result(), strict=True) if spent}
            except Failure:
                side.close()
        return seconds

    def _keep(self, case: CaseId, seconds: Mapping[str, float], seed: int) -> None:
        programs = self._programs[case]
        if any(digests - seconds.keys() for digests in programs.values()):
            self._refusals[case] = Note("crashed", "A kernel that compiled before failed when it was timed.")
            return
        for name, digests in programs.items():
            self._samples[case][name].append(Sample(sum(seconds[each] for each in digests), seed=seed))

    def _row(self, case: CaseId, name: str) -> Row:
        side, samples = self._sides[name], self._samples[case][name]
        return Row(
            case.key(COMPILE_TIME),
            values=tuple(sample.value for sample in samples),
            seeds=tuple(sample.seed for sample in samples),
            refusal=(self._refusals.get(case) or (None if samples else NOT_REACHED)) if name == HEAD else None,
            protocol=Protocol({"timer": "back_end_cpu", "method": METHOD}),
            environment=replace(machine.describe(side.tree.environ), software=side.software),
        )
