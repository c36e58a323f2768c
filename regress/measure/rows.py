"""From the record of a case to its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import log
from typing import Final

from regress.measure.processes.connection import Reply
from regress.measure.record import BASE, HEAD, CaseRecord, Pair, SideRecord
from regress.measure.trial.samples import Sample
from regress.model.context import Environment, Protocol, Workload
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, KERNEL_COUNT, LATENCY
from regress.model.notes import Note
from regress.model.run import Pairs, Row
from regress.model.structure import GRAPH_BREAKS, RECOMPILES, GraphBreak, Kernel, Structure

NOT_REACHED: Final = Note("too_few_trials", "The job ended before this case had a trial.")


def rows_of(record: CaseRecord, name: str, source: str | None, environment: Environment) -> list[Row]:
    side = record.side(name)
    rows = []
    for metric in _metrics(record, name):
        row = Row(record.key.with_metric(metric), workload=Workload(source=source), environment=environment)
        row = described(_with_samples(row, record, name), side)
        refusal = side.refusal or side.refusals.get(metric)
        if name == HEAD and record.unpairable and row.values:  # They still serve the stored baseline.
            row = replace(row, caveats=(*row.caveats, record.unpairable))
        elif name == HEAD:
            refusal = refusal or record.unpairable
        rows.append(replace(row, refusal=refusal or (None if row.values or row.pairs else NOT_REACHED)))
    return rows if side.refusal else rows + counted(rows[0], side)


def _metrics(record: CaseRecord, name: str) -> list[str]:
    side = record.side(name)
    known = (LATENCY, COMPILE_TIME, COMPILE_TIME_WARM)
    if side.refusal:  # What the case would have compiled is lost with it.
        compiles = any(each.has_compile for each in record.sides.values())
        others = {metric for each in record.sides.values() for metric, found in each.alone.items() if found}
        others = others.difference(known)
        return list(dict.fromkeys([LATENCY, *([COMPILE_TIME] if compiles else []), *sorted(others), *side.refusals]))
    measured = [metric for metric, found in (*side.alone.items(), *record.pairs.items()) if found]
    compile_times = [metric for metric in known[1:] if side.has_compile and metric in measured]
    return [LATENCY, *compile_times, *sorted({*measured, *side.refusals} - set(known))]


def _with_samples(row: Row, record: CaseRecord, name: str) -> Row:
    metric = row.key.metric
    alone, pairs = record.side(name).alone[metric], record.pairs[metric]
    own = [pair.base if name == BASE else pair.head for pair in pairs]
    if name == BASE or not _is_paired(record, metric):
        return _with_values(row, [*own, *alone])
    row = _with_values(row, alone)
    return replace(row, pairs=_pairs(pairs), reference=row.reference if alone else _references(own))


def _is_paired(record: CaseRecord, metric: str) -> bool:
    """Pairs count only if all went on to the end. Else each side's trials stand for themselves."""
    base = record.sides.get(BASE)
    if base is None or base.refusal or record.apart or not record.pairs[metric]:
        return False
    return metric in _metrics(record, BASE) and metric not in base.refusals


def _with_values(row: Row, samples: Sequence[Sample]) -> Row:
    return replace(
        row,
        values=tuple(sample.value for sample in samples),
        totals=tuple(sample.total for sample in samples if sample.total is not None),
        reference=_references(samples),
    )


def _references(samples: Sequence[Sample]) -> tuple[float, ...]:
    found = tuple(sample.reference for sample in samples if sample.reference is not None)
    return found if len(found) == len(samples) else ()


def _pairs(pairs: Sequence[Pair]) -> Pairs:
    return Pairs(
        head=tuple(pair.head.value for pair in pairs),
        log_ratios=tuple(pair.log_ratio for pair in pairs),
        log_total_ratios=tuple(log(head.total / base.total) for base, head, _ in pairs if head.total and base.total),
    )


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
