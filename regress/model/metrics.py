"""The metrics that regress measures itself, and the defaults for those that other tools name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Final, NamedTuple

from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, KERNEL_COUNT, LATENCY
from regress.model.launches import COMPILES, REGISTERS, SHARED_MEMORY, SPILL_BYTES
from regress.model.structure import GRAPH_BREAKS, RECOMPILES

HELION_COMPILE_TIME: Final = "helion_compile_time"
PEAK_MEMORY: Final = "peak_memory"


class Metric(NamedTuple):
    name: str
    label: str  #: As a report writes it.
    unit: str | None  #: A base unit. None for another tool's metric, whose rows bring their own.
    threshold: float  #: The smallest change that counts, unless a rule sets another.
    gated: bool = True
    #: Read off a compiled program, so that one reading is the whole truth. Any other count or size is compared
    #: exactly only where its trials do not vary.
    exact: bool = False
    setting: str | None = None  #: The option that asks for it, if it is measured only on request.


METRICS: Final[Mapping[str, Metric]] = {
    metric.name: metric
    for metric in (
        Metric(LATENCY, "latency", "s", 0.02),
        Metric(COMPILE_TIME, "compile time", "s", 0.10, setting="measure_compile_time"),
        Metric(COMPILE_TIME_WARM, "warm compile time", "s", 0.10, gated=False, setting="measure_compile_time"),
        Metric(HELION_COMPILE_TIME, "Helion compile time", "s", 0.10, setting="measure_compile_time"),
        Metric(PEAK_MEMORY, "peak memory", "B", 0.10, setting="measure_memory"),
        Metric(KERNEL_COUNT, "kernel count", "count", 0.0, gated=False, exact=True),
        Metric(GRAPH_BREAKS, "graph breaks", "count", 0.0, gated=False, exact=True),
        Metric(RECOMPILES, "recompiles", "count", 0.0, gated=False, exact=True),
        Metric(REGISTERS, "registers", "count", 0.0, gated=False, exact=True),
        Metric(SPILL_BYTES, "spills", "B", 0.0, exact=True),
        Metric(SHARED_MEMORY, "shared memory", "B", 0.0, gated=False, exact=True),
        Metric(COMPILES, "compiles", "count", 1.0, exact=True),
    )
}

_COMPILE: Final = re.compile(r"compil(e|ation)[ _-]?(time|latency)", re.IGNORECASE)


@lru_cache(maxsize=1024)
def metric_named(name: str) -> Metric:
    """Another tool's metric has the defaults of a compile time if its name says so, and else those of latency."""
    if name in METRICS:
        return METRICS[name]
    like = LATENCY if not _COMPILE.search(name) else COMPILE_TIME_WARM if "warm" in name.lower() else COMPILE_TIME
    return METRICS[like]._replace(name=name, label=name, unit=None, setting=None)
