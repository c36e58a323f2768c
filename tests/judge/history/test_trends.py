from dataclasses import replace
from math import prod
from random import Random

import pytest

from regress.judge.history.series import timeline_of
from regress.judge.history.trends import trends_of
from regress.model.context import Environment, Protocol, Workload
from regress.model.notes import Note
from regress.model.settings import Settings
from tests.judge.builders import at, lone
from tests.report.dashboard.history import job, origin
from tests.support import row, run

CRASH, TIMEOUT = Note("crashed", "Segmentation fault"), Note("timeout", "No answer in 300 s.")
NO_IMPORT = Note("import_failed", "suite.py does not import: ImportError")
SPEEDS = {"A": 1.0, "B": 1.4, "C": 0.7}


def concluded(jobs):
    return trends_of(timeline_of(jobs, Settings()), Settings())


def series_of(levels, **options):
    return [job(number, kernel=level, **options) for number, level in enumerate(levels)]


def rotating(levels, machines="ABC", **others):
    turns = [machines[number % len(machines)] for number in range(len(levels))]
    return [
        job(number, machine, kernel=level * SPEEDS[machine] if isinstance(level, int | float) else level, **others)
        for number, (machine, level) in enumerate(zip(turns, levels, strict=True))
    ]


def worse(jobs):
    found = concluded(jobs)
    return [(move.span, move.status) for move in (*found.unconfirmed, *found.steps, *found.creep) if move.worse]


def outages(jobs):
    return [(each.note.code, each.span, each.stands) for each in concluded(jobs).outages]


def missing(jobs):
    return [(each.key.benchmark, each.span[0]) for each in concluded(jobs).missing]


def test_a_later_step_back_marks_a_slowdown_recovered():
    levels = [1.0] * 10 + [1.2] * 10 + [1.0] * 10 + [1.1] * 10
    assert worse(series_of(levels)) == [((29, 30), "standing"), ((9, 10), "recovered")]


@pytest.mark.parametrize("noise", [0.002, 0.01, 0.025])
@pytest.mark.parametrize("after", [1, 2, 3, 4, 5])
def test_a_slowdown_is_shown_once_from_its_first_job_on(after, noise):
    for machine in "ABCDEFGHIJ":  # Each has its own noise.
        jobs = series_of([1] * 20 + [1.2] * after, machine=machine, noise=noise)
        [(span, _)] = worse(jobs)
        assert span == (19, 20) or (span == (18, 20) and noise > 0.02)


@pytest.mark.parametrize("end", [[1.25, 1, 1.25], [1.2, 1.44], [1.08, 1.25], [1.1**n for n in range(1, 6)]])
def test_stages_in_the_newest_jobs_add_up_and_spare_the_innocent(end):
    found = concluded(series_of([1] * 20 + end, noise=0.004))
    moves = (*found.steps, *found.unconfirmed, *found.creep)
    assert prod(1 + move.change for move in moves) == pytest.approx(end[-1], rel=0.02)
    blamed = sorted(place for move in moves for place in range(move.span[0] + 1, move.span[1] + 1))
    assert blamed == ([22] if 1 in end else list(range(20, 20 + len(end))))


def test_a_second_slowdown_just_after_a_step_is_shown_too():
    assert worse(series_of([1] * 12 + [1.1] * 3 + [2])) == [((14, 15), "unconfirmed"), ((11, 12), "standing")]


def test_noise_is_seldom_an_unconfirmed_regression():
    levels = {f"kernel{number}": 1 for number in range(10)}
    histories = ([job(number, str(seed), 0.02, **levels) for number in range(15)] for seed in range(50))
    assert sum(bool(concluded(jobs).unconfirmed) for jobs in histories) <= 3


def test_a_machine_that_is_a_commit_behind_shows_its_unconfirmed_regression():
    jobs = [
        job(number, machine, kernel=1.5 if (number, machine) == (11, "B") else 1)
        for number in range(12)
        for machine in "AB"
    ]
    assert worse([*jobs, job(12, "A", kernel=1)]) == [((10, 11), "unconfirmed")]


def test_a_lone_value_far_out_is_unconfirmed():
    jobs = [run(lone(1.6 if number == 11 else 1 + number % 3 / 200), origin=origin(number)) for number in range(12)]
    assert worse(jobs) == [((10, 11), "unconfirmed")]


def test_an_accepted_slowdown_is_no_regression():
    jobs = series_of([1] * 10 + [1.2] * 10)
    jobs[10] = replace(jobs[10], accepted=("kernel",))
    assert (worse(jobs), worse(jobs[:11])) == ([((9, 10), "accepted")], [])


@pytest.mark.parametrize("after", [1, 2, 4, 20])
def test_one_step_on_rotating_machines_is_one_move_at_its_commit(after):
    [(span, status)] = worse(rotating([1] * 30 + [1.2] * after))
    assert span == ((29 if after > 2 else 26 + after), 30)
    assert status in ("standing", "unconfirmed")


def test_machines_drawn_at_random_give_one_range_that_holds_the_commit():
    for seed in range(20):
        [(span, _)] = worse(rotating([1] * 40 + [1.2] * 20, Random(seed).choices("ABC", k=60)))
        assert span == (39, 40)


def test_machines_that_measure_every_commit_each_keep_their_step():
    jobs = [job(number, machine, kernel=1 + (number > 9)) for number in range(20) for machine in "AB"]
    assert worse(jobs) == [((9, 10), "standing")] * 2


@pytest.mark.parametrize(
    "end",
    [[1], [1.2 - 0.01 * number for number in range(21)], [1.2 - 0.05 * number for number in range(5)] + [1] * 5],
    ids=["reverted in the newest commit", "slid back slowly", "slid back quickly"],
)
def test_a_slowdown_that_is_gone_has_recovered(end):
    assert worse(series_of([1] * 15 + [1.2] * 10 + end)) == [((14, 15), "recovered")]


def test_a_revert_seen_by_one_rotating_machine_holds_for_the_others():
    assert worse(rotating([1] * 21 + [1.2] * 15 + [1])) == [((20, 21), "recovered")]


def test_neither_noise_nor_half_a_mend_is_a_recovery():
    assert worse(series_of([1] * 10 + [1.2] * 10 + [1.1] * 10)) == [((9, 10), "standing")]
    assert worse(series_of([1] * 10 + [1.2] * 5 + [1] + [1.2] * 5)) == [((9, 10), "standing")]
    noisy = [worse(series_of([1] * 60 + [1.06] * 60, machine=str(seed), noise=0.03)) for seed in range(30)]
    assert sum(status == "recovered" for found in noisy for _, status in found) <= 1


def test_creep_is_shown_once_and_recovers_when_reverted():
    slope = [1] * 5 + [1.005**number for number in range(30)]
    assert worse(series_of(slope, noise=0.001)) == [((0, 34), "standing")]
    assert [status for _, status in worse(series_of([*slope, 1, 1, 1], noise=0.001))] == ["recovered"]


def test_a_deleted_benchmark_is_missing_and_neither_slow_nor_failing():
    jobs = [job(n, other=1, slow=1 + (n > 5) if n < 12 else None, broken=CRASH if n < 12 else None) for n in range(14)]
    assert (worse(jobs), outages(jobs)) == ([((5, 6), "ended")], [("crashed", (0, 11), False)])
    assert missing(jobs) == [("slow", 12), ("broken", 12)]


def test_a_benchmark_deleted_on_rotating_machines_is_missing_once():
    jobs = rotating([1] * 15 + [1.2] * 15 + [None], other=1)
    assert (worse(jobs), missing(jobs)) == ([((14, 15), "ended")], [("kernel", 30)])


def test_rows_that_a_job_was_not_asked_for_are_not_missing():
    whole = [job(number, kernel=1, other=1) for number in range(5)]
    assert missing([*whole, job(5, kernel=1, selection=("kernel",))]) == []
    assert missing([*whole, job(5, "B", kernel=1)]) == []
    nightly = [job(number, kernel=1, other=None if number % 4 else 1) for number in range(20)]
    assert missing(nightly[:16]) == []
    assert missing([*nightly, job(20, kernel=1)]) == [("other", 17)]


def test_another_workflow_that_is_a_commit_ahead_hides_no_regression():
    jobs = [each for n in range(12) for each in (job(n, other=1), job(n, kernel=1 + (n > 5)))]
    ahead = [job(number, other=1) for number in range(12, 15)]
    assert (worse(jobs + ahead[:1]), missing(jobs + ahead[:1])) == ([((5, 6), "standing")], [])
    assert missing(jobs + ahead) == [("kernel", 12)]


def test_the_other_metrics_of_a_failed_case_are_not_missing():
    count = row(values=[3], metric="kernel_count", unit="count", environment=Environment({"cpu": "A"}))
    assert missing([job(0, kernel=1, extra=[count]), job(1, kernel=CRASH)]) == []


def test_a_machine_that_stopped_long_ago_is_missing_unless_another_took_over():
    both = [job(number, machine, kernel=1) for number in range(10) for machine in "AB"]
    later = [job(number, "A", kernel=1) for number in range(10, 40)]
    assert (missing(both + later[:5]), missing(both + later)) == ([], [("kernel", 10)])
    assert missing(both[1::2] + later) == []


def test_a_failure_under_an_older_workload_does_not_stand():
    old = run(row(values=(), refusal=CRASH, workload=Workload("1")), origin=origin(0))
    jobs = [old, run(at(1, workload=Workload("2")), origin=origin(1))]
    assert (outages(jobs), missing(jobs)) == ([("crashed", (0, 0), False)], [])


@pytest.mark.parametrize("failed", [0, 2])
def test_a_failure_that_knows_no_device_joins_the_series_of_its_case(failed):
    known = {"environment": Environment({"cpu": "A", "gpu": "G"}), "protocol": Protocol({"timer": "events"})}
    jobs = [run(at(1, workload=Workload("1"), **known), origin=origin(number)) for number in range(4)]
    jobs[failed] = job(failed, kernel=CRASH)
    assert (concluded(jobs).series, outages(jobs)) == (1, [("crashed", (failed, failed), False)])


def test_each_reason_for_a_refusal_has_its_own_first_commit():
    at_address = [Note("crashed", f"Bad pointer 0x7f{number}a") for number in range(3)]
    jobs = series_of([1, CRASH, CRASH, 1, TIMEOUT, *at_address, CRASH, CRASH])
    assert outages(jobs) == [
        ("crashed", (8, 9), True),
        ("crashed", (5, 7), False),
        ("timeout", (4, 4), False),
        ("crashed", (1, 2), False),
    ]


@pytest.mark.parametrize(
    "texts",
    [
        [f"{count} of 100 values differ, by up to {count / 7:.1e}" for count in (3, 41, 3, 9)],
        [f"{day} Dec {date} 23:59:0{date}: lost the device" for date, day in enumerate(("Mon", "Mon", "Tue", "Wed"))],
        [f"No space left for /scratch/{name}/kernel.so" for name in ("qwx", "abz", "k3j", "pol")],
    ],
)
def test_a_failure_whose_text_varies_is_first_at_its_first_commit(texts):
    notes = [Note("crashed", text) for text in texts]
    assert outages(series_of([1, 1, *notes])) == [("crashed", (2, 5), True)]
    jobs = [job(number, kernel=1, problems=notes[number - 2 : number - 1] if number > 1 else ()) for number in range(6)]
    assert outages(jobs) == [("crashed", (2, 5), True)]


def test_two_outages_with_one_message_are_two():
    expected = [("crashed", (6, 7), False), ("crashed", (1, 2), False)]
    levels = [1, CRASH, CRASH, 1, 1, 1, CRASH, CRASH, 1]
    assert outages(series_of(levels)) == outages(rotating(levels)) == expected
    assert outages([job(n, kernel=1, problems=(CRASH,) * (each == CRASH)) for n, each in enumerate(levels)]) == expected


def test_suites_that_fail_alike_each_keep_their_first_commit():
    one, two = (Note("import_failed", f"bench{number}.py does not import") for number in (1, 2))
    jobs = [job(n, kernel=1, problems=problems) for n, problems in enumerate([(), (two,), (two,), (one, two)])]
    assert [(each.note, each.span) for each in concluded(jobs).outages] == [(one, (3, 3)), (two, (1, 3))]


def test_a_job_that_is_slow_all_over_moved_and_hides_no_larger_slowdown():
    def made(number, factor=1, worst=1, slow=20):
        levels = {f"case{each}": factor if each < slow else 1 for each in range(20)}
        return job(number, noise=0.004, worst=factor * worst, **levels)

    past = [made(number) for number in range(8)]
    found = concluded([*past, made(8, 1.15, worst=1.5)])
    [moved] = found.moved_jobs
    assert (moved.commit, len(moved.moves), moved.change) == (8, 20, pytest.approx(0.15, abs=0.01))
    assert [move.key.benchmark for move in found.unconfirmed] == ["worst"]
    lasting, some = concluded([*past, made(8, 1.15), made(9, 1.15)]), concluded([*past, made(8, 1.15, slow=12)])
    assert (len(lasting.steps + lasting.unconfirmed), len(some.unconfirmed)) == (21, 13)
    assert lasting.moved_jobs == some.moved_jobs == ()


def test_uncommitted_edits_never_pass_for_their_commit():
    def edited(number, level):
        return replace(job(number, kernel=level), origin=replace(origin(number), dirty=True))

    past, later = series_of([1] * 10), [job(number, kernel=1.3) for number in range(11, 15)]
    assert (worse([*past, edited(9, 1.3)]), concluded([*past, edited(9, 1.3)]).uncommitted) == ([], 1)
    assert worse([*past, edited(10, 1.3), *later]) == [((9, 11), "standing")]


def test_a_failure_on_rotating_machines_is_listed_once_and_mended_by_any():
    assert outages(rotating([1] * 6 + [CRASH] * 5)) == [("crashed", (6, 10), True)]
    assert outages(rotating([1] * 6 + [CRASH] * 5 + [1])) == [("crashed", (6, 10), False)]
    assert outages(rotating([1] * 6 + [CRASH, 1, 1] * 2)) == [("crashed", (6, 9), True)]  # One kind alone fails.


@pytest.mark.parametrize("others", [{"other": 1}, {}])
def test_a_suite_that_stops_importing_is_one_problem_until_it_is_mended(others):
    jobs = [job(number, kernel=1, **others) for number in range(8)]
    jobs[5:7] = [job(number, problems=(NO_IMPORT,), **others) for number in (5, 6)]
    [problem] = concluded(jobs[:7]).outages
    assert (problem.note, problem.span, problem.is_failure, problem.series) == (NO_IMPORT, (5, 6), True, (0,))
    assert (missing(jobs[:7]), outages(jobs)) == ([], [("import_failed", (5, 6), False)])


def test_another_machine_s_job_does_not_mend_a_problem():
    jobs = [
        job(n, machine, kernel=1, problems=(NO_IMPORT,) * (machine == "A" and n > 3))
        for n in range(6)
        for machine in "AB"
    ]
    assert outages(jobs) == [("import_failed", (4, 5), True)]
