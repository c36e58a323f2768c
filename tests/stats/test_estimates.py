from math import inf
from random import Random

import pytest
from scipy import stats

from regress.stats.estimates import Estimate, combine, holm, trimmed_mean_of


@pytest.mark.parametrize(("df", "critical"), [(1, 12.7062), (4, 2.7764), (30, 2.0423), (inf, 1.96)])
def test_margins_and_p_values_are_those_of_the_t_table(df, critical):
    assert Estimate(0.0, 4.0, df).margin() == pytest.approx(2 * critical, rel=1e-4)
    assert Estimate(-2 * critical, 4.0, df).p_value() == pytest.approx(0.025, rel=1e-3)


def test_a_shift_without_any_variance_is_certain():
    assert (Estimate(1.0, 0.0).p_value(), Estimate(0.0, 0.0, 4).p_value()) == (0, 0.5)


@pytest.mark.parametrize("n", [10, 13, 20])
def test_trimmed_means_give_yuen_s_test(n):
    random = Random(n)
    old, new = ([random.expovariate(1) + shift for _ in range(n)] for shift in (0, 0.5))
    before, after = trimmed_mean_of(old), trimmed_mean_of(new)
    expected = stats.ttest_ind(new, old, equal_var=False, trim=0.2).pvalue
    assert 2 * combine(after.mean - before.mean, before, after).p_value() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("p_values", "family", "significant"),
    [
        ([0.04, 0.01, 0.02], 3, [True, True, True]),
        ([0.03, 0.01, 0.04], 3, [False, True, False]),
        ([0.04, 0.01, 0.02], 5, [False, True, False]),
        ([0.02, 0.02, 0.02], 3, [False, False, False]),
    ],
)
def test_holm_steps_down_and_stops_at_the_first_failure(p_values, family, significant):
    assert holm(p_values, 0.05, family) == significant
