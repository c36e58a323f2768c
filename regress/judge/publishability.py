"""Whether the evidence of one row supports a published number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite, sqrt
from typing import Final

from regress.judge.row_settings import RowSettings, limits_of
from regress.model.key import COMPILE_TIME
from regress.model.notes import Note
from regress.model.report import RowSummary
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.stats.estimates import Estimate, mean_of, median, over_seeds
from regress.stats.scale import LOG, Scale

ONE_PROCESS: Final = Note(
    "iteration_evidence",
    "The samples are iterations inside one process, which hide how much processes differ. "
    "For firmer evidence give several files a side, or let --command run the harness.",
)

#: A first cold compile that takes this many times as long as the later ones was the only cold one.
NOT_COLD_RATIO: Final = 3.0

#: No measurement lies beyond these, and ratios and squares of what lies within cannot overflow.
_SMALLEST: Final = 1e-60
_LARGEST: Final = 1e60


def readings(run: Run, settings: Settings) -> tuple[RowSummary, ...]:
    return tuple(reading(row, limits_of(row, settings)) for row in run.rows)


def reading(row: Row, limits: RowSettings) -> RowSummary:
    row = with_required_n(row, limits)
    refusal = refusal_of(row, limits)
    shown = refusal is None or is_usable_lone(row, refusal)
    caveats = (*row.caveats, ONE_PROCESS) if refusal is None and row.evidence == "iteration" else row.caveats
    ratios = speedups(row, limits) if shown else []
    return RowSummary(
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


def with_required_n(row: Row, limits: RowSettings) -> Row:
    """The row whose `trials` follow the setting. Only a row measured both alone and in lockstep has a choice."""
    return replace(row, required_n=limits.required_n) if row.pairs and row.values else row


def count(row: Row) -> int:
    """The samples that a test can use. A mean that comes without its spread is one value, whatever it averages."""
    if values := row.trials:
        return len(values)
    if row.summary is None:
        return 0
    return row.summary.n if row.summary.n and row.summary.std is not None else 1


def value_of(row: Row) -> float:
    values = row.trials
    return row.summary.mean if row.summary and not values else median(values)


def samples(row: Row) -> Sequence[float]:
    """The trials, or the mean that a source gives in their place."""
    return row.trials or ((row.summary.mean,) if row.summary else ())


def estimate_of(row: Row, scale: Scale) -> Estimate:
    """The level of a sound row. Rounding sets a floor under its variance, since equal roundings do not average out."""
    values = samples(row)
    levels = scale.all(values)
    found = over_seeds(mean_of(levels), levels, row.seeds if values is row.values else ())
    if row.summary and row.summary.std and not row.trials and (n := count(row)) > 1:
        found = Estimate(found.mean, scale.relative(row.summary.std, values[0]) ** 2 / n, n - 1)
    if not 0 < row.rounding < _LARGEST:
        return found
    # Twice the variance of an even rounding error, so that a difference of one step is never significant.
    return found.at_least(scale.relative(row.rounding, scale.back(found.mean)) ** 2 / 6)


def noise_of(rows: Sequence[Row]) -> float:
    """The relative variance that the trials of a typical one of these sound rows show."""
    some = rows[:: 1 + len(rows) // 8]
    return median([estimate_of(row, LOG).variance if min(samples(row)) > 0 else 0.0 for row in some])


def is_lone(row: Row) -> bool:
    """One value that stands for a whole job. Only a history of such jobs can tell its noise."""
    return len(row.values) < 2 and count(row) == 1 and (row.evidence != "process" or not row.trials)


def is_usable_lone(row: Row, refusal: Note) -> bool:
    """Too few to publish, but each value is a whole job, which a history of jobs can judge."""
    if refusal.code != "too_few_trials" or row.refusal:
        return False
    return is_lone(row) or (row.evidence == "job" and count(row) > 1)


def speedups(row: Row, limits: RowSettings) -> list[float]:
    """For each trial, how many times better than its reference the row is."""
    if not row.reference:
        return []
    values, reference = row.trials, row.reference
    if not all(_SMALLEST <= value <= _LARGEST for value in (*values, *reference, value_of(row))):
        return []
    if len(values) != len(reference):
        values, reference = (value_of(row),), (median(reference),)
    ratios = [theirs / ours for ours, theirs in zip(values, reference, strict=True)]
    return [1 / ratio for ratio in ratios] if limits.better == "higher" else ratios


def refusal_of(row: Row, limits: RowSettings) -> Note | None:
    if row.refusal:
        return row.refusal
    row = with_required_n(row, limits)
    if fault := _invalid(row) or _not_cold(row):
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
    values = samples(row)
    if row.summary and not row.trials and not 0 <= (row.summary.std or 0) <= _LARGEST:
        return f"The deviation is {row.summary.std}. Check the harness."
    for pairs in (row.pairs, row.own_suites and row.own_suites.pairs):
        if pairs and not all(_SMALLEST <= value <= _LARGEST for value in pairs.head):
            return "A time in lockstep is not a possible measurement. Check the timer."
        if pairs and not all(abs(ratio) < 200 for ratio in (*pairs.log_ratios, *pairs.log_total_ratios)):
            return "A ratio of head to base is not a number. Check the timer."
    if not values or (isfinite(sum(values)) and min(values) >= _SMALLEST and max(values) <= _LARGEST):
        return None
    # A count or a size may be zero. A time or a rate of zero is how harnesses write a failure.
    may_be_zero = not row.is_timed
    for value in values:
        if not (_SMALLEST <= value <= _LARGEST or (value == 0 and may_be_zero)):
            return f"{f'{value:g} {row.unit}'.strip()} is not a possible measurement. Check the timer or the harness."
    return None


def _not_cold(row: Row) -> str | None:
    """An unknown compiler has no counters to prove a compile cold, and its cache may outlive a trial."""
    unknown = next((note for note in row.caveats if note.code == "unknown_compiler"), None)
    if unknown is None or row.key.metric != COMPILE_TIME:
        return None
    for first, *later in filter(None, (row.values, row.pairs.head if row.pairs else ())):
        if later and first > NOT_COLD_RATIO * median(later):
            return (
                f"Only the first trial was cold: it took {first / median(later):.0f} times as long as the later ones. "
                f"{unknown.message} In the set-up, switch that cache off or move it under TMPDIR."
            )
    return None


def _too_noisy(row: Row, limit: float) -> Note | None:
    if row.pairs and row.pairs.log_ratios:
        noise = sqrt(mean_of(row.pairs.log_ratios).variance * len(row.pairs.log_ratios))
    elif values := row.trials:
        found = mean_of(values)
        noise = sqrt(found.variance * len(values)) / (found.mean or 1)
    else:
        noise = (row.summary.std or 0) / (row.summary.mean or 1) if row.summary else 0
    if noise <= limit:
        return None
    return Note(
        "too_noisy",
        f"The samples deviate by {noise:.1%}, above max-noise of {limit:.1%}. Use a quieter machine, or raise it.",
    )
