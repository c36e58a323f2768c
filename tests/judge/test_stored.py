from dataclasses import replace

import pytest

from regress.judge.merge import merge
from regress.judge.planning import quiet_rows, settled_rows
from regress.model.context import Environment, Origin
from regress.model.notes import Note
from regress.model.settings import Settings
from tests.judge.builders import WOBBLE, around, at, codes, jobs, judge, lone, only, with_limits
from tests.support import row, run

SHARED = Origin(shared_runner=True)
STEADY = (1.0, 1.002, 0.997, 1.001, 0.999, 1.003)
DRIFTING = (1.0, 1.15, 0.9, 1.08, 0.88, 1.12, 0.95, 1.02)


def test_one_job_says_that_its_drift_is_assumed():
    assert "assumed_drift" in codes(only(jobs(1), at(1)))
    assert "assumed_drift" not in codes(only(jobs(1, 1), at(1)))
    assert "assumed_drift" not in codes(only(jobs(1), at(1), with_limits(drift=0.01)))


def test_a_second_push_of_the_same_slowdown_is_still_a_regression():
    store = jobs(10)
    assert [only(store, at(20)).verdict for _ in range(2)] == ["regressed"] * 2


@pytest.mark.parametrize("level", [1.0, 1.15, 78 / 62, 1.9, 0.7])
def test_one_job_on_a_shared_runner_decides_nothing_short_of_twice(level):
    head = row(values=around(level, n=50))
    for result in only(jobs(1, origin=SHARED), head), only(jobs(1), run(head, origin=SHARED)):
        assert (result.verdict, "shared_runner" in codes(result)) == ("inconclusive", True)


def test_a_gross_slowdown_fails_even_against_one_job_on_a_shared_runner():
    assert only(jobs(1, origin=SHARED), at(3)).verdict == "regressed"


def test_a_drift_that_the_user_set_holds_on_a_shared_runner():
    assert only(jobs(1, origin=SHARED), at(1.15), with_limits(drift=0.01)).verdict == "regressed"


def test_a_shared_runner_is_trusted_as_its_history_grows():
    assert only(jobs(1, 1, 1, origin=SHARED), at(1.15)).verdict == "inconclusive"
    assert only(jobs(1, 1, 1, origin=SHARED), at(2)).verdict == "regressed"
    assert only(jobs(*STEADY, origin=SHARED), at(1.15)).verdict == "regressed"


def test_an_offset_like_those_in_the_history_is_no_regression():
    assert only(jobs(*DRIFTING), row(values=around(1.15, n=50))).verdict == "inconclusive"
    assert only(jobs(*DRIFTING), at(2)).verdict == "regressed"


def test_a_machine_that_is_tight_within_jobs_and_loose_between_stays_quiet():
    levels = (1.0, 1.012, 0.99, 1.008, 0.987, 1.015, 1.0, 0.984, 1.02, 0.995)
    verdicts = {only(jobs(*levels[:n]), at(levels[n])).verdict for n in range(1, len(levels))}
    assert verdicts <= {"unchanged", "inconclusive"}


def test_when_a_whole_suite_moved_between_two_jobs_the_next_such_move_is_drift():
    def job(level, moved):
        return run(*(at(level if index < moved else 1, f"k{index}") for index in range(8)))

    assert judge([job(1, 8), job(1.1, 8)], job(1.2, 8)).gate == "pass"
    assert judge([job(1, 1), job(1.1, 1)], job(1.2, 1)).gate == "fail"


def test_the_baseline_begins_at_the_last_step():
    store = jobs(*STEADY, *(level / 2 for level in STEADY[:3]))
    result = only(store, at(0.53))
    assert (result.verdict, result.steps, result.n_base, len(result.history)) == ("regressed", (6,), 15, 9)
    assert only(store, at(0.5)).verdict == "unchanged"


def test_the_baseline_begins_at_an_accepted_job():
    store = [*jobs(*STEADY), run(at(1.2), accepted=("kern*",))]
    assert (only(store, at(1.2)).verdict, only(store, at(1.2)).steps) == ("unchanged", (6,))
    assert only(store, at(1)).verdict == "improved"
    assert (
        only([*jobs(1), run(at(1, "other"), accepted=("kernel",))], run(at(1.2), selection=("kernel",))).verdict
        == "new"
    )


@pytest.mark.parametrize(
    ("newest", "head", "verdict"),
    [
        (2, 2, "unchanged"),  # The slowdown is already on the default branch.
        (2, 1, "unchanged"),  # The newest job was a bad one.
        (2, 2.2, "regressed"),
        (2, 1.7, "inconclusive"),
        (2, 1.2, "inconclusive"),
        (2, 0.8, "improved"),
        (0.5, 0.5, "unchanged"),
        (0.5, 1, "inconclusive"),  # Either a gain was undone, or the newest job was a lucky one.
        (0.5, 1.2, "regressed"),
    ],
)
@pytest.mark.parametrize("earlier", [1, 2, 6])
def test_a_change_must_hold_against_both_when_the_newest_job_stands_apart(earlier, newest, head, verdict):
    result = only(jobs(*STEADY[:earlier], newest), at(head))
    assert (result.verdict, "baseline_split" in codes(result)) == (verdict, True)


@pytest.mark.parametrize("levels", [(1, 1, 1, 2, 1, 1), (2, 1, 1), (2, 1, 1, 1, 1), (1, 1, 1, 1, 2, 1)])
def test_one_stray_job_does_not_blind_the_gate(levels):
    result = only(jobs(*levels), at(1.1))
    assert (result.verdict, "stray_job" in codes(result)) == ("regressed", True)
    assert only(jobs(*levels, origin=SHARED), at(1.1)).verdict == "inconclusive"


def test_jobs_that_failed_or_ran_elsewhere_are_passed_over():
    here, there = Environment({"cpu": "a"}), Environment({"cpu": "b"})
    crashed = row(values=(), refusal=Note("crashed", "boom"))
    store = [run(at(1, environment=here)), run(at(2, environment=there)), run(crashed)]
    result = only(store, at(2, environment=here))
    assert (result.verdict, result.history) == ("regressed", (1,))


def test_trials_that_happen_to_miss_the_slow_spells_are_no_improvement():
    bursty = [run(row(values=[1, 1.01, 1.6, 0.99, 1.4]))] * 10
    assert only(bursty, at(1)).verdict != "improved"


def test_a_rare_slow_call_shows_in_stored_totals():
    store = [run(at(level, totals=at(level).values)) for level in STEADY]
    head = at(1, totals=[1.2 * each for each in WOBBLE])
    result = only(store, head)
    assert (result.verdict, round(result.change, 2), "rare_slow_calls" in codes(result)) == ("regressed", 0.2, True)
    assert not settled_rows(store, run(head), Settings())


def test_lone_values_wait_for_enough_jobs():
    report = judge(jobs(4455, 5259, 9129, build=lone), lone(4485))
    assert (report.outcome, report.gate, report.results[0].head) == ("no_baseline", "pass", 4485)
    assert "Store 2 more" in report.results[0].refusal.message
    assert judge([], lone(1)).results[0].verdict == "new"


def test_a_lone_value_regresses_only_when_a_second_job_confirms_it():
    first = only(jobs(*STEADY, build=lone), lone(1.5))
    assert (first.verdict, first.evidence, "unconfirmed" in codes(first)) == ("inconclusive", "job", True)
    second = only(jobs(*STEADY, 1.5, build=lone), lone(1.5))
    assert (second.verdict, round(second.change, 2), second.publishable) == ("regressed", 0.5, False)
    assert only(jobs(*STEADY, 1.5, build=lone), lone(1)).verdict == "inconclusive"
    assert only(jobs(*STEADY, 0.5, build=lone), lone(1.5)).verdict == "inconclusive"
    assert only(jobs(*STEADY, 1.5, 1.5, build=lone), lone(1.5)).change == pytest.approx(0)


def test_two_lone_files_of_head_confirm_each_other():
    store = jobs(*STEADY, build=lone)
    assert only(store, merge(jobs(1.5, 1.52, build=lone))).verdict == "regressed"
    assert only(store, merge(jobs(1, 3, build=lone))).verdict == "inconclusive"


def test_lone_values_have_a_drift_of_five_percent_unless_one_is_set():
    store = jobs(*STEADY, 1.08, build=lone)
    assert only(store, lone(1.08)).verdict == "inconclusive"
    assert only(store, lone(1.08), with_limits(drift=0.01)).verdict == "regressed"


def test_a_lone_count_that_never_varied_is_exact():
    store = [run(lone(10, unit="count", metric="allocs"))] * 5
    result = only(store, lone(11, unit="count", metric="allocs"))
    assert (result.verdict, result.method) == ("regressed", "exact")


def test_quiet_needs_five_comparable_jobs_with_little_drift():
    key, settings = at(1).key, Settings()
    assert quiet_rows(jobs(*STEADY[:5]), settings) == {key}
    moved = [*jobs(*STEADY), replace(jobs(1)[0], rows=(at(1, unit="B"),))]
    for store in jobs(*STEADY[:4]), jobs(*DRIFTING), jobs(*STEADY, build=lone), moved:
        assert not quiet_rows(store, settings)


@pytest.mark.parametrize(("level", "done"), [(1, True), (0.99, True), (0.8, False), (1.015, False), (1.2, False)])
def test_a_quiet_row_is_settled_when_it_is_no_gain_and_a_worsening_of_the_threshold_is_ruled_out(level, done):
    assert bool(settled_rows(jobs(*STEADY), run(at(level)), Settings())) == done
    assert not settled_rows(jobs(*STEADY[:4]), run(at(level)), Settings())


@pytest.mark.parametrize(("others", "gate"), [(0, "lost"), (30, "pass")])
def test_an_undecided_worsening_against_the_store_must_allow_for_the_other_rows(others, gate):
    steady = [at(1, f"other{index}") for index in range(others)]
    report = judge([run(at(1), *steady)], run(at(1.115), *steady), with_limits(drift=0.05))
    assert (report.results[0].verdict, report.gate) == ("inconclusive", gate)


def test_the_newest_job_alone_is_no_level_just_after_a_step():
    assert only(jobs(*[1] * 10, 1.25, 1.6), at(1.25)).steps == (10,)
