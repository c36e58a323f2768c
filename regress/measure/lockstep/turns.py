"""Lets process groups take turns, so that both sides meet the same noise.

Only one side runs at a time. The other is frozen, since even idle OpenMP threads spin. A call that is short takes its
turn in blocks of calls (`blocks.py`). Work that cannot be cut into calls, such as a compile or a whole program, is
*sliced*: both sides begin it, and their process groups run in turn on one core until it ends.
"""

from __future__ import annotations

import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Final, Generic

from regress.measure.process import Failure
from regress.measure.shared import threads
from regress.measure.wire import Pin, R, Request
from regress.measure.workers import machine
from regress.measure.workers.connection import Pending
from regress.measure.workers.side import Side
from regress.model.notes import Note

SLICE_S: Final = 0.02

#: During its set-up, a side takes about a megabyte of new pages in this time.
SET_UP_SLICE_S: Final = 0.0003

NOT_FROZEN = Note("not_frozen", "The idle side could not be frozen, so its threads may have disturbed the other.")
NOT_PINNED = Note("not_pinned", "The sides could not be pinned to the same cores, so small changes are harder to see.")


class TurnLock:
    def __init__(self) -> None:
        self._holder: Side | None = None

    def give(self, side: Side) -> Side:
        """Freeze whoever ran last, and let `side` run."""
        if side is not self._holder:
            if self._holder is not None and not self._holder.connection.freeze():
                side.trial_caveats.append(NOT_FROZEN)
            side.connection.thaw()
            self._holder = side
        return side


class RecordedTurns(TurnLock):
    """Notes when each side was frozen, by `perf_counter`, which is one clock for all processes."""

    def __init__(self, lock: TurnLock) -> None:
        self._lock, self._turns = lock, list[tuple[Side, float]]()

    def give(self, side: Side) -> Side:
        self._turns.append((side, time.perf_counter()))
        return self._lock.give(side)

    def frozen_spans(self, side: Side) -> list[list[float]]:
        return [[start, end] for (holder, start), (_, end) in pairwise(self._turns) if holder is not side]


def balanced_order(rounds: int, rng: random.Random) -> list[bool]:
    """For each round, whether the order is reversed. Every two rounds have both orders, so that a trend cancels."""
    flips = [rng.random() < 0.5 for _ in range(ceil(rounds / 2))]
    return [order for flip in flips for order in (flip, not flip)][:rounds]


@dataclass
class SlicedWork(Generic[R]):
    pending: Pending[R]
    seconds: float = 0.0  #: The sum of its turns.
    turns: int = 0


def in_slices(
    sides: Sequence[Side], request: Request[R], turn: TurnLock, rng: random.Random
) -> dict[Side, SlicedWork[R]]:
    """Send `request` to all sides, and let them work on it in turns on one core."""
    cores = threads.allowed_cores()
    core = [rng.choice(cores)] if cores else []
    work: dict[Side, SlicedWork[R]] = {}
    running = list(sides)
    while running:
        for side in list(running):
            turn.give(side)
            start = time.perf_counter()
            if side not in work:
                work[side] = SlicedWork(side.connection.send(request))
            own = work[side]
            is_done = _take_turn(side, own.pending)
            own.seconds, own.turns = own.seconds + time.perf_counter() - start, own.turns + 1
            if is_done:
                side.result(own.pending)
                running.remove(side)
            # Only work that goes on is pinned: most first calls compile nothing, and may size a pool by the cores.
            elif own.turns == 1 and not threads.pin([side.connection.pid], [core]):
                side.trial_caveats.append(NOT_PINNED)
    for side in sides:
        turn.give(side).ask(Pin([]))
    return work


def interleave(begun: Mapping[Side, Pending[R]], turn: TurnLock, slice_s: float) -> None:
    """Run set-ups in turns on one core, until all have answered or failed.

    Linux hands out its most scattered pages first, from a list for each core, and a memory-bound kernel ran up to 20%
    slower on those. Set up one after the other, two sides with the same code would differ by as much.
    """
    cores, running = threads.allowed_cores(), dict(begun)
    with threads.confine(0, cores[:-1]):
        while running:
            for side, pending in list(running.items()):
                # It is pinned only while it wakes: a set-up that saw one core would size its thread pools for one.
                with threads.confine(side.connection.pid, cores[-1:]):
                    turn.give(side)
                with suppress(Failure), side.blame():
                    pending.is_done(slice_s)
                if side.failure or pending.message is not None:
                    del running[side]


def _take_turn(side: Side, pending: Pending[R]) -> bool:
    """A side that only sleeps keeps its turn: its sleep would pass while it was frozen, and go uncounted."""
    with side.blame():
        while not (is_done := pending.is_done(SLICE_S)) and machine.only_waits(side.connection.pid):
            pass
    return is_done
