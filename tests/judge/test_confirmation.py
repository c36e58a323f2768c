"""A change counts once trials with new hash seeds have confirmed it."""

from dataclasses import replace

import pytest

from regress.judge.planning import Batch, next_batches
from regress.model.settings import Settings
from tests.judge.builders import around, at, codes, jobs, judge, lockstep, only, paired
from tests.support import row, run

FIRST = (0, 1, 2, 1, 2)  # A new interpreter, and then the forks of two servers.


def seeded(ratios, seeds):
    found = paired(ratios)
    return replace(found, pairs=replace(found.pairs, seeds=tuple(seeds)))


def batches(head, family=12, **options):
    return list(next_batches(head, Settings(), family, **options).values())


@pytest.mark.parametrize(
    ("later", "seeds", "verdict"),
    [
        (around(1.04, n=3), (3, 4, 5), "regressed"),
        (around(1.04, n=3), (1, 2, 1), "inconclusive"),
        ([1.04, 1.01, 1.06], (3, 4, 5), "inconclusive"),
    ],
)
def test_later_trials_must_have_new_seeds_and_show_the_change_themselves(later, seeds, verdict):
    result = only([], lockstep(seeded([*around(1.04), *later], (*FIRST, *seeds))))
    assert (result.verdict, "unconfirmed" in codes(result)) == (verdict, verdict == "inconclusive")


def test_a_larger_suite_needs_more_seeds():
    head = lockstep(seeded(around(1.1), FIRST))
    assert [batches(head, family) for family in (1, 12, 100)] == [[Batch(3, 2)], [Batch(3, 3)], [Batch(3, 4)]]


@pytest.mark.parametrize(("spread", "more"), [(1.05, [21]), (1.2, [])])
def test_only_a_promising_row_goes_beyond_41_trials(spread, more):
    head = lockstep(seeded([1.03 * spread ** (place / 10 - 2) for place in range(41)], range(41)))
    assert only([], head).verdict == "inconclusive"
    assert [batch.trials for batch in batches(head)] == more


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [([1 / 1.08] * 4 + [1.08] * 9 + [1.08, 1] * 14, "inconclusive"), ([5, *around(1.04, n=11)], "regressed")],
    ids=["two speeds", "one wild trial"],
)
def test_trimming_hides_a_wild_trial_but_not_the_other_speed(ratios, verdict):
    others = (paired(around(1), name=f"k{index}") for index in range(1, 100))
    assert judge([], lockstep(seeded(ratios, range(len(ratios))), *others)).results[0].verdict == verdict


def test_trials_that_share_a_seed_count_once_where_the_seed_matters():
    result = only([], lockstep(seeded([1.06, *[1.04, 1.12] * 9], [0, *[1, 2] * 9])))
    assert result.verdict == "inconclusive"
    assert result.interval[0] < 0


@pytest.mark.parametrize(
    ("level", "rows", "verdict"), [(1.08, 10, "regressed"), (1.08, 100, "inconclusive"), (2, 100, "regressed")]
)
def test_five_trials_that_agree_decide_only_a_small_suite_or_a_gross_change(level, rows, verdict):
    others = (paired(around(1), name=f"k{index}") for index in range(1, rows))
    assert judge([], lockstep(paired(around(level)), *others)).results[0].verdict == verdict


def test_a_fixed_number_of_trials_grows_only_to_confirm():
    assert batches(lockstep(paired(around(1.02, spread=20, n=10))), fixed=10) == []
    assert batches(lockstep(paired(around(1.1, n=10))), fixed=10) == []
    assert batches(lockstep(seeded(around(1.1, n=10), [0, *[1, 2] * 4, 1])), fixed=10) == [Batch(5, 3)]


@pytest.mark.parametrize("unit", ["s", "B"])
def test_sides_that_ran_apart_get_more_trials_while_undecided(unit):
    base = [at(1, unit=unit)]
    assert [each.trials for each in batches(lockstep(row(values=around(1.03, 30), unit=unit), base=base))] == [3]
    assert batches(lockstep(at(1, unit=unit), base=base)) == []


def test_against_a_store_more_trials_go_only_where_they_can_decide():
    noisy = run(row(values=around(1.03, spread=40)))
    assert [each.trials for each in batches(noisy, history=jobs(1, 1, 1))] == [3]
    assert batches(run(at(1.03)), history=jobs(1, 1.2, 0.8, 1.1, 0.9)) == []  # Drift is the limit.
    assert [each.trials for each in batches(run(at(2)), history=jobs(1, 1, 1))] == [3]
