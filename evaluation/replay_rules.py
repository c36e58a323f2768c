"""The default decision rules of other tools, written from their sources and manuals. Lower is better throughout."""

from statistics import fmean, stdev

from regress.stats.estimates import Estimate


def github_action_benchmark(earlier, value):
    return value > 2 * earlier[-1]


def bencher(earlier, value):
    """The documented t-test: a one-sided 99% prediction bound on up to 64 earlier values."""
    earlier = earlier[-64:]
    n = len(earlier)
    if n < 2 or not (deviation := stdev(earlier)):
        return False
    return value > fmean(earlier) + Estimate(0.0, deviation**2 * (1 + 1 / n), n - 1).margin(0.01)


def codspeed(earlier, value):
    """A fall of 10% in base / head."""
    return earlier[-1] / value - 1 < -0.10


RULES = {"github-action-benchmark": github_action_benchmark, "Bencher": bencher, "CodSpeed": codspeed}
