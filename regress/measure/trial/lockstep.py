"""One side's part in one trial of one case."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from regress.measure.processes.connection import Reply
from regress.measure.processes.process import Failure
from regress.measure.processes.worker import Worker
from regress.model.notes import Note

NOT_FROZEN = Note("not_frozen", "The idle side could not be frozen, so its threads may have disturbed the other.")
NOT_PINNED = Note("not_pinned", "The sides could not be pinned to the same cores, so small changes are harder to see.")


class Participant:
    def __init__(self, side: Worker) -> None:
        self.side = side
        self.name = side.name
        self.failure: Failure | None = None
        self.caveats: list[Note] = []

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """A failure within is this side's, and goes on to end the trial."""
        try:
            yield
        except Failure as failure:
            self.failure = failure
            raise

    def ask(self, request: str, **arguments: object) -> Reply:
        self.side.channel.send(request, **arguments)
        return self.receive()

    def receive(self) -> Reply:
        with self.blamed():
            return self.noted(self.side.channel.receive())

    def noted(self, reply: Reply) -> Reply:
        self.caveats += [Note(*caveat) for caveat in reply.get("caveats", ())]
        return reply


class TurnLock:
    """Lets one seat run at a time. The others are frozen, since even idle OpenMP threads spin."""

    def __init__(self) -> None:
        self._holder: Participant | None = None

    def give(self, seat: Participant) -> Participant:
        if seat is not self._holder:
            if self._holder is not None and not self._holder.side.channel.freeze():
                seat.caveats.append(NOT_FROZEN)
            seat.side.channel.thaw()
            self._holder = seat
        return seat
