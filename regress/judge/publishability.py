"""Whether the evidence of one row supports a published number."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite, sqrt
from typing import Final

from regress.judge.limits import Limits, limits_of
from regress.model.notes import Note
from regress.model.report import Reading
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.stats.estimates import mean_of, median

ONE_PROCESS: Final = Note(
    "iteration_evidence",
    "The samples are iterations inside one process, which hide how much processes differ. "
    "For firmer evidence give several files a side, or let --command run the harness.",
)

#: No measurement lies beyond these, and ratios and squares of what lies within cannot overflow.
_SMALLEST: Final = 1e-60
_LARGEST: Final = 1e60


def readings(run: Run, settings: Settings) -> tuple[Reading, ...]:
    return tuple(reading(row, limits_of(row, settings)) for row in run.rows)


def reading(row: Row, limits: Limits) -> Reading:
    refusal = refusal_of(row, limits)
    shown = refusal is None or is_usable_lone(row, refusal)
    caveats = (*row.caveats, ONE_PROCESS) if refusal is None and row.evidence == "iteration" else row.caveats
    ratios = speedups(row, limits) if shown else []
    return Reading(
        row,
        value_of(row) if shown else None,
        count(row),
        limits.required_n,
        refusal,
        caveats,
        reference=median(row.reference) if ratios else None,
        speedup=median(ratios) if ratios else None,
        speedup_range=(min(ratios), max(ratios)) if ratios else None,
    )


def trials(row: Row) -> Sequence[float]:
    return row.values or (row.pairs.head if row.pairs else ())


def count(row: Row) -> int:
    """The samples that a test can use. A mean that comes without its spread is one value, whatever it averages."""
    if values := trials(row):
        return len(values)
    if row.summary is None:
        return 0
    return row.summary.n if row.summary.n and row.summary.std is not None else 1


def value_of(row: Row) -> float:
    values = trials(row)
    return row.summary.mean if row.summary and not values else median(values)


def is_lone(row: Row) -> bool:
    """One value that stands for a whole job. Only a history of such jobs can tell its noise."""
    return count(row) == 1 and (row.evidence != "process" or not trials(row))


def is_usable_lone(row: Row, refusal: Note) -> bool:
    return refusal.code == "too_few_trials" and row.refusal is None and is_lone(row)


def speedups(row: Row, limits: Limits) -> list[float]:
    """For each trial, how many times better than its reference the row is."""
    if not row.reference:
        return []
    values, reference = trials(row), row.reference
    if not all(_SMALLEST <= value <= _LARGEST for value in (*values, *reference, value_of(row))):
        return []
    if len(values) != len(reference):
        values, reference = (value_of(row),), (median(reference),)
    ratios = [theirs / ours for ours, theirs in zip(values, reference, strict=True)]
    return [1 / ratio for ratio in ratios] if limits.better == "higher" else ratios


def refusal_of(row: Row, limits: Limits) -> Note | None:
    if row.refusal:
        return row.refusal
    if fault := _invalid(row):
        return Note("invalid_value", fault)
    n, needed = count(row), limits.required_n
    if n >= needed:
        return _too_noisy(row, limits.max_noise) if limits.max_noise else None
    if is_lone(row):
        message = (
            f"A lone value has no spread to test: 1 of the {needed} needed. Give {needed} files a side, "
            f"let --command run the harness, or store {needed} jobs with `regress baseline save`."
        )
    else:
        message = f"{n} of the {needed} trials needed. Measure {needed - n} more."
    return Note("too_few_trials", message)


def _invalid(row: Row) -> str | None:
    values = trials(row)
    if not values and row.summary:
        values = (row.summary.mean,)
        if row.summary.std is not None and not 0 <= row.summary.std <= _LARGEST:
            return f"The deviation is {row.summary.std}. Check the harness."
    if row.pairs and not all(abs(ratio) < 200 for ratio in (*row.pairs.log_ratios, *row.pairs.log_total_ratios)):
        return "A ratio of head to base is not a number. Check the timer."
    if not values or (isfinite(sum(values)) and min(values) >= _SMALLEST and max(values) <= _LARGEST):
        return None
    # A count or a size may be zero. A time or a rate of zero is how harnesses write a failure.
    may_be_zero = row.unit != "s" and not row.unit.endswith("/s")
    for value in values:
        if not (_SMALLEST <= value <= _LARGEST or (value == 0 and may_be_zero)):
            return f"{f'{value:g} {row.unit}'.strip()} is not a possible measurement. Check the timer or the harness."
    return None


def _too_noisy(row: Row, limit: float) -> Note | None:
    if row.pairs and row.pairs.log_ratios:
        noise = sqrt(mean_of(row.pairs.log_ratios).variance * len(row.pairs.log_ratios))
    elif values := trials(row):
        found = mean_of(values)
        noise = sqrt(found.variance * len(values)) / (found.mean or 1)
    else:
        noise = (row.summary.std or 0) / (row.summary.mean or 1) if row.summary else 0
    if noise <= limit:
        return None
    return Note(
        "too_noisy",
        f"The samples deviate by {noise:.1%}, above max-noise of {limit:.1%}. Use a quieter machine, or raise the limit.",
    )
