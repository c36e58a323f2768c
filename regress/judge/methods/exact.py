"""Counts and sizes that do not vary are compared as they are."""

from __future__ import annotations

from collections.abc import Sequence
from math import log

from regress.judge.publishability import count, is_lone, samples
from regress.judge.verdict import TestResult
from regress.model.metrics import metric_named
from regress.model.run import Row
from regress.stats.estimates import Estimate
from regress.stats.scale import LOG, Scale


def exact_test(rows: Sequence[Row], head: Row) -> TestResult | None:
    """Head against the newest of `rows`, if neither trials nor jobs of one level ever differ."""
    if head.is_timed or (new := _constant(head)) is None or (old := _constant(rows[-1])) is None:
        return None
    if not metric_named(head.key.metric).exact:
        if not (old.is_integer() and new.is_integer()) or any(_constant(row) != old for row in rows):
            return None
        if is_lone(head) and len(rows) < 3:  # Too few to show that the value never varies.
            return None
    if old and new:
        scale, base, shift = LOG, log(old), log(new / old)
    else:
        scale = Scale(max(old, new) or 1.0)
        base, shift = old / scale.unit, (new - old) / scale.unit
    estimate = Estimate(shift, 0.0)
    return TestResult("exact", base, estimate, 0.0, count(rows[-1]), count(head), head.evidence, scale=scale)


def _constant(row: Row) -> float | None:
    values = samples(row)
    varies = row.summary.std if row.summary and not row.values else min(values) != max(values)
    return None if varies else float(values[0])
