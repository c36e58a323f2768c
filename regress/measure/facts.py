"""What a worker said about a case, as parts of its rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from regress.measure.record import SideRecord
from regress.model.context import Protocol
from regress.model.key import COMPILE_TIME, LATENCY
from regress.model.run import Row

#: Raise it when a change to the method moves the values, so that older baselines are refused and not misread.
METHOD: Final = "1"

#: Caveats with these codes are about the first call; all others are about the timed calls.
ABOUT_COMPILES: Final = frozenset({"unknown_compiler"})
ABOUT_BOTH: Final = frozenset({"not_frozen", "not_pinned", "no_lockstep"})


def described(row: Row, side: SideRecord) -> Row:
    """`row` has its values, the machine and the source's hash. Adds all else."""
    facts, is_latency = side.facts, row.key.metric == LATENCY
    caveats = [n for n in side.caveats.values() if n.code in ABOUT_BOTH or (n.code in ABOUT_COMPILES) != is_latency]
    row = replace(
        row,
        caveats=(*row.caveats, *caveats),
        workload=replace(row.workload, version=facts.get("version")),
        environment=replace(row.environment, software={**row.environment.software, **facts.get("software", {})}),
    )
    if is_latency:
        protocol = Protocol({**facts.get("protocol", {}), "method": METHOD})
        return replace(row, protocol=protocol, flops=facts.get("flops"), bytes=facts.get("bytes"))
    row = replace(row, protocol=Protocol({"timer": "first_call", "method": METHOD}))
    if row.key.metric != COMPILE_TIME:
        return row
    names = dict.fromkeys(name for phases in side.phases for name in phases)
    return replace(row, phases={name: tuple(phases.get(name, 0.0) for phases in side.phases) for name in names})


def counted(latency: Row, side: SideRecord) -> list[Row]:
    """The rows that are read off the compiled program, and need no trials."""
    return []
