"""Files of one process per side are believed no more than their own noise allows."""

from math import exp
from random import Random

import pytest

from regress.model.run import Summary
from tests.judge.builders import judge, with_limits
from tests.support import row, run


def file(levels, spread=0.002, seed=0):
    random = Random(seed)
    rounds = ([level * exp(random.gauss(0, spread)) for _ in range(200)] for level in levels)
    return run(*(row(f"k{index}", values, evidence="iteration") for index, values in enumerate(rounds)))


def regressed(base, head, settings=None):
    return [each.key.benchmark for each in judge(base, head, settings).results if each.verdict == "regressed"]


def test_quiet_files_show_a_small_slowdown():
    assert regressed(file([1] * 8), file([1.06] + [1] * 7, seed=1)) == ["k0"]


@pytest.mark.parametrize("rows", [1, 3, 8])
def test_an_offset_within_the_spread_of_the_iterations_is_no_regression_but_a_gross_one_is(rows):
    assert not regressed(file([1] * rows, 0.1), file([1.25] * rows, 0.1, seed=1))
    assert regressed(file([1] * rows, 0.1), file([3] + [1.25] * (rows - 1), 0.1, seed=1)) == ["k0"]


def test_a_summary_s_deviation_counts_as_spread():
    def summary(mean, std):
        return run(row("k0", (), evidence="iteration", summary=Summary(mean, std, 10_000)))

    assert (regressed(summary(1, 0.1), summary(1.25, 0.1)), regressed(summary(1, 0.01), summary(1.25, 0.01))) == (
        [],
        ["k0"],
    )


def test_a_row_that_wanders_within_its_process_is_not_trusted_between_two():
    steady = file([1] * 8)
    wandering = row("k0", [1.0] * 100 + [1.3] * 100, evidence="iteration")
    assert not regressed(steady, run(wandering, *steady.rows[1:]))


def test_a_slow_spell_that_caught_parts_of_some_rows_may_have_covered_all_of_another():
    base, head = file([1] * 10), file([1.8] + [1] * 9, seed=1)
    caught = [row(f"k{index}", [1.0] * 150 + [1.8] * 50, evidence="iteration") for index in (7, 8, 9)]
    assert not regressed(base, run(*head.rows[:7], *caught))
    assert regressed(run(*base.rows[:7], *caught), run(*head.rows[:7], *caught)) == ["k0"]  # Their own jitter.
    assert regressed(base, run(*head.rows[:9], caught[-1])) == ["k0"]


def test_rows_that_shift_both_ways_show_the_machine_s_drift():
    shifts = [1.2, 0.85, 1.1, 0.93, 1.02, 1.15, 0.8, 0.97]
    assert not regressed(file([1] * 8), file(shifts, seed=1))
    assert regressed(file([1] * 9), file([*shifts, 3], seed=1)) == ["k8"]
    assert "k0" in regressed(file([1] * 8), file(shifts, seed=1), with_limits(drift=0.01))


@pytest.mark.parametrize(
    ("shifts", "count"), [([1.1, 1.2, 1.4, 1.7, 2, 2.5], 6), ([1, 1, 1.3, 1.6], 2), ([0.7, 1, 1, 1.2], 1)]
)
def test_a_real_change_to_many_rows_of_quiet_files_does_not_pass_for_noise(shifts, count):
    assert len(regressed(file([1] * len(shifts)), file(shifts, seed=1))) == count


def test_no_noise_hides_a_tenfold_slowdown():
    assert regressed(file([1] * 8, 1.0), file([10] + [1] * 7, 1.0, seed=1)) == ["k0"]
