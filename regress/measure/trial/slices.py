"""Lockstep for compile time: both sides make their first call at once, and run in turn on one core."""

from __future__ import annotations

import random
import time
from collections.abc import Sequence
from typing import Final

from regress.measure.processes import machine
from regress.measure.processes.connection import Reply
from regress.measure.trial.lockstep import NOT_PINNED, Participant, TurnLock
from regress.measure.worker import scheduler

SLICE_S: Final = 0.02


def first_calls(seats: Sequence[Participant], floor: TurnLock, rng: random.Random) -> list[float]:
    """For each seat, the sum of its turns."""
    cores = scheduler.allowed_cores()
    core = [rng.choice(cores)] if cores else []
    spent = dict.fromkeys(seats, 0.0)
    running = list(seats)
    while running:
        for seat in list(running):
            floor.give(seat)
            start, is_first = time.perf_counter(), not spent[seat]
            if is_first:
                seat.side.channel.send("first_call")
            reply = _turn(seat)
            # A call that was never frozen has timed itself. Only one that goes on is pinned: most compile nothing.
            spent[seat] += reply["seconds"] if reply and is_first else time.perf_counter() - start
            if reply:
                running.remove(seat)
            elif is_first and not scheduler.pin([seat.side.channel.pid], [core]):
                seat.caveats.append(NOT_PINNED)
    for seat in seats:
        floor.give(seat).ask("pin", cores=[])
    return list(spent.values())


def _turn(seat: Participant) -> Reply | None:
    """A side that only sleeps keeps its turn: its sleep would pass while it was frozen, and go uncounted."""
    channel = seat.side.channel
    with seat.blamed():
        while (reply := channel.poll(SLICE_S)) is None and machine.only_waits(channel.pid):
            pass
    return reply
