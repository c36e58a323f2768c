"""Lets process groups take turns, so that both sides meet the same noise.

Only one side runs at a time. The other is frozen, since even idle OpenMP threads spin. A call that is short takes its
turn in blocks of calls (`blocks.py`). Work that cannot be cut into calls, such as a compile or a whole program, is
*sliced*: both sides begin it, and their process groups run in turn on one core until it ends.
"""

from __future__ import annotations

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Final, Generic, TypeVar

from regress.measure.process import Failure
from regress.measure.shared import threads
from regress.measure.wire import Pin, Request
from regress.measure.workers import machine
from regress.measure.workers.connection import Connection, Pending
from regress.measure.workers.side import Side
from regress.model.notes import Note

R = TypeVar("R")

SLICE_S: Final = 0.02

#: During its set-up, a side takes about a megabyte of new pages in this time.
SET_UP_SLICE_S: Final = 0.0003

NOT_FROZEN = Note("not_frozen", "The idle side could not be frozen, so its threads may have disturbed the other.")
NOT_PINNED = Note("not_pinned", "The sides could not be pinned to the same cores, so small changes are harder to see.")


class Participant:
    """One side's part in one trial of one case."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.name = side.name
        self.failure: Failure | None = None
        self.caveats: list[Note] = []

    @property
    def connection(self) -> Connection:
        return self.side.connection

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Record a failure within the block as this side's, and let it end the trial."""
        try:
            yield
        except Failure as failure:
            self.failure = failure
            raise

    def ask(self, request: Request[R]) -> R:
        return self.result(self.connection.send(request))

    def result(self, pending: Pending[R]) -> R:
        with self.blame():
            return pending.result()


class TurnLock:
    def __init__(self) -> None:
        self._holder: Participant | None = None

    def give(self, participant: Participant) -> Participant:
        """Freeze whoever ran last, and let `participant` run."""
        if participant is not self._holder:
            if self._holder is not None and not self._holder.connection.freeze():
                participant.caveats.append(NOT_FROZEN)
            participant.connection.thaw()
            self._holder = participant
        return participant


class RecordedTurns(TurnLock):
    """Notes when each side was frozen, by `perf_counter`, which is one clock for all processes."""

    def __init__(self, lock: TurnLock) -> None:
        self._lock, self._turns = lock, list[tuple[Participant, float]]()

    def give(self, participant: Participant) -> Participant:
        self._turns.append((participant, time.perf_counter()))
        return self._lock.give(participant)

    def frozen(self, participant: Participant) -> list[list[float]]:
        return [[start, end] for (holder, start), (_, end) in pairwise(self._turns) if holder is not participant]


def balanced(rounds: int, rng: random.Random) -> list[bool]:
    """For each round, whether the order is reversed. Every two rounds have both orders, so that a trend cancels."""
    flips = [rng.random() < 0.5 for _ in range(ceil(rounds / 2))]
    return [order for flip in flips for order in (flip, not flip)][:rounds]


@dataclass
class Sliced(Generic[R]):
    pending: Pending[R]
    seconds: float = 0.0  #: The sum of its turns.
    turns: int = 0


def in_slices(
    participants: Sequence[Participant], request: Request[R], turn: TurnLock, rng: random.Random
) -> dict[Participant, Sliced[R]]:
    """Let all answer `request` at once, in turns."""
    cores = threads.allowed_cores()
    core = [rng.choice(cores)] if cores else []
    work: dict[Participant, Sliced[R]] = {}
    running = list(participants)
    while running:
        for participant in list(running):
            turn.give(participant)
            start = time.perf_counter()
            if participant not in work:
                work[participant] = Sliced(participant.connection.send(request))
            own = work[participant]
            is_done = _take_turn(participant, own.pending)
            own.seconds, own.turns = own.seconds + time.perf_counter() - start, own.turns + 1
            if is_done:
                participant.result(own.pending)
                running.remove(participant)
            # Only work that goes on is pinned: most first calls compile nothing, and may size a pool by the cores.
            elif own.turns == 1 and not threads.pin([participant.connection.pid], [core]):
                participant.caveats.append(NOT_PINNED)
    for participant in participants:
        turn.give(participant).ask(Pin([]))
    return work


def interleave(begun: Mapping[Participant, Pending[R]], turn: TurnLock) -> None:
    """Run set-ups in very short turns on one core, until all have answered or failed.

    Linux hands out its most scattered pages first, from a list for each core, and a memory-bound kernel ran up to 20%
    slower on those. Set up one after the other, two sides with the same code would differ by as much.
    """
    cores, running = threads.allowed_cores(), dict(begun)
    with threads.confine(0, cores[:-1]):
        while running:
            for participant, pending in list(running.items()):
                # It is pinned only while it wakes: a set-up that saw one core would size its thread pools for one.
                with threads.confine(participant.connection.pid, cores[-1:]):
                    turn.give(participant)
                with suppress(Failure), participant.blame():
                    pending.is_done(SET_UP_SLICE_S)
                if participant.failure or pending.message is not None:
                    del running[participant]


def _take_turn(participant: Participant, pending: Pending[R]) -> bool:
    """A side that only sleeps keeps its turn: its sleep would pass while it was frozen, and go uncounted."""
    with participant.blame():
        while not (is_done := pending.is_done(SLICE_S)) and machine.only_waits(participant.connection.pid):
            pass
    return is_done
