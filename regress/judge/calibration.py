"""From a suite measured against itself to the noise, bias and resolution of each row."""

from __future__ import annotations

from dataclasses import replace
from math import expm1, log
from statistics import stdev
from typing import Final

from regress.judge.methods.sequential import ANALYSES, analysis_sizes
from regress.judge.planning import ANALYSES_IF_WORSE
from regress.judge.publishability import refusal_of
from regress.judge.row_settings import limits_of
from regress.model.calibration import Calibration
from regress.model.notes import Note
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.stats.estimates import Estimate, median, trimmed_mean_of

MISSED: Final = 0.05
_NO_PAIRS: Final = Note("too_few_trials", "The copy could not be measured beside it.")


def calibrations(run: Run, settings: Settings) -> list[Calibration]:
    rows = [row for row in run.rows if limits_of(row, settings).gated]
    return [_calibration(row, settings, len(rows)) for row in rows]


def _calibration(row: Row, settings: Settings, family: int) -> Calibration:
    limits = limits_of(row, settings)
    found = Calibration(row.key, len(row.pairs.head) if row.pairs else 0, limits.threshold)
    refusal = refusal_of(row, limits)
    if refusal or row.pairs is None or found.n < 2:
        return replace(found, refusal=refusal or _NO_PAIRS)
    bias, noise = trimmed_mean_of(row.pairs.log_ratios), stdev(row.pairs.log_ratios)
    trials = analysis_sizes(limits.required_n)[ANALYSES_IF_WORSE - 1]
    last_analysis = Estimate(0, noise**2 / trials, trials - 1)
    # A regression must be significant and pass the threshold, and the estimate may fall short by chance.
    needed = max(last_analysis.margin(settings.alpha / (ANALYSES * family)), limits.log_threshold)
    return replace(
        found,
        value=median(row.pairs.head),
        process_noise=stdev(map(log, row.pairs.head)),
        noise=noise,
        bias=expm1(bias.mean),
        bias_interval=(expm1(bias.mean - bias.margin()), expm1(bias.mean + bias.margin())),
        biased=2 * bias.p_value() * family < settings.alpha and abs(bias.mean) > limits.log_threshold / 2,
        resolves=expm1(needed + last_analysis.margin(MISSED)),
    )
