"""In place of trials: run each case once on a stand-in for a card, and compile what it launches."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Final, TypeVar

from regress.measure import wire
from regress.measure.lockstep.trial import TrialPlan
from regress.measure.process import Failure
from regress.measure.record import BASE, HEAD
from regress.measure.shared.threads import usable_cores
from regress.measure.suite.instructions import count_classes
from regress.measure.suite.rows import METHOD, NOT_REACHED
from regress.measure.suite.session import Session
from regress.measure.trees.own_code import WrongCode
from regress.measure.workers.side import LOAD_S, Side
from regress.model.context import Environment, Protocol, Workload
from regress.model.key import CaseId
from regress.model.launches import REGISTERS, SHARED_MEMORY, SPILL_BYTES, Figures, Launch, benchmark_of
from regress.model.metrics import METRICS
from regress.model.notes import KERNEL_FAULTS, Note
from regress.model.run import Row
from regress.model.structure import Structure
from regress.model.targets import TARGETS
from regress.model.words import counted

_Item = TypeVar("_Item")
_Batch = tuple[CaseId, ...]

#: A request has so many tasks for each core. Progress is shown, and results are kept, after each.
_TASKS_A_CORE: Final = 16
#: So many cases of a benchmark share a fork. A fork and its first use of torch cost more than a usual test.
_LARGEST_BATCH: Final = 16
#: A case runs again when a kernel turns out not to fit, and its fallback may not fit either.
_MOST_RUNS: Final = 8

_NO_KERNEL: Final = Note("declined", "It launches no Triton kernel.")
_UNSETTLED: Final = Note("declined", f"It went on trying kernels that do not fit after {_MOST_RUNS} of them.")
_PROTOCOL: Final = Protocol({"timer": "compiler", "method": METHOD})


def cores() -> int:
    return len(usable_cores()) or 1


class TargetSession(Session):
    """What a side has recorded stays with that side, so that a comparison under another suite need not repeat it."""

    def measure(self, plans: Mapping[CaseId, TrialPlan], names: Sequence[str], trials: int, title: str) -> None:
        self.expect(plans, names)
        sides = [self.sides[name] for name in names]
        due = {side: [case for case in plans if case in side.cases and case not in side.recorded] for side in sides}
        built: dict[str, wire.Built] = {}
        for _ in range(_MOST_RUNS):
            if not any(due.values()):
                break
            found = self._record(due)
            self._compile(found, built)
            due = {side: [] for side in sides}
            for (side, case), recorded in found.items():
                if lost := _lost_compile(recorded, built):
                    side.recorded[case] = _refused(lost), ()
                elif _has_late_fault(recorded, built):
                    due[side].append(case)
                else:
                    side.recorded[case] = recorded, _launches(recorded, built, side)
        for side, cases in due.items():
            side.recorded |= dict.fromkeys(cases, (_refused(_UNSETTLED), ()))

    def rows(self, name: str) -> list[Row]:
        side = self.sides[name]
        maker = "AMD" if TARGETS[side.target].is_amd else "NVIDIA"
        environment = Environment({"gpu": f"{maker} {side.target} (compiler only)"}, side.software)
        records = (each for each in self.records.values() if name in each.sides)
        cases = [each.case for each in records if not (name == BASE and each.unpairable)]
        return [row for case in cases for row in self._rows_of(case, side, environment)]

    def _rows_of(self, case: CaseId, side: Side, environment: Environment) -> Iterator[Row]:
        record, (recorded, launches) = self.records[case], side.recorded.get(case, (_refused(NOT_REACHED), ()))
        refusal = record.side(side.name).refusal or record.unpairable
        refusal = refusal or (Note(*recorded["refusal"]) if recorded["refusal"] else None)
        if not refusal and not any(each.recorded.get(case, (None, ()))[1] for each in self.sides.values()):
            refusal = _NO_KERNEL
        workload = Workload(source=side.cases[case].info["source"])
        loaded = [each.figures for each in launches if each.figures and not each.fault]
        for metric in (SPILL_BYTES,) if refusal else (SPILL_BYTES, REGISTERS, SHARED_MEMORY):
            values = () if refusal else (float(max((getattr(each, metric) for each in loaded), default=0)),)
            unit = METRICS[metric].unit or ""
            row = Row(case.key(metric), unit, values=values, protocol=_PROTOCOL, environment=environment)
            if metric == SPILL_BYTES:
                caveats, structure = tuple(Note(*each) for each in recorded["caveats"]), Structure(launches=launches)
                row = replace(row, refusal=refusal, caveats=caveats, structure=structure, workload=workload)
            yield row

    def _record(self, due: Mapping[Side, Sequence[CaseId]]) -> dict[tuple[Side, CaseId], wire.Recorded]:
        def request(side: Side, batches: Sequence[_Batch]) -> wire.RecordLaunches:
            handles = [[side.cases[case].info["handle"] for case in batch] for batch in batches]
            return wire.RecordLaunches(handles, cores(), side.timeout_s)

        def lost(batch: _Batch, why: Note) -> list[wire.Recorded]:
            return [_refused(why)] * len(batch)

        for side, cases in due.items():
            side.begin_trial(self._seed, cases, ())
        title = f"Running {counted(max(map(len, due.values())), 'case')} for {self.sides[HEAD].target}"
        with self._progress.activity("recording launches"):
            answers = self._ask_all(_batches(due), request, lost, title)
            found = {
                (side, case): each for (side, batch), own in answers for case, each in zip(batch, own, strict=True)
            }
        self._check_code(found)
        return found

    def _compile(self, found: Mapping[tuple[Side, CaseId], wire.Recorded], built: dict[str, wire.Built]) -> None:
        """Each program is compiled by one side that has it. The sides get about as many each."""
        owners: dict[str, list[Side]] = {}
        for (side, _), recorded in found.items():
            for digest in filter(None, (launch["program"] for launch in recorded["launches"])):
                owners.setdefault(digest, []).append(side)
        due: dict[Side, list[str]] = {side: [] for side, _ in found}
        for digest in (each for each in owners if each not in built):
            due[min(owners[digest], key=lambda side: len(due[side]))].append(digest)

        def request(side: Side, digests: Sequence[str]) -> wire.CompilePrograms:
            return wire.CompilePrograms(list(digests), cores(), side.timeout_s)

        def lost(digest: str, why: Note) -> wire.Built:
            return wire.Built(figures=None, fault=list(why), excess=None)

        if count := sum(map(len, due.values())):
            title = f"Compiling {counted(count, 'kernel')} for {self.sides[HEAD].target}"
            with self._progress.activity("compiling"):
                built |= {digest: each for (_, digest), each in self._ask_all(due, request, lost, title)}

    def _ask_all(
        self,
        due: Mapping[Side, Sequence[_Item]],
        request: Callable[[Side, Sequence[_Item]], wire.Request[list[wire.R]]],
        failed: Callable[[_Item, Note], wire.R],
        title: str,
    ) -> Iterator[tuple[tuple[Side, _Item], wire.R]]:
        """Both sides work at once, so that no core is idle while one of them waits for its last task."""
        size = _TASKS_A_CORE * cores()
        self._progress.start(title, sum(map(len, due.values())))
        for start in range(0, max(map(len, due.values())), size):
            parts = {side: items[start : start + size] for side, items in due.items() if items[start:]}
            pending, replies = {}, {}
            for side in parts:
                side.prepare()
            for side, items in parts.items():
                try:
                    side.wait()
                    side.connection.allow(LOAD_S + len(items) * (1 + _LARGEST_BATCH) * side.timeout_s)
                    pending[side] = side.connection.send(request(side, items))
                except Failure as failure:
                    replies[side] = [failed(item, failure.note) for item in items]
            for side, reply in pending.items():
                try:
                    replies[side] = reply.result()
                except Failure as failure:
                    replies[side] = [failed(item, failure.note) for item in parts[side]]
            for side, items in parts.items():
                for item, answer in zip(items, replies[side], strict=True):
                    self._progress.advance()
                    yield (side, item), answer
        self._progress.finish()

    def _check_code(self, found: Mapping[tuple[Side, CaseId], wire.Recorded]) -> None:
        """Each side must have run its own commit's code."""
        sides = [side for side in self.sides.values() if side.is_current]
        origins = {side.name: side.ask(wire.ListOrigins()) for side in sides}
        for (side, _), recorded in found.items():
            if side in sides:
                origins[side.name]["modules"] |= recorded["modules"]
        try:
            self._check_origins(origins)
        except WrongCode as fault:
            for record in (self.records[case] for _, case in found):
                if fault.in_head:
                    record.side(HEAD).refusal = fault.note
                else:
                    record.unpairable = fault.note


def _batches(due: Mapping[Side, Sequence[CaseId]]) -> dict[Side, list[_Batch]]:
    """Both sides get the same batches, so that what a case leaves behind for the next is alike on both."""
    sides: dict[CaseId, tuple[Side, ...]] = {}
    for side, cases in due.items():
        sides |= {case: (*sides.get(case, ()), side) for case in cases}
    groups: dict[tuple[tuple[Side, ...], CaseId], list[CaseId]] = {}
    for case, own in sides.items():
        groups.setdefault((own, benchmark_of(case)), []).append(case)
    size = max(1, min(_LARGEST_BATCH, len(sides) // (2 * cores())))
    batches = [tuple(cases[start : start + size]) for cases in groups.values() for start in range(0, len(cases), size)]
    return {side: [batch for batch in batches if side in sides[batch[0]]] for side in due}


def _refused(why: Note) -> wire.Recorded:
    return wire.Recorded(launches=[], refusal=list(why), caveats=[], modules={})


def _lost_compile(recorded: wire.Recorded, built: Mapping[str, wire.Built]) -> Note | None:
    """A compile that gave no answer, as when its listing cannot be read. No autotuner may pass over that."""
    faults = ((each["name"], built[each["program"]]["fault"]) for each in recorded["launches"] if each["program"])
    lost = (Note(fault[0], f"{name}: {fault[1]}") for name, fault in faults if fault and fault[0] not in KERNEL_FAULTS)
    return next(lost, None)


def _has_late_fault(recorded: wire.Recorded, built: Mapping[str, wire.Built]) -> bool:
    """Whether a launch went ahead where a card would have raised."""
    return any(
        each["program"] and not each["fault"] and built[each["program"]]["fault"] for each in recorded["launches"]
    )


def _launches(recorded: wire.Recorded, built: Mapping[str, wire.Built], side: Side) -> tuple[Launch, ...]:
    def launch(said: wire.Launched) -> Launch:
        digest, figures = said["program"] or "", None
        if digest and (read := built[digest]["figures"]):
            packed, classes = _listing(side.programs / f"{digest}.txt")
            occupancy = TARGETS[side.target].occupancy(read["registers"], read["shared_memory"], read["warps"])
            more = {"instruction_classes": classes, "occupancy": occupancy, "packed_listing": packed}
            figures = Figures(**read, grid=tuple(said["grid"]), program=digest, **more)  # type: ignore[arg-type]
        fault = Note(*said["fault"]) if said["fault"] else None
        return Launch(said["name"], said["arguments"], said["file"], said["line"], said["config"], figures, fault)

    return tuple(map(launch, recorded["launches"]))


@lru_cache(maxsize=4096)
def _listing(file: Path) -> tuple[bytes, dict[str, int]]:
    listing = file.read_bytes()
    return zlib.compress(listing, 1), count_classes(listing.decode())
