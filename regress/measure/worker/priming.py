"""Pay Triton's and Helion's one-off costs, which are several times those of a small kernel."""

from __future__ import annotations

import contextlib
import importlib
import sys
from functools import cache

from . import helion_probe


def loaded_compilers() -> None:
    """Each is primed once in a process. Where that fails, every case pays for it alike."""
    if "triton" in sys.modules:
        _triton()
    if helion_probe.is_loaded():
        _helion()


@cache
def _triton() -> None:
    """Triton hashes all of its own library for its cache keys, and builds a module that talks to the driver."""
    for home in ("triton.runtime.cache", "triton.compiler.compiler"):
        with contextlib.suppress(Exception):
            importlib.import_module(home).triton_key()
    with contextlib.suppress(Exception):
        sys.modules["triton"].runtime.driver.active.get_current_target()


@cache
def _helion() -> None:
    with contextlib.suppress(Exception):
        importlib.import_module(f"{__package__}.priming_helion").run()
