"""Let both sides set a case up in very short turns on one core, so that they get the same kind of memory.

Linux hands out its most scattered pages first, from a list for each core, and a memory-bound kernel ran up to 20%
slower on those. Set up one after the other, two sides with the same code would differ by as much.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Final

from regress.measure.processes.connection import Reply
from regress.measure.processes.process import Failure
from regress.measure.trial.lockstep import Participant, TurnLock
from regress.measure.worker.scheduler import allowed_cores

#: A side takes about a megabyte of new pages in this time.
TURN_S: Final = 0.0003


def finish(seats: Sequence[Participant], floor: TurnLock) -> list[Reply]:
    """Each seat's reply. A failure is raised only when all have answered, so that no reply is left in a pipe."""
    cores = allowed_cores()
    replies: dict[Participant, Reply] = {}
    with _confined(0, cores[:-1]):
        while running := [seat for seat in seats if seat not in replies and seat.failure is None]:
            for seat in running:
                # Only while it wakes: a set-up that found one core allowed would size its thread pools for one.
                with _confined(seat.side.channel.pid, cores[-1:]):
                    floor.give(seat)
                with suppress(Failure), seat.blamed():
                    if (reply := seat.side.channel.poll(TURN_S)) is not None:
                        replies[seat] = seat.noted(reply)
    for seat in seats:
        if seat.failure is not None:
            raise seat.failure
    return [replies[seat] for seat in seats]


@contextmanager
def _confined(thread: int, cores: Sequence[int]) -> Iterator[None]:
    before = None
    with suppress(OSError):
        if cores:
            before = os.sched_getaffinity(thread)
            os.sched_setaffinity(thread, cores)
    try:
        yield
    finally:
        with suppress(OSError):
            if before:
                os.sched_setaffinity(thread, before)
