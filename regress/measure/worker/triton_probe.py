"""Triton keeps no counters, but tells a listener of each compile and each cache hit."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import generated


class Compile(NamedTuple):
    source: Any
    times: Any
    cache_hit: bool


_seen: list[Compile] = []


class _Listener:
    def __init__(self, users_own: Any) -> None:
        self._users_own = users_own

    def __call__(self, **event: Any) -> None:
        _seen.append(Compile(event.get("src"), event.get("times"), bool(event.get("cache_hit"))))
        if self._users_own is not None:
            self._users_own(**event)


def listen() -> None:
    settings = getattr(sys.modules.get("triton.knobs"), "compilation", None)
    if settings is not None and not isinstance(settings.listener, _Listener):
        settings.listener = _Listener(settings.listener)


def counts() -> dict[str, float]:
    if not _seen:
        return {}
    hits = sum(each.cache_hit for each in _seen)
    front = sum(each.times.ir_initialization for each in _seen) / 1e6
    stages = [stage for each in _seen for stage in each.times.lowering_stages]
    native = sum(spent for name, spent in stages if name in ("cubin", "hsaco")) / 1e6
    lowering = sum(spent for _, spent in stages) / 1e6 - native
    return {"triton_hits": hits, "triton_misses": len(_seen) - hits, "triton": front + lowering, "assembler": native}


def records() -> list[Any]:
    return list(_seen)


def forget() -> None:
    """Drop the kernels that Triton holds in memory, or the next case to use one would seem to have none."""
    for each in _seen:
        getattr(getattr(each.source, "fn", None), "device_caches", {}).clear()


def kernels(own: Sequence[Any]) -> list[generated.Kernel]:
    """Each function once, however many configurations the autotuner tried."""
    functions = [getattr(each.source, "fn", None) for each in own if isinstance(each, Compile)]
    sources = dict.fromkeys(function.src for function in functions if function is not None)
    return [kernel for source in sources for kernel in generated.of_triton(f"@triton.jit\n{source}")]
