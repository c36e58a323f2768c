"""Let both sides set a case up in very short turns on one core, so that they get the same kind of memory.

Linux hands out its most scattered pages first, from a list for each core, and a memory-bound kernel ran up to 20%
slower on those. Set up one after the other, two sides with the same code would differ by as much.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Final

from regress.measure.processes.connection import Pending
from regress.measure.processes.process import Failure
from regress.measure.shared.threads import allowed_cores, confined
from regress.measure.trial.lockstep import Participant, TurnLock
from regress.measure.wire import Ready

#: A side takes about a megabyte of new pages in this time.
TURN_S: Final = 0.0003


def interleave(begun: Mapping[Participant, Pending[Ready]], turn: TurnLock) -> None:
    """Wait until all have answered or failed."""
    cores, running = allowed_cores(), dict(begun)
    with confined(0, cores[:-1]):
        while running:
            for participant, pending in list(running.items()):
                # Only while it wakes: a set-up that found one core allowed would size its thread pools for one.
                with confined(participant.connection.pid, cores[-1:]):
                    turn.give(participant)
                with suppress(Failure), participant.blamed():
                    pending.is_done(TURN_S)
                if participant.failure or pending.message is not None:
                    del running[participant]
