"""From the record of a case to its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import log
from typing import Final

from regress.measure import facts
from regress.measure.record import BASE, HEAD, Pair, Record
from regress.measure.samples import Sample
from regress.model.context import Environment, Workload
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, LATENCY
from regress.model.notes import Note
from regress.model.run import Pairs, Row

NOT_REACHED: Final = Note("too_few_trials", "The job ended before this case had a trial.")


def rows_of(record: Record, name: str, source: str | None, environment: Environment) -> list[Row]:
    side = record.side(name)
    rows = []
    for metric in _metrics(record, name):
        row = Row(record.key.with_metric(metric), workload=Workload(source=source), environment=environment)
        row = facts.described(_with_samples(row, record, name), side)
        refusal = side.refusal or side.refusals.get(metric)
        if name == HEAD and record.unpairable and row.values:  # They still serve the stored baseline.
            row = replace(row, caveats=(*row.caveats, record.unpairable))
        elif name == HEAD:
            refusal = refusal or record.unpairable
        rows.append(replace(row, refusal=refusal or (None if row.values or row.pairs else NOT_REACHED)))
    return rows if side.refusal else rows + facts.counted(rows[0], side)


def _metrics(record: Record, name: str) -> list[str]:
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


def _with_samples(row: Row, record: Record, name: str) -> Row:
    metric = row.key.metric
    alone, pairs = record.side(name).alone[metric], record.pairs[metric]
    own = [pair.base if name == BASE else pair.head for pair in pairs]
    if name == BASE or not _is_paired(record, metric):
        return _with_values(row, [*own, *alone])
    row = _with_values(row, alone)
    return replace(row, pairs=_pairs(pairs), reference=row.reference if alone else _references(own))


def _is_paired(record: Record, metric: str) -> bool:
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
