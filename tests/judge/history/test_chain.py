"""Histories of lockstep ratios, on runners that differ by 10%."""

from dataclasses import replace
from math import exp, log, log1p
from random import Random

import pytest

from regress.formats.native import run as native
from regress.judge.history.chain import chains_of
from regress.judge.history.ratios import imprecise
from regress.judge.history.series import timeline_of
from regress.judge.history.trends import trends_of
from regress.model.context import Environment, Origin, Workload
from regress.model.notes import Note
from regress.model.run import OwnSuites, Pairs, Run
from regress.model.settings import Settings
from regress.report.terminal import history as terminal
from regress.store.file_names import as_stored
from tests.support import row

SETTINGS = Settings()


def sha(number):
    return f"{number:02x}" * 20


def measured(head, base, ratios, value=1.0, cpu="A", **fields):
    alone = row(values=[value] * 5, environment=Environment({"cpu": cpu}))
    paired = replace(alone, pairs=Pairs((value,) * len(ratios), tuple(ratios)))
    return Run((paired,), Origin(sha(head)), base=Run((alone,), Origin(sha(base))), **fields)


def pushes(changes, noise=0.002, spread=0.1, cpus="ABC", seed=1):
    """Commit n + 1 brings `changes[n]`."""
    random, level, jobs = Random(seed), 0.0, []
    for commit, change in enumerate(changes, 1):
        level += log1p(change)
        ratios = [random.gauss(log1p(change), noise) for _ in range(5)]
        jobs.append(
            as_stored(measured(commit, commit - 1, ratios, exp(random.gauss(level, spread)), random.choice(cpus)))
        )
    return jobs


def trends(jobs, since=0):
    return trends_of(timeline_of(jobs, SETTINGS), SETTINGS, since=since)


def steps(jobs):
    found = trends(jobs)
    return sorted(
        (int(each.end.commit[:2], 16), round(each.change, 2), each.status)
        for each in (*found.steps, *found.unconfirmed)
    )


def test_a_stored_run_keeps_its_ratio_and_reads_back():
    stored = as_stored(measured(2, 1, [0.09, 0.1, 0.11]))
    ratio = stored.rows[0].ratio
    assert (ratio.base, ratio.log_ratio, ratio.error, ratio.n) == (
        sha(1),
        pytest.approx(0.1),
        pytest.approx(0.01 / 3**0.5),
        3,
    )
    assert (stored.base, stored.rows[0].pairs) == (None, None)
    assert as_stored(native.loads(native.dumps(stored), "run")) == stored


def test_no_ratio_is_kept_of_edits_of_other_work_or_of_a_failure():
    run = measured(2, 1, [0.1, 0.2])
    for other in (
        replace(run, origin=replace(run.origin, dirty=True)),
        measured(1, 1, [0.1, 0.2]),
        measured(2, 1, [0.1, float("nan")]),
        replace(run, rows=(replace(run.rows[0], workload=Workload("2")),)),
        replace(run, rows=(replace(run.rows[0], refusal=Note("incorrect", "")),)),
    ):
        assert as_stored(other).rows[0].ratio is None


def test_a_kernel_in_the_suites_file_and_a_commands_trials_give_ratios_too():
    run = measured(2, 1, [0.0, 0.0])
    edited = replace(run.rows[0], own_suites=OwnSuites(Pairs((1.0, 1.0), (0.3, 0.3)), gates=True))
    command = replace(run.rows[0], pairs=None, values=(9.0, *[2.0] * 5))
    found = [as_stored(replace(run, rows=(each,))).rows[0].ratio.log_ratio for each in (edited, command)]
    assert found == pytest.approx([0.3, log(2)])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_ratio_gets_more_trials_until_it_shows_a_change_or_rules_one_out(sign):
    def more(mean, deviation):
        return bool(imprecise(measured(2, 1, [sign * mean + deviation * each for each in (-1, 1, 0, -1, 1)]), SETTINGS))

    assert [more(0, 0.002), more(0.2, 0.002), more(0, 0.02), more(0.02, 0.005)] == [False, False, True, True]


def test_small_steps_a_revert_and_a_reland_are_each_on_their_own_commit():
    changes = [0.0] * 40
    changes[5], changes[20:23], changes[30:32] = 0.02, (0.25, -0.2, 0.25), (0.2, 0.2)
    assert steps(pushes(changes)) == [
        (6, 0.02, "standing"),
        (21, 0.25, "recovered"),
        (22, -0.2, "standing"),
        (23, 0.25, "standing"),
        (31, 0.2, "standing"),
        (32, 0.2, "standing"),
    ]
    assert trends(pushes(changes)).creep == ()


def test_fifteen_commits_of_one_percent_are_creep_that_leaves_out_a_step():
    jobs = pushes([0.0] * 60 + [0.01] * 7 + [0.5] + [0.01] * 8 + [0.0] * 60)
    (creep,) = trends(jobs).creep
    assert creep.interval[0] < 1.01**15 - 1 < creep.interval[1] < 0.19
    assert (creep.status, steps(jobs)) == ("standing", [(68, 0.5, "standing")])
    later = trends(jobs, since=90)
    assert (later.creep, later.steps) == ((), ())


def test_small_slowdowns_between_flat_commits_do_not_pass_for_noise():
    (creep,) = trends(pushes([0.01, 0.0] * 15)).creep
    assert 0.12 < creep.interval[0] < 1.01**15 - 1 < creep.interval[1] < 0.23


def test_flat_chains_show_nothing_even_if_head_always_reads_a_little_slow():
    found = [trends(pushes([0.0003] * 200, noise=0.01, seed=seed)) for seed in range(5)]
    assert not any(each.steps or each.creep or each.unconfirmed for each in found)


def test_a_scheduled_run_narrows_the_interval_and_bridges_a_gap():
    jobs = pushes([0.0] * 30, noise=0.02)
    nightly = as_stored(measured(30, 1, [0.001, -0.001, 0.0, 0.002, -0.002] * 8))

    def ends(runs):
        (chain,) = chains_of(timeline_of(runs, SETTINGS))
        return [segment.between(1, len(segment.nodes) - 1) for segment in chain.segments]

    (loose,), (anchored,) = ends(jobs), ends([*jobs, nightly])
    assert anchored.error < loose.error / 10
    assert abs(anchored.mean) < 0.001
    del jobs[14]
    assert (len(ends(jobs)), len(ends([*jobs, nightly]))) == (2, 1)


def test_nights_against_one_base_show_one_step_which_a_later_night_accepts():
    def night(head, change, **fields):
        return as_stored(measured(head, 1, [log1p(change) + each / 1000 for each in range(-2, 3)], **fields))

    nights = [night(3, 0), night(6, 0.1), night(9, 0.1)]
    assert steps(nights) == [(6, 0.1, "standing")]
    assert steps([*nights, night(12, 0.1, accepted=("kernel",))]) == [(6, 0.1, "accepted")]


def test_absolute_values_speak_where_ratios_are_missing_and_blame_no_commit_that_lockstep_clears():
    changes = [0.0] * 15 + [0.3] + [0.0] * 15
    jobs = pushes(changes, spread=0.003, cpus="A")
    bare = [replace(job, rows=(replace(job.rows[0], ratio=None),)) for job in jobs]
    assert steps(jobs) == steps(bare) == steps([*bare[:20], *jobs[20:]]) == [(16, 0.3, "standing")]
    flat = pushes([0.0] * 31)
    upgraded = [
        replace(job, rows=(replace(job.rows[0], ratio=other.rows[0].ratio),))
        for job, other in zip(jobs, flat, strict=True)
    ]
    assert steps(upgraded) == [(16, 0.3, "cleared")]


@pytest.mark.parametrize("change", [0.3, -0.3])
def test_the_terminal_calls_a_step_that_lockstep_clears_neither_a_gain_nor_a_loss(change):
    jobs = pushes([0.0] * 15 + [change] + [0.0] * 15, spread=0.003, cpus="A")
    moved = [
        replace(job, rows=(replace(job.rows[0], ratio=other.rows[0].ratio),))
        for job, other in zip(jobs, pushes([0.0] * 31), strict=True)
    ]
    lines = terminal.render(trends(moved), {}).splitlines()
    assert lines[1].startswith("cleared")
    assert lines[-1].endswith("No steps, 1 that lockstep cleared, and no creep.")


def test_a_slow_machine_does_not_account_for_a_fresh_slowdown_in_lockstep():
    jobs = []
    for commit in range(1, 41):
        value, shift = (1.15, 0.03) if commit == 40 else (1.0, 0.0)
        (own,) = as_stored(measured(commit, commit - 1, [shift] * 5, value)).rows
        own = replace(own, ratio=replace(own.ratio, error=0.007))
        others = (row(f"other{n}", values=[value] * 5, environment=own.environment) for n in range(12))
        jobs.append(Run((own, *others), Origin(sha(commit))))
    found = trends(jobs)
    assert ([move.key.benchmark for move in found.unconfirmed], len(found.moved_jobs)) == (["kernel"], 1)


def test_the_clearest_commits_of_a_slope_are_no_steps():
    jobs = pushes([0.0] * 10 + [0.007, 0.007, 0.016] * 5 + [0.0] * 10, noise=0.005)
    (creep,) = trends(jobs).creep
    assert (steps(jobs), creep.interval[0] < 0.16 < creep.interval[1]) == ([], True)
    assert log1p(creep.interval[1]) - log1p(creep.change) > 1.1 * (log1p(creep.change) - log1p(creep.interval[0]))


def test_compile_times_get_no_trials_for_their_ratio():
    run = measured(2, 1, [-0.2, 0.2, 0.0, -0.2, 0.2])
    compiles = replace(run.rows[0], key=run.rows[0].key.case.key("compile_time"))
    assert list(imprecise(replace(run, rows=(*run.rows, compiles)), SETTINGS)) == [run.rows[0].key]


def test_noisy_links_at_the_end_of_a_slope_belong_to_it():
    jobs = pushes([0.0] * 10 + [0.01] * 15 + [0.0] * 10)
    for place in range(20, 25):
        (own,) = jobs[place].rows
        jobs[place] = replace(jobs[place], rows=(replace(own, ratio=replace(own.ratio, error=0.008)),))
    (creep,) = trends(jobs).creep
    assert creep.change == pytest.approx(1.01**15 - 1, abs=0.01)
