"""Corrects a test for the way in which a job takes its trials: in batches, until the answer is clear.

A change must be *raised* by the earlier trials and *confirmed* by later ones, whose hash seeds are new. All trials
together must pass the corrected significance level. `judge/planning.py` asks for the trials that this needs.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from math import ceil, log
from statistics import fmean
from typing import Final

from regress.judge.row_settings import RowSettings
from regress.judge.verdict import GROSS, TestResult
from regress.model.run import REQUIRED_N
from regress.stats.estimates import Estimate, SequentialEstimate, by_seed, mean_of, over_seeds, trimmed_mean_of

#: How many interim analyses the trials may get. Each has an equal share of the significance level.
ANALYSES: Final = 8

#: The one-sided p-value at which the later trials confirm a change by themselves.
_SHOWN: Final = 0.05
#: If a process is fast or slow by chance, head is slow beside a fast base in up to this share of the trials. A few
#: such trials in a row agree perfectly, so however small their spread, no p-value is below this to their number.
_LUCK: Final = 0.25
_TRIM: Final = 0.1


def batch_after(trials: int) -> int:
    """The size of the next batch: half of the trials so far, and enough for a test of its own."""
    return max(2, ceil(trials / 2))


@cache
def analysis_sizes(first: int) -> tuple[int, ...]:
    """The numbers of trials at each analysis: 5, 8, 12, 18, 27, 41, 62 and 93 by default."""
    return tuple(accumulate(range(ANALYSES - 1), lambda trials, _: trials + batch_after(trials), initial=first))


def shift_of(changes: Sequence[float], seeds: Sequence[int]) -> Estimate:
    """The mean of the trials' changes. More trimming would hide how much fast and slow processes differ."""
    return over_seeds(trimmed_mean_of(changes, _TRIM), changes, seeds)


def untrimmed_p(changes: Sequence[float], seeds: Sequence[int]) -> float:
    """The p-value with all trials. Where processes have two speeds, trimming may cut off all that point the other way.

    Only a wild trial is drawn in, to as far from the others as they are spread.
    """
    ordered, cut = sorted(changes), int(_TRIM * len(changes))
    low, high = ordered[cut], ordered[-cut - 1]
    drawn_in = [min(max(change, 2 * low - high), 2 * high - low) for change in changes]
    return over_seeds(mean_of(drawn_in), drawn_in, seeds).p_value()


def with_confirmation(
    test: TestResult, changes: Sequence[float], seeds: Sequence[int], limits: RowSettings
) -> TestResult:
    """`changes` has each trial's own shift, in order. Where `seeds` are not known, each trial counts as having its own.

    Too few trials to split, as in a job that was cut short, are held back by `_LUCK` alone.
    """
    test = test._replace(shift=SequentialEstimate(*test.shift), analyses=ANALYSES)
    if not limits.gated or abs(test.shift.mean) <= limits.log_threshold or test.p >= _SHOWN:
        return test
    seeds = seeds if len(seeds) == len(changes) else range(len(changes))
    if limits.required_n >= REQUIRED_N and abs(test.shift.mean) < GROSS:
        test = test._replace(p_guard=max(test.p_guard, _LUCK ** len(set(seeds)) / test.analyses))
    cuts = [cut for cut in analysis_sizes(limits.required_n) if cut > 1 and cut + batch_after(cut) <= len(changes)]
    rises = changes if test.shift.mean > 0 else [-change for change in changes]
    if cuts and not any(_is_confirmed(rises, seeds, cut, limits) for cut in cuts):
        return test._replace(p_guard=1.0)
    return test


def seeds_needed(level: float) -> int:
    """The fewest hash seeds that agree by luck less often than `level`."""
    return ceil(log(level, _LUCK))


def _is_confirmed(changes: Sequence[float], seeds: Sequence[int], cut: int, limits: RowSettings) -> bool:
    """Whether the first `cut` trials rose by the threshold, and later seeds, each counting once, show a rise too."""
    used = set(seeds[:cut])
    fresh = [fmean(group) for seed, group in by_seed(changes, seeds).items() if seed not in used]
    if len(fresh) < 2 or fmean(changes[:cut]) <= limits.log_threshold:
        return False
    later = trimmed_mean_of(fresh, _TRIM)
    return later.mean > 0 and later.p_value() < _SHOWN
