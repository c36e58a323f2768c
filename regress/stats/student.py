"""Student's t distribution. Importing SciPy's takes longer than judging 10,000 rows; tests hold these equal to it."""

from __future__ import annotations

from functools import lru_cache
from math import erfc, exp, inf, lgamma, log, log1p, sqrt
from typing import Final

_LOG_ROOT_PI: Final = lgamma(0.5)
_NORMAL_FROM: Final = 1e7  # Degrees of freedom; beyond, the difference of two log-gammas loses its digits.
_NODES: Final = 256


def tail(t: float, df: float) -> float:
    """P(T > t)."""
    if t <= 0:
        return 0.5 if t == 0 else 1 - tail(-t, df)
    if df > _NORMAL_FROM:
        return erfc(t / sqrt(2)) / 2
    # Half the regularised incomplete beta function I_x(df / 2, 1 / 2), at x = 1 / (1 + t^2 / df).
    a, ratio = df / 2, t * t / df
    if ratio in (0, inf):
        return 0.0 if ratio else 0.5
    front = exp(lgamma(a + 0.5) - lgamma(a) - _LOG_ROOT_PI - (a + 0.5) * log1p(ratio) + log(ratio) / 2)
    x = 1 / (1 + ratio)
    if x < (a + 1) / (a + 2.5):
        return front * _continued_fraction(a, 0.5, x) / df
    return 0.5 - front * _continued_fraction(0.5, a, ratio * x)


def _continued_fraction(a: float, b: float, x: float) -> float:
    """Abramowitz and Stegun 26.5.8, evaluated forward by Lentz's method."""
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = d
    for m in range(1, 10_000):
        middle = a + 2 * m
        term = m * (b - m) * x / ((middle - 1) * middle)
        d, c = 1 / (1 + term * d), 1 + term / c
        value *= d * c
        term = -(a + m) * (a + b + m) * x / (middle * (middle + 1))
        d, c = 1 / (1 + term * d), 1 + term / c
        step = d * c
        value *= step
        if -1e-13 < step - 1 < 1e-13:
            break
    return value


def critical(p: float, df: float) -> float:
    """The t whose `tail` is `p`, for p below a half and df from 1, to about four digits.

    Its logarithm is nearly straight in 1 / df, so a few exact values serve every row.
    """
    node, share = divmod(_NODES / df, 1)
    low = _log_critical(p, node)
    return exp(low + share * (_log_critical(p, node + 1) - low) if share else low)


@lru_cache(maxsize=4096)
def _log_critical(p: float, node: float) -> float:
    df = _NODES / node if node else inf
    low, high = -20.0, 60.0
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if tail(exp(middle), df) > p else (low, middle)
    return low
