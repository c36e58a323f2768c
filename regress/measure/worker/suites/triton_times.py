"""What a script is told that its calls of `do_bench` took.

A script may save a time, and a tuner may choose by it, so every time is really measured. That is done briefly, and
once for each side, since the script is run again for every case of every trial.
"""

from __future__ import annotations

import contextlib
import hashlib
import math
import pickle
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from ..timing import timers
from .api import Case

#: Calls are timed one by one for this long, and there are at least `FEWEST_CALLS` unless they are slow.
TIMING_S = 0.025
FEWEST_CALLS = 3
LONGEST_S = 0.25


def recorded_ms(folder: Path, key: object, case: Callable[[], Case]) -> float:
    """The time that `folder` holds for `key`, measured now if it holds none."""
    file = _file(folder, key)
    if not file.exists():
        file.write_text("nan")  # A function that kills the process is not called again.
        file.write_text(str(measured_ms(case, is_warm=False)))
    return float(file.read_text() or "nan")


def recorded_answer(folder: Path, key: object, run_timer: Callable[[], object]) -> object:
    """What a project's own timer gave for `key`. It runs again only if its answer cannot be kept."""
    file = _file(folder, key).with_suffix(".pickle")
    with contextlib.suppress(Exception):
        return pickle.loads(file.read_bytes())
    answer = run_timer()
    with contextlib.suppress(Exception):
        file.write_bytes(pickle.dumps(answer))
    return answer


def _file(folder: Path, key: object) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / hashlib.sha256(repr(key).encode()).hexdigest()


def measured_ms(case: Callable[[], Case], *, is_warm: bool) -> float:
    """NaN for a function that fails. Its own case reports why."""
    try:
        made = case()
        timer = timers.choose(made)
        timer.prepare(made.run)
        if is_warm:
            return 1000 * timer.time(made.run, 1)
        timer.time(made.run, 1)
        seconds, start = [timer.time(made.run, 1)], time.perf_counter()
        while time.perf_counter() - start < (LONGEST_S if len(seconds) < FEWEST_CALLS else TIMING_S):
            seconds.append(timer.time(made.run, 1))
    except Exception:
        return math.nan
    return 1000 * statistics.median(seconds)
