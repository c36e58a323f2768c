"""What all destinations share: how a delivery fails, and how often it is tried."""

from __future__ import annotations

from collections.abc import Callable
from time import sleep
from typing import Final, Protocol, TypeVar

from regress.publish.upload.batches import Batch

_T = TypeVar("_T")

_PAUSES_S: Final = (0.5, 2.0, 6.0)
_LONGEST_PAUSE_S: Final = 30.0


class Rejected(Exception):
    """Trying again would not help. The message ends with what would."""


class Unavailable(Exception):
    """Trying again may help."""

    def __init__(self, message: str, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class Destination(Protocol):
    def place(self, batch: Batch) -> str:
        """Where `batch` goes, for people. It holds no credential."""

    def send(self, batch: Batch) -> bool:
        """One attempt, which is safe to repeat. False if the batch was there already."""


def is_passing(status: int) -> bool:
    """Whether an HTTP status tells of a fault that may be gone in a moment."""
    return status in (408, 429) or (status >= 500 and status != 501)


def with_retries(attempt: Callable[[], _T]) -> _T:
    for pause in _PAUSES_S:
        try:
            return attempt()
        except Unavailable as fault:
            sleep(max(pause, min(fault.wait_s, _LONGEST_PAUSE_S)))
    try:
        return attempt()
    except Unavailable as fault:
        raise Rejected(f"{fault} ({len(_PAUSES_S) + 1} attempts). Check the address and the server.") from None
