"""A harness may ask for a process's first call alone, as to time a compile. A later call would be something else."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .commands import caches_in
from .kind import Program


@contextlib.contextmanager
def first_call(
    time_call: Callable[[], float], timer: str, reset: Callable[[], object] | None = None
) -> Iterator[Program]:
    """`time_call` makes the call, and gives its seconds. No trial finds what an earlier one compiled."""

    def run() -> float:
        with caches_in(Path(folder)):
            return time_call()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Program(run, sliceable=False, timer=timer, reset=reset, once=True)
