"""The garbage collector skips what was loaded before a case, unless the case itself asks for a collection.

Automatic collections walk through all of torch so rarely that one in a trial would only be noise. So loaded objects
are frozen. But `gc.collect()` walks through them every time, and a call that asks for it must pay what its users pay.
"""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

_case = SimpleNamespace(is_running=False, has_thawed=False)


def install() -> None:
    """Wrap the functions that walk the whole heap. This must come before any `from gc import collect`."""

    def thawing(walk: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(walk)
        def thaw_and_walk(*args: Any, **keywords: Any) -> Any:
            is_young = walk.__name__ == "collect" and (*args, *keywords.values()) in ((0,), (1,))
            if _case.is_running and not is_young and not _is_worker(sys._getframe(1).f_globals):
                gc.unfreeze()
                _case.has_thawed = True
            return walk(*args, **keywords)

        return thaw_and_walk

    for name in ("collect", "get_objects", "get_referrers"):
        setattr(gc, name, thawing(getattr(gc, name)))


@contextmanager
def running_case() -> Iterator[None]:
    """Within the block, the first walk thaws the heap for the rest of the case."""
    _case.is_running = True
    try:
        yield
    finally:
        _case.is_running = False


def sweep() -> None:
    """Free what a case has left, in a worker that goes on to the next."""
    gc.collect()
    if _case.has_thawed:
        gc.freeze()
        _case.has_thawed = False


def _is_worker(module: dict[str, Any]) -> bool:
    return str(module.get("__name__")).partition(".")[0] == __name__.partition(".")[0]
