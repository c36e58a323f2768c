"""A slower head never gets a milder verdict, whether its typical call is slower, its total time, or both."""

from math import exp
from random import Random

import pytest

from tests.judge.builders import lockstep, only, paired
from tests.support import row, run

GRAVITY = ("improved", "unchanged", "inconclusive", "regressed")
LEVELS = (0.8, 0.97, 1, 1.015, 1.019, 1.021, 1.03, 1.049, 1.051, 1.08, 1.15, 1.5)


def noise(random, n):
    deviation = random.choice((0.002, 0.01, 0.03, 0.1))
    return [exp(random.gauss(0, deviation)) for _ in range(n)]


def assert_monotonic(verdict):
    grid = [[GRAVITY.index(verdict(typical, total)) for total in LEVELS] for typical in LEVELS]
    for line in (*grid, *map(list, zip(*grid, strict=True))):
        assert line == sorted(line), grid
    assert grid[0][0] < grid[-1][-1] or grid[0][0] == GRAVITY.index("inconclusive")


def scaled(values, factor):
    return tuple(value * factor for value in values)


@pytest.mark.parametrize("seed", range(30))
def test_in_lockstep(seed):
    random = Random(seed)
    n = random.choice((5, 10, 20))
    ratios, totals = noise(random, n), noise(random, n)
    assert_monotonic(lambda a, b: only([], lockstep(paired(scaled(ratios, a), scaled(totals, b)))).verdict)


@pytest.mark.parametrize("jobs", [1, 3, 8])
@pytest.mark.parametrize("seed", range(6))
def test_against_stored_jobs(seed, jobs):
    random = Random(seed)
    *stored, (values, totals) = [(noise(random, 5), noise(random, 5)) for _ in range(jobs + 1)]
    store = [run(row(values=each, totals=tuple(total))) for each, total in stored]
    assert_monotonic(lambda a, b: only(store, row(values=scaled(values, a), totals=scaled(totals, b))).verdict)


@pytest.mark.parametrize("typical", [1.019, 1.021])
@pytest.mark.parametrize("scatter", [1, 2])
def test_half_as_much_again_in_total_is_shown_on_either_side_of_the_threshold(typical, scatter):
    steps = [-0.03, -0.015, 0, 0.015, 0.03] * 4
    result = only([], lockstep(paired([typical + scatter * x for x in steps], [1.5 + x for x in steps])))
    assert (result.verdict, result.change) == ("regressed", pytest.approx(0.5, abs=0.01))
