"""Starts workers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from regress.measure.checkouts.checkout import Checkout
from regress.measure.processes.connection import Connection
from regress.measure.processes.process import Process
from regress.measure.progress import Progress
from regress.reaper import Reaper

BOOT: Final = Path(__file__).parents[1] / "worker" / "boot.py"


class Launcher:
    def __init__(self, reaper: Reaper, progress: Progress) -> None:
        self.progress = progress
        self._reaper = reaper

    def connect(self, checkout: Checkout, seed: int) -> Connection:
        """A worker that has loaded nothing of the project. Raises OSError if the interpreter cannot be started."""
        environ = {
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            **checkout.environ,
            **self._reaper.marker,
            "PYTHONHASHSEED": str(seed),
        }

        def start(pipes: Sequence[int]) -> Process:
            command = [checkout.python, str(BOOT), *(f"{pipe:04}" for pipe in pipes)]
            return Process(command, checkout.cwd, environ, self._reaper, pipes)

        return Connection(start, self._reaper)
