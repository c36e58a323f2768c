"""One trial of one case, on one side or on two in lockstep.

A trial is a list of *passes*. A pass is a function that takes the `Trial`, asks its sides for something, and
writes what it learns into their results. It works on the case as the pass before left it, or calls `Trial.enter` for
a new set-up. Results reach the case's record only if every pass succeeds.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf, log
from typing import Final, NamedTuple

from regress.measure.lockstep.turns import SET_UP_SLICE_S, SLICE_S, RecordedTurns, TurnLock, interleave
from regress.measure.process import Failure
from regress.measure.record import BASE, HEAD, CaseRecord, Pair, Pairing, Sample, Tuning
from regress.measure.shared import resources
from regress.measure.wire import (
    CacheState,
    Checked,
    Facts,
    FirstCallReport,
    Origins,
    R,
    Ready,
    Request,
    Subject,
    TearDown,
)
from regress.measure.workers import machine
from regress.measure.workers.connection import Pending
from regress.measure.workers.side import STARTING, Side
from regress.model.causes import Profile
from regress.model.key import LATENCY
from regress.model.metrics import metric_named
from regress.model.notes import Note
from regress.progress import Progress
from regress.reaper import OutOfTime

#: A set-up that takes more memory than this does not fit in a core's caches.
LARGE_BYTES: Final = 8 << 20

#: A set-up is dear if, with the first call, it takes this long on a side, and this share of its trial.
DEAR_S: Final = 1.0
DEAR_SHARE: Final = 0.75

#: A first call may import or compile. So head's stands for its speed only if it takes this long, and so many of base's.
_HANGS_S: Final = 1.0
_HANGS_TIMES: Final = 10

Pass = Callable[["Trial"], None]


class PrecisionGoal(NamedTuple):
    """Two sides get more rounds until their log ratio's standard error is `precision`, or `patience_s` is over."""

    precision: float = inf
    patience_s: float = 0.0


class TrialPlan(NamedTuple):
    passes: tuple[Pass, ...]
    metrics: Collection[str] = ()
    goal: PrecisionGoal = PrecisionGoal()
    explains: bool = False  #: It gives no value to test, so it may reuse the last trial's workers.
    repeat: Pass | None = None  #: If the set-up is dear, this gives the next trial too, from the same set-up.


class Restart(Exception):
    """The trial has learnt how the case must be run, and is to start over. The message says why."""


class SidesDoNotFit(Exception):
    """The second side would not fit in memory beside the first."""


class FirstCallResult(NamedTuple):
    seconds: float
    report: FirstCallReport
    was_sliced: bool


@dataclass
class TrialResult:
    """What one side gave."""

    samples: dict[str, Sample] = field(default_factory=dict)  #: By metric.
    refusals: dict[str, Note] = field(default_factory=dict)
    counters: dict[str, dict[str, int]] = field(default_factory=dict)
    phases: dict[str, float] = field(default_factory=dict)
    first_call: FirstCallResult | None = None  #: None for a program or a quantity.
    compiles: bool | None = None  #: None unless a cold first call was measured.
    facts: Facts | None = None
    checked: Checked | None = None  #: None unless calls were timed.


class Trial:
    def __init__(
        self,
        record: CaseRecord,
        sides: Sequence[Side],
        plan: TrialPlan,
        rng: random.Random,
        check_origins: Callable[[Mapping[str, Origins]], None],
        progress: Progress,
    ) -> None:
        self.record, self.plan, self.rng, self.check_origins = record, plan, rng, check_origins
        self.progress = progress
        self.sides = list(sides)
        for side in sides:
            side.failure, side.trial_caveats = None, []
        self.results = {side: TrialResult() for side in sides}
        self.log_ratios: dict[str, float] = {}  #: By metric. Without one, the ratio of the two values is used.
        self.warm_up_s: dict[Side, float] = {}  #: What a call took in the warm-up, or in a first call that hung.
        self.ready: dict[Side, Ready] = {}  #: The sides that have the case set up now.
        self.turn = TurnLock()
        self.frozen_in_set_up: dict[Side, list[list[float]]] = {}  #: Empty unless the set-ups took turns.
        self.profiles_set_up = False
        self.is_repeat = False  #: The set-up has given one trial, and now gives a second.
        self._entered: list[Side] = []

    @property
    def subject(self) -> Subject:
        return next(iter(self.ready.values()))["subject"]

    @property
    def is_sliceable(self) -> bool:
        return all(ready["sliceable"] for ready in self.ready.values())

    def ask(self, side: Side, request: Request[R]) -> R:
        """Give a side the turn, and wait for its reply."""
        return self.turn.give(side).ask(request)

    def ask_each(self, request: Request[R]) -> dict[Side, R]:
        return {side: self.ask(side, request) for side in self.sides}

    def first_runs(self, run: Callable[[Side], R]) -> dict[Side, R]:
        """Untimed, and base's first. If head's then uses the budget up, that is known to be head's doing."""
        found, took = {}, {}
        try:
            for side in sorted(self.sides, key=lambda side: side.name == HEAD):
                start = time.monotonic()
                try:
                    found[side] = run(side)
                finally:
                    took[side] = time.monotonic() - start
        finally:
            base_s, *head_s = took.values()
            if head_s and head_s[0] > max(_HANGS_S, _HANGS_TIMES * base_s) and self.record.metric == LATENCY:
                self.warm_up_s = took
        return {side: found[side] for side in self.sides}

    def ask_all_at_once(self, request: Request[None]) -> None:
        """For work of regress's own, which runs none of the case's code."""
        self.turn = TurnLock()
        for side in self.sides:
            side.connection.thaw()
        for side, pending in [(side, side.connection.send(request)) for side in self.sides]:
            side.result(pending)

    def profile(self, side: Side, metric: str | None = None) -> Profile:
        return self.record.side(side.name).profiles[metric or self.record.metric]

    def is_first(self, side: Side) -> bool:
        """Whether this is the side's first trial of the case."""
        return self.record.side(side.name).facts is None

    def run(self) -> None:
        """If this raises Failure, the side that caused it has it as its `failure`."""
        found = [(self.results, self.log_ratios)]
        try:
            if self._is_dear(self._run_passes()) and self.plan.repeat:
                self.results = {side: TrialResult(checked=each.checked) for side, each in self.results.items()}
                self.log_ratios, self.is_repeat = {}, True
                found.append((self.results, self.log_ratios))
                self.plan.repeat(self)
            self.leave()
        except Exception as error:
            if isinstance(error, OutOfTime) and len(self.warm_up_s) > 1 and not self.record.pairs[LATENCY]:
                # A gross slowdown uses the budget up. It must not pass for that reason.
                self._commit_samples({side.name: {LATENCY: Sample(s)} for side, s in self.warm_up_s.items()}, {})
            blamed = {side: side.failure for side in self.sides}
            with suppress(Failure):
                self.leave()
            for side, failure in blamed.items():  # A failure while leaving only follows from the first.
                side.failure = failure
            raise
        for results, log_ratios in found:
            self._commit(results, log_ratios)

    def enter(self, cache: CacheState, sides: Sequence[Side] | None = None, *, may_slice: bool = True) -> None:
        """Set the case up afresh."""
        self.frozen_in_set_up = {}
        sides = sides or self.sides
        self.leave()
        self._start_processes(sides)
        with self.progress.activity("setting cases up"):
            try:
                is_timed = self.record.slices_set_up and cache in ("cold", "warm")
                together = may_slice and (is_timed or self.record.pairing == Pairing.INTERLEAVED) and len(sides) > 1
                (self._set_up_together if together else self._set_up_in_turn)(sides, cache)
            except Failure:
                self._require_sound_imports(sides)  # An inherited package may have caused the failure.
                raise
        self._require_sound_imports(sides)
        for side, ready in self.ready.items():
            if ready["subject"] != self.subject:
                with side.blame():
                    raise Failure("declined", "one side times a function and the other a program")

    def leave(self) -> None:
        """Tear the case down, which may fail, and end its processes."""
        try:
            self._tear_down()
        finally:
            entered, self._entered, leaving = self._entered, [], []
            for side in entered:
                side.trial_caveats += side.connection.caveats
                side.connection.caveats.clear()
                is_open = self.ready.pop(side, None) is not None
                leaving.append(side.begin_leaving(discard=is_open or side.failure is not None))
            for side, pending in zip(entered, leaving, strict=True):
                if pending is not None:
                    side.finish_leaving(pending)
            self.turn = TurnLock()

    def prime(self, replies: Mapping[Side, Ready | FirstCallReport], *, restart: bool) -> None:
        """Have the replies' compilers primed from now on. With `restart`, start over if a worker lacked one."""
        lacked = False
        for side, reply in replies.items():
            self.record.side(side.name).compilers.update(reply["to_prime"])
            lacked |= side.want_primed(reply["to_prime"])
        if lacked and restart:
            raise Restart("a compiler had to be primed")

    def _run_passes(self) -> list[float]:
        """Returns the seconds of each, without the start of workers. The first pass sets the case up."""
        marks = [self.progress.seconds_without(STARTING)]
        for each in self.plan.passes:
            each(self)
            marks.append(self.progress.seconds_without(STARTING))
        return [end - start for start, end in pairwise(marks)]

    def _is_dear(self, seconds: Sequence[float]) -> bool:
        """Whether both sides still have a set-up that took most of these passes' time."""
        is_set_up = len(self.ready) > 1 and self.subject == "calls"
        return is_set_up and seconds[0] > max(DEAR_S * len(self.sides), DEAR_SHARE * sum(seconds))

    def _start_processes(self, sides: Sequence[Side]) -> None:
        with self.progress.activity(STARTING):
            # A fork has its server's hash seed, so it cannot be paired with a new interpreter.
            may_fork = all(side.worker.is_fork for side in sides if side.is_current)
            for side in sides:
                side.prepare(may_fork=may_fork)
            for side in sides:
                with side.blame():
                    side.wait()
            if not all(side.is_current for side in sides):
                raise Restart("the sides came from different fork servers")
        with self.progress.activity("setting cases up"):
            self._entered = list(sides)  # Forking takes a while, so both sides do it at once.
            for side, entering in [(each, each.begin_entering()) for each in sides]:
                with side.blame():
                    side.finish_entering(entering)

    def _tear_down(self) -> None:
        for side in [each for each in self.ready if each.connection.alive and not each.connection.pending]:
            if side.failure is None:
                self.ask(side, TearDown())
                del self.ready[side]

    def _require_sound_imports(self, sides: Sequence[Side]) -> None:
        are_sound = [side.report_imports(in_case=True) for side in sides]
        if not all(are_sound):
            raise Restart("a worker inherited a package that it must import itself")

    def _set_up_in_turn(self, sides: Sequence[Side], cache: CacheState) -> None:
        first, *others = sides
        before = machine.memory_bytes(first.connection.pid)
        self.ready[first] = first.result(self._begin(first, cache))
        for side in others:
            held, free = machine.memory_bytes(first.connection.pid), resources.free_bytes()
            if free is not None and held > free:
                raise SidesDoNotFit
            self.ready[side] = side.result(self._begin(side, cache))
            # Memory that went to imports says nothing about the size of the case's data.
            imports = first.compilers_to_prime(self.ready[first]["to_prime"]) or any(
                each["seconds"] > 0.1 for each in first.connection.imports
            )
            is_large = held - before > LARGE_BYTES and not imports and self.record.pairing == Pairing.TOGETHER
            if is_large and self.is_sliceable:
                self.record.pairing = Pairing.INTERLEAVED
                raise Restart("its set-up takes much memory")

    def _set_up_together(self, sides: Sequence[Side], cache: CacheState) -> None:
        begun = {side: self._begin(side, cache) for side in sides}
        turns = RecordedTurns(self.turn)
        interleave(begun, turns, SET_UP_SLICE_S if self.record.pairing == Pairing.INTERLEAVED else SLICE_S)
        self.frozen_in_set_up = {side: turns.frozen_spans(side) for side in sides}
        for side, pending in begun.items():
            with suppress(Failure):
                if side.failure is None:
                    self.ready[side] = side.result(pending)
        for side in sides:
            if side.failure is not None:
                raise side.failure

    def _begin(self, side: Side, cache: CacheState) -> Pending[Ready]:
        self.turn.give(side)
        empty = cache == "cold" or (cache == "any" and self.record.tuning == Tuning.EVERY_TRIAL)
        with side.blame():
            is_timed, profiles = cache in ("cold", "warm"), self.profiles_set_up
            return side.set_up(self.record.case, empty_cache=empty, measures_compile=is_timed, profiles=profiles)

    def _commit(self, results: Mapping[Side, TrialResult], log_ratios: Mapping[str, float]) -> None:
        for side, result in results.items():
            kept = self.record.side(side.name)
            kept.phases += [result.phases] if result.phases else []
            result.samples = {metric: replace(sample, seed=side.hash_seed) for metric, sample in result.samples.items()}
            if not self.plan.explains:
                kept.facts = kept.facts or result.facts
                kept.counters = result.counters | kept.counters
                kept.refusals |= result.refusals
                kept.caveats |= {note.code: note for note in side.trial_caveats}
                kept.compiles += [] if result.compiles is None else [result.compiles]
        if not self.plan.explains:
            self._commit_samples({side.name: result.samples for side, result in results.items()}, log_ratios)

    def _commit_samples(self, found: Mapping[str, Mapping[str, Sample]], log_ratios: Mapping[str, float]) -> None:
        """Only times are stored as pairs. A size or a count may be zero, and does not drift with the machine."""
        both = found.get(BASE, {}).keys() & found.get(HEAD, {}).keys()
        paired = {metric for metric in both if metric in log_ratios or metric_named(metric).unit == "s"}
        paired = {metric for metric in paired if all(samples[metric].value > 0 for samples in found.values())}
        for metric in paired:
            base, head = found[BASE][metric], found[HEAD][metric]
            ratio = log_ratios.get(metric, log(head.value / base.value))
            self.record.pairs[metric].append(Pair(base, head, ratio, any(side.inherits for side in self.sides)))
        for name, samples in found.items():
            for metric in samples.keys() - paired:
                self.record.side(name).alone[metric].append(samples[metric])
