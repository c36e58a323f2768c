"""One trial of one case, on one side or on two in lockstep."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import exp, log
from typing import Final, NamedTuple

from regress.measure.processes import machine
from regress.measure.processes.connection import Reply
from regress.measure.processes.worker import Worker
from regress.measure.record import BASE, HEAD, CaseRecord, Pair
from regress.measure.trial import samples, set_up, slices
from regress.measure.trial.latency import PrecisionGoal, TimedFunction, take_turns
from regress.measure.trial.lockstep import Participant, TurnLock
from regress.measure.trial.samples import Sample
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, LATENCY
from regress.model.notes import Note

#: A first call this long, and this many times a later one, compiled something, although no known compiler ran.
LONG_FIRST_CALL_S: Final = 0.05
LONG_FIRST_CALL_RATIO: Final = 20
UNKNOWN_COMPILER: Final = Note(
    "unknown_compiler", "No known compiler ran: the compile time is a slow first call, whose caches may not be empty."
)

#: A set-up that takes more memory than this does not fit in a core's caches.
LARGE_BYTES: Final = 8 << 20


class TrialPlan(NamedTuple):
    latency: bool
    compile_time: bool
    phases_only: bool = False  #: A cold compile that is not sliced, for the compiler's own clocks. It gives no value.
    effort: PrecisionGoal = PrecisionGoal()


class RestartTrial(Exception):
    """The trial has learnt how the case must be run, such as with a primed toolchain, and is to start over."""


class SidesDoNotFit(Exception):
    """The second side would not fit in memory beside the first."""


@dataclass
class _TrialResult:
    """What one side gave. It enters the record only when the whole trial has succeeded."""

    samples: dict[str, Sample] = field(default_factory=dict)
    first: Reply = field(default_factory=dict)
    facts: Reply = field(default_factory=dict)
    compiles: bool = False
    shares_inputs: bool = False


class Trial:
    def __init__(self, record: CaseRecord, sides: Sequence[Worker], wanted: TrialPlan, rng: random.Random) -> None:
        self.seats = [Participant(side) for side in sides]
        self._record = record
        self._wanted = wanted
        self._rng = rng
        self._seed = rng.getrandbits(32)
        self._floor = TurnLock()
        self._entered: list[Participant] = []
        self._found = {seat: _TrialResult() for seat in self.seats}
        self._log_ratio = 0.0

    def run(self, check_origins: Callable[[Mapping[str, Reply]], None]) -> None:
        """Raises Failure, which one of `seats` then holds."""
        try:
            self._measure(check_origins)
            self._leave()
            if any(found.compiles for found in self._found.values()) and not self._wanted.phases_only:
                self._first_calls("warm")
                self._leave()
            self._verify()
        except Exception:
            self._leave()
            raise
        self._commit()

    def _measure(self, check_origins: Callable[[Mapping[str, Reply]], None]) -> None:
        self._first_calls("cold" if self._wanted.compile_time else "any")
        if not all(self._record.side(seat.name).facts for seat in self.seats):
            check_origins({seat.name: self._floor.give(seat).ask("origins") for seat in self.seats})
        if self._wanted.latency:
            self._latency()
        for seat, found in self._found.items():
            inspect = not self._record.side(seat.name).facts
            found.facts = self._floor.give(seat).ask("facts", inspect=inspect)
            if self._wanted.compile_time:
                found.compiles = self._compiles(seat, found)

    def _verify(self) -> None:
        """Once a job, from a new set-up: a wrong kernel that overwrites its input misleads the reference after it."""
        for seat, found in self._found.items():
            if found.shares_inputs and not self._record.side(seat.name).facts:
                seat.side.prepare(untouched=False)
                with seat.blamed():
                    seat.side.wait()
                self._enter(self._floor.give(seat), "any").receive()
                seat.ask("verify")
                self._leave()

    def _first_calls(self, cache: str) -> None:
        replies = self._set_up(cache)
        sliced = cache != "any" and len(self.seats) > 1 and not self._wanted.phases_only
        sliced = sliced and all(reply["sliceable"] for reply in replies)
        if sliced:
            seconds = slices.first_calls(self.seats, self._floor, self._rng)
        else:
            seconds = [self._floor.give(seat).ask("first_call")["seconds"] for seat in self.seats]
        replies = [self._floor.give(seat).ask("after_first_call", cache=cache) for seat in self.seats]
        self._prime_if([reply["toolchain"] and reply["compiled"] for reply in replies], cache)
        for found, took, reply in zip(self._found.values(), seconds, replies, strict=True):
            if cache == "warm":
                found.samples[COMPILE_TIME_WARM] = Sample(took)
                found.first["refusals"] |= reply["refusals"]
                found.facts["warm_caches"] = reply["caches"]
            elif cache == "cold":
                found.first = {**reply, "phases": {}} if sliced else reply
                found.samples[COMPILE_TIME] = Sample(took)
                found.samples.update({name: Sample(value) for name, value in reply.get("metrics", {}).items()})

    def _set_up(self, cache: str) -> list[Reply]:
        for seat in self.seats:
            seat.side.prepare(untouched=cache != "any")
        for seat in self.seats:
            with seat.blamed():
                seat.side.wait()
        replies = self._set_up_together(cache) if self._record.large else self._set_up_in_turn(cache)
        if cache == "cold":
            self._prime_if([reply["toolchain"] for reply in replies], cache)
        return replies

    def _set_up_in_turn(self, cache: str) -> list[Reply]:
        first, *others = self.seats
        before = machine.memory_bytes(first.side.channel.pid)
        replies = [self._enter(self._floor.give(first), cache).receive()]
        for seat in others:
            held, free = machine.memory_bytes(first.side.channel.pid), machine.free_memory_bytes()
            if free is not None and held > free:
                raise SidesDoNotFit
            replies.append(self._enter(self._floor.give(seat), cache).receive())
            imports_compiler = replies[0]["toolchain"] and not first.side.is_primed
            if held - before > LARGE_BYTES and not imports_compiler and all(reply["sliceable"] for reply in replies):
                self._record.large = True
                raise RestartTrial
        return replies

    def _set_up_together(self, cache: str) -> list[Reply]:
        return set_up.finish([self._enter(self._floor.give(seat), cache) for seat in self.seats], self._floor)

    def _enter(self, seat: Participant, cache: str) -> Participant:
        self._entered.append(seat)
        with seat.blamed():
            seat.side.enter(self._record.key, self._seed, cold=cache == "cold", measures_compile=cache != "any")
        return seat

    def _prime_if(self, needed: Sequence[bool], cache: str) -> None:
        changed = [seat.side.want_toolchain() for seat, need in zip(self.seats, needed, strict=True) if need]
        if any(changed) and cache == "cold":
            raise RestartTrial

    def _latency(self) -> None:
        replies = {seat: self._floor.give(seat).ask("before_timing") for seat in self.seats}
        series = take_turns([TimedFunction(seat) for seat in self.seats], self._floor, self._rng, self._wanted.effort)
        for seat, own in zip(self.seats, series, strict=True):
            self._found[seat].samples[LATENCY] = Sample(own.value(), own.total())
            self._found[seat].shares_inputs = replies[seat]["shares_inputs"]
        if len(self.seats) > 1:
            by_name = {seat.name: own for seat, own in zip(self.seats, series, strict=True)}
            self._log_ratio = samples.log_ratio(by_name[BASE], by_name[HEAD])
        for seat in self.seats:
            if replies[seat]["reference"] and (seat.name == HEAD or len(self.seats) == 1):
                self._reference(seat)

    def _reference(self, seat: Participant) -> None:
        """After the case's own blocks, so that an edit to the reference cannot move its latency."""
        own, reference = take_turns(
            [TimedFunction(seat), TimedFunction(seat, reference=True)], self._floor, self._rng, PrecisionGoal()
        )
        sample = self._found[seat].samples[LATENCY]
        speedup = exp(samples.log_ratio(own, reference))
        self._found[seat].samples[LATENCY] = replace(sample, reference=sample.value * speedup)

    def _compiles(self, seat: Participant, found: _TrialResult) -> bool:
        if found.first["compiled"]:
            return True
        if LATENCY not in found.samples:
            return self._record.side(seat.name).has_compile
        least = max(LONG_FIRST_CALL_S, LONG_FIRST_CALL_RATIO * found.samples[LATENCY].value)
        return not found.first["on_device"] and found.samples[COMPILE_TIME].value >= least

    def _leave(self) -> None:
        while self._entered:
            seat = self._entered.pop()
            seat.side.leave(failed=seat.failure is not None)
        self._floor = TurnLock()

    def _commit(self) -> None:
        for seat, found in self._found.items():
            side = self._record.side(seat.name)
            if found.first.get("phases"):
                side.phases.append(found.first["phases"])
            if self._wanted.phases_only:
                continue
            side.facts = {**found.facts, **side.facts}
            side.refusals.update({name: Note(*note) for name, note in found.first.get("refusals", {}).items()})
            side.caveats.update({note.code: note for note in seat.caveats})
            if self._wanted.compile_time:
                side.compiles.append(found.compiles)
            if found.compiles and not found.first["compiled"]:
                side.caveats[UNKNOWN_COMPILER.code] = UNKNOWN_COMPILER
        if not self._wanted.phases_only:
            self._commit_samples({seat.name: found.samples for seat, found in self._found.items()})

    def _commit_samples(self, found: Mapping[str, Mapping[str, Sample]]) -> None:
        shared = set(found.get(BASE, ())) & set(found.get(HEAD, ()))
        for metric in shared:
            base, head = found[BASE][metric], found[HEAD][metric]
            ratio = self._log_ratio if metric == LATENCY else log(head.value / base.value)
            self._record.pairs[metric].append(Pair(base, head, ratio))
        for name, each in found.items():
            for metric in each.keys() - shared:
                self._record.side(name).alone[metric].append(each[metric])
