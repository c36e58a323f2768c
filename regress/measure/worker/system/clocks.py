"""Keep the worker's clocks going while a suite freezes or replaces those of `time`, as freezegun does.

Such tools patch `time` itself, and every module that has imported a clock from it. So the worker's modules read a clock
as `time.perf_counter()`, and never import it by name.
"""

from __future__ import annotations

import sys
import time as patchable
from types import SimpleNamespace

_REAL = SimpleNamespace(**vars(patchable))
_PACKAGE = __name__.removesuffix("worker.system.clocks")


def keep_real() -> None:
    """Give each of the worker's loaded modules a `time` that no patch reaches."""
    for name in [each for each in list(sys.modules) if each.startswith(_PACKAGE)]:
        if vars(sys.modules[name]).get("time") is patchable:
            vars(sys.modules[name])["time"] = _REAL
