"""From the record of a case to its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import log
from typing import Final, cast

from regress.measure import wire
from regress.measure.lockstep import outputs
from regress.measure.lockstep.samples import trend_caveats
from regress.measure.probes import probe_of
from regress.measure.record import BASE, HEAD, CaseRecord, Observations, Pair, Sample
from regress.model.context import Environment, Protocol, Workload
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, KERNEL_COUNT
from regress.model.metrics import metric_named
from regress.model.notes import Note
from regress.model.run import Direction, Pairs, Row
from regress.model.structure import GRAPH_BREAKS, RECOMPILES, Structure

#: Raise it when a change to the method moves the values, so that older baselines are refused and not misread.
METHOD: Final = "1"

NOT_REACHED: Final = Note("too_few_trials", "The job ended before this case had a trial.")

#: Caveats with these codes are about the first call; all others are about the timed calls.
_ABOUT_COMPILES: Final = frozenset({"unknown_compiler", "compiled_in_set_up"})
_ABOUT_BOTH: Final = frozenset({"not_frozen", "not_pinned", "no_lockstep", "gpu_shared", "ran_eagerly", "untuned"})
_FIRST_CALLS: Final = (COMPILE_TIME, COMPILE_TIME_WARM)

_Items = tuple[tuple[str, str], ...]


def rows_of(record: CaseRecord, name: str, info: wire.CaseInfo, environment: Environment) -> list[Row]:
    """The case's own metric comes first."""
    side, workload, rows = record.side(name), Workload(source=info["source"], arguments=info["arguments"]), []
    changed = outputs.caveats(record) if name == HEAD and not side.refusal else ()
    for metric in _metrics(record, name):
        row = Row(record.case.key(metric), metric_named(metric).unit or "s", workload=workload, environment=environment)
        if metric == record.metric:
            row = replace(row, unit=info["unit"], better=cast("Direction | None", info["better"]))
            row = replace(row, trial_s=record.trial_s and round(record.trial_s, 3))
        row = _with_facts(_with_samples(row, record, name), side, metric == record.metric)
        row = replace(row, caveats=(*row.caveats, *changed))
        refusal = side.refusal or side.refusals.get(metric)
        if name == HEAD and record.unpairable and row.values:  # They still serve the stored baseline.
            row = replace(row, caveats=(*row.caveats, record.unpairable))
        elif name == HEAD:
            refusal = refusal or record.unpairable
        rows.append(replace(row, refusal=refusal or (None if row.values or row.pairs else NOT_REACHED)))
    return rows if side.refusal else rows + _count_rows(rows[0])


def _metrics(record: CaseRecord, name: str) -> list[str]:
    side, known = record.side(name), {record.metric, *_FIRST_CALLS}
    if side.refusal:  # What the case would have compiled is lost with it.
        compiles = [COMPILE_TIME] if any(each.has_compile for each in record.sides.values()) else []
        others = {metric for each in record.sides.values() for metric, found in each.alone.items() if found}
        return list(dict.fromkeys([record.metric, *compiles, *sorted(others - known), *side.refusals]))
    measured = [metric for metric, found in (*side.alone.items(), *record.pairs.items()) if found]
    # If only one side compiles, the other's first call is what that compile is compared with.
    has_compile = any(each.has_compile for each in record.sides.values())
    compile_times = [metric for metric in _FIRST_CALLS if has_compile and metric in measured]
    return [record.metric, *compile_times, *sorted({*measured, *side.refusals} - known)]


def _with_samples(row: Row, record: CaseRecord, name: str) -> Row:
    metric = row.key.metric
    alone, pairs = record.side(name).alone[metric], record.pairs[metric]
    own = [pair.base if name == BASE else pair.head for pair in pairs]
    row = replace(row, caveats=trend_caveats([*own, *alone]))
    if name == BASE or not _is_paired(record, metric):
        return _with_values(row, [*own, *alone])
    row = _with_values(row, alone)
    return replace(row, pairs=_pairs(pairs), reference=row.reference if alone else _references(own))


def _is_paired(record: CaseRecord, metric: str) -> bool:
    """Pairs count only if both sides stayed in lockstep to the end. Otherwise each side's values stand alone."""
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
        seeds=tuple(sample.seed for sample in samples),
    )


def _references(samples: Sequence[Sample]) -> tuple[float, ...]:
    found = tuple(sample.reference for sample in samples if sample.reference is not None)
    return found if len(found) == len(samples) else ()


def _pairs(pairs: Sequence[Pair]) -> Pairs:
    return Pairs(
        head=tuple(pair.head.value for pair in pairs),
        log_ratios=tuple(pair.log_ratio for pair in pairs),
        log_total_ratios=tuple(log(head.total / base.total) for base, head, *_ in pairs if head.total and base.total),
        seeds=tuple(pair.head.seed for pair in pairs),
    )


def _with_facts(row: Row, side: Observations, is_own: bool) -> Row:
    """Adds what the worker said of the case. `is_own` is false for a metric that is measured beside the case's own."""
    facts, metric, machine = side.facts, row.key.metric, row.environment
    caveats = [n for n in side.caveats.values() if n.code in _ABOUT_BOTH or (n.code in _ABOUT_COMPILES) != is_own]
    probe = probe_of(metric)
    timer = {"timer": probe.timers[metric]} if probe and metric in probe.timers else {}
    fields = (facts["protocol"] if facts else {}) if is_own else timer
    row = replace(row, caveats=(*row.caveats, *caveats), protocol=_protocol(*fields.items()))
    if facts is None:
        return row
    environment = _environment(
        (*machine.hardware.items(), *facts["hardware"].items()),
        (*machine.software.items(), *facts["software"].items()),
        (*machine.info.items(), *facts["info"].items()),
    )
    row = replace(row, workload=replace(row.workload, version=facts["version"]), environment=environment)
    if is_own:
        structure = None if facts["structure"] is None else Structure.of(facts["structure"])
        return replace(row, flops=facts["flops"], bytes=facts["bytes"], structure=structure)
    names = dict.fromkeys(name for phases in side.phases for name in phases) if metric == COMPILE_TIME else ()
    return replace(
        row,
        extra={"caches": counters} if (counters := side.counters.get(metric)) else {},
        phases={name: tuple(phases.get(name, 0.0) for phases in side.phases) for name in names},
    )


@lru_cache
def _protocol(*fields: tuple[str, str]) -> Protocol:
    """Rows share one copy, as they do of an environment, so that many cases take little memory."""
    return Protocol({"method": METHOD, **dict(fields)})


@lru_cache
def _environment(hardware: _Items, software: _Items, info: _Items) -> Environment:
    return Environment(dict(hardware), dict(software), dict(info))


def _count_rows(latency: Row) -> list[Row]:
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
            protocol=_protocol(),
            environment=latency.environment,
        )
        for metric, count in counts.items()
        if count is not None
    ]
