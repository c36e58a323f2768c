"""A harness may ask for a process's first call alone, as to time a compile. A later call would be something else."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

from .commands import caches_in
from .kind import Program


def first_call(time_call: Callable[[], float], timer: str, reset: Callable[[], object] | None = None) -> Program:
    """`time_call` makes the call, and gives its seconds. No trial finds what an earlier one compiled."""

    def run() -> float:
        with caches_in(Path(tempfile.mkdtemp())):  # It is removed with the case's other temporary files.
            return time_call()

    return Program(run, sliceable=False, timer=timer, reset=reset, once=True)
