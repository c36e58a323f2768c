from math import exp, prod
from random import Random

import pytest

from evaluation import steps as evaluation
from regress.judge.history.series import timeline_of
from regress.judge.history.steps import find_creep, find_steps
from regress.model.context import Environment
from regress.model.notes import Note
from regress.model.settings import Settings
from tests.judge.builders import at, jobs
from tests.support import row, run


def noisy(levels, seed=0, noise=0.003):
    random = Random(seed)
    return [level * exp(random.gauss(0, noise)) for level in levels]


def places(values):
    return [step.place for step in find_steps(values, 0.02)]


def test_steps_are_found_with_their_place_and_size():
    first, second = find_steps(noisy([1] * 30 + [1.1] * 200 + [0.55] * 2), 0.02)
    assert (first.place, second.place) == (30, 230)
    assert first.interval[0] < 0.1 < first.interval[1]
    assert (second.before, second.after, second.change) == pytest.approx((1.1, 0.55, -0.5), abs=0.01)


def test_a_short_level_inside_a_long_series_is_found():
    assert places(noisy([1] * 500 + [1.05] * 4 + [1] * 500)) == [500, 504]


def test_a_step_smaller_than_the_noise_shows_between_long_levels():
    [place] = places(noisy([1] * 150 + [1.06] * 150, noise=0.04))
    assert abs(place - 150) <= 5


@pytest.mark.parametrize("place", [0, 1, 10, 18, 19])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_one_outlier_is_neither_a_step_nor_creep(place, noise):
    values = noisy([3 if index == place else 1 for index in range(20)], noise=noise)
    assert (places(values), find_creep(values, 0.02)) == ([], None)


def test_noise_is_rarely_a_step_or_creep():
    found = [noisy([1] * 60, seed, noise=0.05) for seed in range(300)]
    assert sum(bool(places(values) or find_creep(values, 0.02)) for values in found) <= 4


def test_a_count_can_step_from_zero_and_back():
    assert [step.change for step in find_steps([0] * 5 + [3] * 5 + [0] * 5, 0.02)] == [None, pytest.approx(-1)]


@pytest.mark.parametrize(("before", "apart", "after"), [(5, 1, 0), (10, 1, 10), (3, 3, 0), (10, 10, 5)])
def test_five_small_slowdowns_are_creep(before, apart, after):
    levels = [1] * before + [1.015**count for count in range(1, 6) for _ in range(apart)] + [1.015**5] * after
    for seed in range(20):
        assert find_creep(noisy(levels, seed, 0.002), 0.02).change == pytest.approx(0.077, abs=0.02)
        assert places(noisy(levels, seed, 0.002)) == []


def test_creep_leaves_out_the_steps():
    assert find_creep(noisy([1] * 10 + [1.3] * 10), 0.02) is None
    values = noisy([1.002**index * (1.3 if index >= 20 else 1) for index in range(40)], noise=0.001)
    [step], creep = find_steps(values, 0.02), find_creep(values, 0.02)
    assert (step.place, step.change) == (20, pytest.approx(0.3, abs=0.025))
    assert (1 + step.change) * (1 + creep.change) == pytest.approx(1.3 * 1.002**39, abs=0.01)


@pytest.mark.parametrize("after", [1, 10])
@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        pytest.param([1.25, 1, 1.25], [(22, 22)], id="land, revert and reland"),
        pytest.param([0.8, 1, 0.8], [(22, 22)], id="the same for a gain"),
        pytest.param([1.4, 1, 1.25], [(22, 22)], id="an outlier two jobs before"),
        pytest.param([1.1, 1, 1.25], [(22, 22)], id="a small outlier two jobs before"),
        pytest.param([1.25, 1.6, 1.25], [(20, 20)], id="an outlier just after"),
        pytest.param([1.4, 1.25], [(20, 21)], id="an outlier on either side of it"),
        pytest.param([1.2, 1.44], [(20, 21)], id="two steps, or an outlier and one"),
        pytest.param([1.1, 1.1, 1.21], [(20, 20), (22, 22)], id="a level of two values"),
        pytest.param([1.1**n for n in range(1, 6)], [(n, n) for n in range(20, 25)], id="five steps"),
    ],
)
def test_a_step_is_put_on_its_commit_or_in_a_range_and_the_sizes_add_up(middle, expected, after):
    for seed in range(10):
        values = noisy([1] * 20 + middle + middle[-1:] * after, seed, 0.004)
        steps = find_steps(values, 0.02, 0.004**2)
        assert [(step.places.first, step.places.last) for step in steps] == expected
        assert prod(1 + step.change for step in steps) == pytest.approx(middle[-1], rel=0.015)
        assert find_creep(values, 0.02, 0.004**2) is None


def test_the_range_of_a_step_within_the_noise_holds_its_place():
    found = [find_steps(noisy([1] * 60 + [1.06] * 60, seed, 0.04), 0.02) for seed in range(100)]
    assert sum(any(step.places.first <= 60 <= step.places.last for step in steps) for steps in found) >= 90


def test_another_environment_is_another_series():
    history = [run(at(1 + (index > 5), environment=Environment({"cpu": str(index > 5)}))) for index in range(12)]
    assert [(len(each.points), each.steps) for each in timeline_of(history, Settings()).series] == [(6, [])] * 2
    [joined] = timeline_of(history, Settings(ignore_environment=("cpu",))).series
    assert [step.place for step in joined.steps] == [6]


def test_a_series_keeps_its_refusals_and_acceptances_by_job():
    crash = Note("crashed", "boom")
    history = [*jobs(1, 1, 1), run(row(values=(), refusal=crash), accepted=("*",)), *jobs(2, 2, 2)]
    [found] = timeline_of(history, Settings()).series
    assert (found.refusals, found.accepted, found.points[found.steps[0].place].job) == ([(3, crash)], [3], 4)
    assert found.is_worse(found.steps[0].change)
    assert found.points[0].interval == pytest.approx((0.998, 1.002), abs=1e-4)


@pytest.mark.parametrize(("shuffled", "found", "others"), [(True, 647, 278), (False, 625, 492)])
def test_steps_put_into_real_noise_are_found_at_least_as_well_as_by_otava(data, shuffled, found, others):
    # The bars are the better of Apache Otava 0.8.0's two settings on the same series: see evaluation/README.md.
    cases = evaluation.cases(data, shuffled, rounds=5)
    assert evaluation.score(evaluation.likeliest, cases)["found"] >= found
    assert evaluation.score(evaluation.ours, cases)["false"] <= others
