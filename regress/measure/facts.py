"""What a worker said about a case, as parts of its rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from regress.measure.channel import Reply
from regress.measure.record import SideRecord
from regress.model.context import Environment, Protocol
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, KERNEL_COUNT, LATENCY
from regress.model.run import Row
from regress.model.structure import GRAPH_BREAKS, RECOMPILES, GraphBreak, Kernel, Structure

#: Raise it when a change to the method moves the values, so that older baselines are refused and not misread.
METHOD: Final = "1"

#: Caveats with these codes are about the first call; all others are about the timed calls.
ABOUT_COMPILES: Final = frozenset({"unknown_compiler"})
ABOUT_BOTH: Final = frozenset({"not_frozen", "not_pinned", "no_lockstep", "compiled_in_set_up", "gpu_shared"})

#: Where the facts keep the compilers' cache counters for each first call.
_COUNTERS: Final = {COMPILE_TIME: "caches", COMPILE_TIME_WARM: "warm_caches"}


def described(row: Row, side: SideRecord) -> Row:
    """`row` has its values, the machine and the source's hash. Adds all else."""
    facts, metric = side.facts, row.key.metric
    is_latency = metric == LATENCY
    caveats = [n for n in side.caveats.values() if n.code in ABOUT_BOTH or (n.code in ABOUT_COMPILES) != is_latency]
    row = replace(
        row,
        caveats=(*row.caveats, *caveats),
        workload=replace(row.workload, version=facts.get("version")),
        environment=_with_device(row.environment, facts),
    )
    if is_latency:
        protocol = Protocol({**facts.get("protocol", {}), "method": METHOD})
        structure = _structure(facts["structure"]) if "structure" in facts else None
        return replace(row, protocol=protocol, flops=facts.get("flops"), bytes=facts.get("bytes"), structure=structure)
    if metric not in _COUNTERS:
        return replace(row, protocol=Protocol({"timer": "compiler", "method": METHOD}))
    counters = facts.get(_COUNTERS[metric])
    protocol = Protocol({"timer": "first_call", "method": METHOD})
    row = replace(row, protocol=protocol, extra={"caches": counters} if counters else {})
    if metric != COMPILE_TIME:
        return row
    names = dict.fromkeys(name for phases in side.phases for name in phases)
    return replace(row, phases={name: tuple(phases.get(name, 0.0) for phases in side.phases) for name in names})


def counted(latency: Row, side: SideRecord) -> list[Row]:
    """The rows that are read off the compiled program, and need no trials."""
    structure = latency.structure
    if structure is None or latency.refusal:
        return []
    kernels, breaks = structure.kernels, structure.graph_breaks
    counts = {
        KERNEL_COUNT: None if kernels is None else len(kernels),
        GRAPH_BREAKS: None if breaks is None else len(breaks),
        RECOMPILES: structure.recompiles,
    }
    return [
        Row(
            latency.key.with_metric(metric),
            "count",
            values=(float(count),),
            workload=replace(latency.workload, source=None),
            protocol=Protocol({"method": METHOD}),
            environment=latency.environment,
        )
        for metric, count in counts.items()
        if count is not None
    ]


def _with_device(machine: Environment, facts: Reply) -> Environment:
    return Environment(
        {**machine.hardware, **facts.get("hardware", {})},
        {**machine.software, **facts.get("software", {})},
        {**machine.info, **facts.get("info", {})},
    )


def _structure(said: Reply) -> Structure:
    kernels, breaks = said.get("kernels"), said.get("graph_breaks")
    return Structure(
        None if kernels is None else tuple(Kernel(**{**each, "ops": tuple(each["ops"])}) for each in kernels),
        None if breaks is None else tuple(GraphBreak(**each) for each in breaks),
        said.get("recompiles"),
        said.get("peak_memory_bytes"),
    )
