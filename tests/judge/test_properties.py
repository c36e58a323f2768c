import json
from dataclasses import replace
from functools import partial
from math import exp
from random import Random

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluation.replay_seeded import rates
from evaluation.replay_stopping import by_seed, check, normal, tally, two_speeds
from regress.formats.native import history
from regress.formats.native import report as report_json
from regress.judge.compare import against_reference, compare
from regress.judge.history.series import timeline_of
from regress.judge.history.trends import trends_of
from regress.judge.planning import next_batches, quiet_rows, settled_rows
from regress.model.run import Pairs, Summary
from regress.model.settings import Settings
from tests.judge.builders import judge, only, with_limits
from tests.support import row, run

SEEDS = st.integers(0, 2**32)
MIRROR = {"regressed": "improved", "improved": "regressed"}


def job(random, size=6):
    def values():
        level, noise = random.choice((1, 1, 1.03, 1.1, 2)), random.choice((0.001, 0.02, 0.2))
        return [level * exp(random.gauss(0, noise)) for _ in range(random.randint(5, 12))]

    return run(*(row(f"k{index}", values(), better=("lower", "higher")[index % 2]) for index in range(size)))


def verdicts(report):
    return {result.key: (result.verdict, pytest.approx(result.p_value)) for result in report.results}


@given(SEEDS)
def test_with_no_drift_the_p_value_is_scipy_s_welch_on_the_logs(seed):
    random = Random(seed)
    base, head = job(random, 1), job(random, 1)
    welch = stats.ttest_ind(numpy.log(head.rows[0].values), numpy.log(base.rows[0].values), equal_var=False)
    result = only(base, head, with_limits(drift=0))
    assert result.p_value == pytest.approx(welch.pvalue, rel=1e-9, abs=0)
    assert numpy.log1p(result.interval) == pytest.approx(welch.confidence_interval(), rel=1e-3, abs=1e-5)


@given(SEEDS)
def test_swapping_the_sides_mirrors_the_verdicts(seed):
    random = Random(seed)
    base, head = job(random), job(random)
    for there, back in zip(judge(base, head).results, judge(head, base).results, strict=True):
        assert MIRROR.get(there.verdict) == (back.verdict if back.verdict in MIRROR else None)
        assert (1 + there.change) * (1 + back.change) == pytest.approx(1)
        assert there.p_value == pytest.approx(back.p_value)


@given(SEEDS, st.integers(1, 6), st.sampled_from([1e-9, 1e-3, 60, 1e9]))
def test_row_order_and_units_change_nothing(seed, stored, factor):
    def changed(one):
        rows = [replace(each, values=tuple(value * factor for value in each.values)) for each in one.rows]
        return run(*random.sample(rows, len(rows)))

    random = Random(seed)
    *base, head = (job(random) for _ in range(stored + 1))
    assert verdicts(judge(list(map(changed, base)), changed(head))) == verdicts(judge(base, head))


ODD = st.sampled_from([0.0, 1.0, 1.0, 1.0, 1.01, 2.0, 1e-59, 1e59, 1e-320, 1e308, -1.0, float("nan"), float("inf")])
VALUES = st.one_of(
    st.lists(ODD, max_size=6).map(tuple),
    st.tuples(ODD, st.sampled_from([1, 5])).map(lambda pair: (pair[0],) * pair[1]),
    st.lists(st.sampled_from([0.0, 1.0, 1.01, 1e-59, 1e59]), min_size=5, max_size=5).map(tuple),
)
ROWS = st.builds(
    row,
    values=VALUES,
    totals=VALUES,
    reference=VALUES,
    evidence=st.sampled_from(["process", "job", "iteration"]),
    summary=st.none() | st.builds(Summary, ODD, st.none() | ODD, st.sampled_from([None, 0, 1, 100])),
    rounding=ODD,
    pairs=st.none() | st.builds(Pairs, VALUES, VALUES, VALUES),
)


@given(st.lists(ROWS, min_size=2, max_size=3), st.sampled_from(["s", "count"]), st.booleans(), st.sampled_from([1, 5]))
def test_any_numbers_give_a_valid_report(rows, unit, live, copies):
    *base, head = (run(replace(each, unit=unit)) for each in rows)
    base *= copies
    head = replace(head, base=base[0] if live else None)
    reports = [compare(base, head, Settings())]
    reports += [against_reference(head, Settings())] if head.rows[0].reference else []
    for report in reports:
        assert report_json.loads(report_json.dumps(report), "report").outcome == report.outcome
    waiting = set(next_batches(head, Settings(), 1, base))
    assert settled_rows(base, head, Settings()) | waiting | quiet_rows(base, Settings()) <= {rows[0].key}
    assert (
        json.loads(
            history.dumps(trends_of(timeline_of([*base, head], Settings()), Settings())), parse_constant=pytest.fail
        )["jobs"]
        > 1
    )


@pytest.mark.parametrize("jobs", [1, 2, 3, 5])
def test_alpha_holds_and_power_does_not_collapse_with_few_jobs(jobs):
    alarms, caught = rates(jobs, between=0.007, within=0.01, factor=1.07, suites=150)
    assert alarms <= 0.027  # The 98th percentile of 150 draws at 1%.
    assert caught >= 0.9


@pytest.mark.parametrize("jobs", [2, 5])
def test_drift_far_above_the_assumption_is_learnt_from_the_suite(jobs):
    alarms, caught = rates(jobs, between=0.05, within=0.02, factor=1.3, suites=100)
    assert alarms <= 0.06
    assert caught >= 0.5


def test_looking_again_and_again_holds_alpha():
    """With no threshold and no early pass, so that only the test protects."""
    settings, random = replace(with_limits(threshold=0, resolution=1e-6), alpha=0.1), Random(0)
    reports = [check({"kernel": normal(0.02, random, 0)}, settings)[0] for _ in range(500)]
    assert 5 <= sum(report.outcome == "regressed" for report in reports) <= 50


@pytest.mark.parametrize("noise", [partial(normal, 0.08), two_speeds, partial(by_seed, 0.07, 0.01)])
def test_unchanged_suites_pass_and_intervals_cover_after_stopping(noise):
    same, slower = tally(noise, suites=40), tally(noise, suites=20, slowed=12, change=0.3)
    assert same["failed"] <= 2
    assert slower["regressed"] >= 0.95 * slower["rows"]
    assert min(each["covered"] / each["rows"] for each in (same, slower)) >= 0.93
