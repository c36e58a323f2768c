"""`do_bench` calls its function once. It is replaced as its module loads, before a script's kind wraps it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...wire import Target
from ..suites.kind import NOMINAL_MS


def install(target: Target, root: Path, scratch: Path) -> None:
    testing = sys.modules["triton.testing"]
    for name in ("do_bench", "do_bench_cudagraph"):
        setattr(testing, name, functools.wraps(getattr(testing, name))(lambda *args, **given: bench(*args, **given)))


def bench(fn: Callable[[], object], *args: object, quantiles: Any = None, **keywords: object) -> object:
    fn()
    return [NOMINAL_MS] * len(quantiles) if quantiles and len(quantiles) > 1 else NOMINAL_MS
