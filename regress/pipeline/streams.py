"""Logs that may fail, as on a full disk, without ending the job."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO, cast


def discard(stream: TextIO) -> None:
    """Send the rest of a stream that failed nowhere. Otherwise Python's last flush would replace the exit code."""
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def safe_log(stream: TextIO, mask: Callable[[str], str]) -> TextIO:
    """`stream`, with each piece of text masked, and with no error where it cannot be written."""
    return cast(TextIO, _SafeLog(stream, mask))


class _SafeLog:
    def __init__(self, stream: TextIO, mask: Callable[[str], str]) -> None:
        self._stream, self._mask = stream, mask

    def write(self, text: str) -> int:
        try:
            self._stream.write(self._mask(text))
            self._stream.flush()
        except OSError:
            discard(self._stream)
        return len(text)

    def __getattr__(self, name: str) -> Any:  # A progress bar asks for the terminal's size and encoding.
        return getattr(self._stream, name)
