"""Means with their uncertainty, and the tests that follow from them."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from math import dist, inf, sqrt
from statistics import fmean
from statistics import median as median
from typing import Any, Final, NamedTuple

#: A variance below the precision of a logarithm is none; this keeps constant samples free of 0 / 0.
_NO_VARIANCE: Final = 1e-26

#: From here on Student's t is the normal distribution. Older SciPy takes no infinite degrees of freedom.
_MOST_DF: Final = 1e9

TRIM: Final = 0.2
TRIM_FROM: Final = 10

#: The p-value below which trials are taken to depend on their hash seed.
_SEEDS_MATTER: Final = 0.05


class Estimate(NamedTuple):
    mean: float
    variance: float  #: Of the mean.
    df: float = inf  #: Infinite where the variance is known, not estimated.

    @property
    def error(self) -> float:
        return sqrt(self.variance + _NO_VARIANCE)

    def p_value(self) -> float:
        """One-sided, against a mean of zero, in the direction of the estimate."""
        return float(_special().stdtr(float(min(self.df, _MOST_DF)), -abs(self.mean) / self.error))

    def margin(self, p: float = 0.025) -> float:
        """The distance that chance exceeds, in one direction, with probability `p`."""
        return -float(_special().stdtrit(float(min(self.df, _MOST_DF)), p)) * self.error

    def at_least(self, variance: float) -> Estimate:
        """With a known floor under the variance."""
        return self if self.variance >= variance else combine(self.mean, self, Estimate(0, variance - self.variance))


class SequentialEstimate(Estimate):
    """From trials that stopped when the answer looked clear, which favours lucky ones.

    Its 95% interval is the 98% interval of a single test. `evaluation/replay_stopping.py` measures what that covers.
    """

    def margin(self, p: float = 0.01) -> float:
        return super().margin(p)


@cache
def _special() -> Any:
    """SciPy's special functions for single numbers, which spare the overhead of a ufunc.

    The package `scipy.special` takes three times as long to import as this extension of it, which does not need it. So
    an empty package stands in while the extension loads. If a release of SciPy does need it, the plain import follows.
    """
    package, extension = "scipy.special", "scipy.special.cython_special"
    if package not in sys.modules and (spec := find_spec(package)):
        sys.modules[package] = module_from_spec(spec)
        try:
            with suppress(ImportError, AttributeError):
                import_module(extension)
        finally:
            del sys.modules[package]
    return import_module(extension)


def mean_of(values: Sequence[float]) -> Estimate:
    n = len(values)
    mean = sum(values) / n
    if n == 1:
        return Estimate(mean, 0.0)
    return Estimate(mean, dist(values, [mean] * n) ** 2 / ((n - 1) * n), n - 1)


def trimmed_mean_of(values: Sequence[float], share: float = TRIM) -> Estimate:
    """Yuen's trimmed mean with its winsorized variance. A small sample has no values to spare, and keeps them all."""
    if len(values) < TRIM_FROM:
        return mean_of(values)
    cut = int(share * len(values))
    kept = sorted(values)[cut:-cut]
    winsorized = mean_of([kept[0]] * cut + kept + [kept[-1]] * cut)
    n, h = len(values), len(kept)
    return Estimate(sum(kept) / h, winsorized.variance * n * (n - 1) / (h * (h - 1)), h - 1)


def by_seed(values: Sequence[float], seeds: Sequence[int]) -> dict[int, list[float]]:
    groups: dict[int, list[float]] = {}
    for value, seed in zip(values, seeds, strict=True):
        groups.setdefault(seed, []).append(value)
    return groups


def over_seeds(estimate: Estimate, values: Sequence[float], seeds: Sequence[int]) -> Estimate:
    """The `estimate` of `values`, or that of one mean a seed if the seeds matter and that is less certain."""
    groups = list(by_seed(values, seeds).values()) if len(seeds) == len(values) else []
    # A wild value that has a seed to itself says nothing about seeds.
    if not _differ([group for group in groups if len(group) > 1]):
        return estimate
    return max(estimate, mean_of(list(map(fmean, groups))), key=lambda each: each.variance)


def _differ(groups: Sequence[Sequence[float]]) -> bool:
    """The F-test of a one-way analysis of variance."""
    if (k := len(groups)) < 2:
        return False
    n = sum(map(len, groups))
    mean = sum(map(sum, groups)) / n
    between = sum(len(group) * (fmean(group) - mean) ** 2 for group in groups) / (k - 1)
    within = sum(dist(group, [fmean(group)] * len(group)) ** 2 for group in groups) / (n - k)
    return bool(_special().fdtrc(float(k - 1), float(n - k), between / (within + _NO_VARIANCE)) < _SEEDS_MATTER)


def combine(mean: float, *parts: Estimate) -> Estimate:
    """An estimate whose variance is the sum of the parts', with Satterthwaite's degrees of freedom."""
    variance = wobble = 0.0
    for _, part, df in parts:
        variance += part
        wobble += part * part / df
    return Estimate(mean, variance, max(1.0, variance * variance / wobble) if wobble else inf)


def holm(p_values: Sequence[float], alpha: float, family: int) -> list[bool]:
    """Which tests are significant. The rest of a `family` larger than `p_values` counts as not significant."""
    significant = [False] * len(p_values)
    family = max(family, len(p_values))
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > alpha / (family - rank):
            break
        significant[index] = True
    return significant
