from random import Random

import pytest
from scipy import stats

from regress.stats.estimates import combined, holm, trimmed_mean_of
from regress.stats.student import critical, tail

DFS = (1, 1.5, 4, 7.3, 30, 300, 1e4, 1e6, 1e9)


@pytest.mark.parametrize("df", DFS)
def test_student_s_tail_and_quantile_equal_scipy_s(df):
    for t in (-3, 0, 1e-9, 0.5, 1.7, 2, 6, 12):
        assert tail(t, df) == pytest.approx(stats.t.sf(t, df), rel=1e-9 if df < 1e5 else 1e-4, abs=0)
    for p in (0.2, 0.025, 1e-3, 1e-7):
        assert critical(p, df) == pytest.approx(stats.t.isf(p, df), rel=1e-3)


@pytest.mark.parametrize("n", [10, 13, 20])
def test_trimmed_means_give_yuen_s_test(n):
    random = Random(n)
    old, new = ([random.expovariate(1) + shift for _ in range(n)] for shift in (0, 0.5))
    before, after = trimmed_mean_of(old), trimmed_mean_of(new)
    expected = stats.ttest_ind(new, old, equal_var=False, trim=0.2).pvalue
    assert 2 * combined(after.mean - before.mean, before, after).p_value() == pytest.approx(expected)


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
