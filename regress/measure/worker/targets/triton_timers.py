"""`do_bench` calls its function once. It is replaced as its module loads, before a script's kind wraps it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...wire import Target
from ..suites.kind import NOMINAL_MS
from . import guesses


def install(target: Target, root: Path, scratch: Path) -> None:
    testing = sys.modules["triton.testing"]
    for name in ("do_bench", "do_bench_cudagraph"):
        setattr(testing, name, functools.wraps(getattr(testing, name))(lambda *args, **given: _time(*args, **given)))


def bench(fn: Callable[[], object], *args: object, quantiles: Any = None, **keywords: object) -> object:
    fn()
    if quantiles:
        return [NOMINAL_MS] * len(quantiles) if len(quantiles) > 1 else NOMINAL_MS
    return [NOMINAL_MS] if keywords.get("return_mode") == "all" else NOMINAL_MS


def _time(*args: Any, **keywords: Any) -> object:
    """Unlike an autotuner, the project may assert on the time."""
    milliseconds = bench(*args, **keywords)
    guesses.note_figure()
    return milliseconds
