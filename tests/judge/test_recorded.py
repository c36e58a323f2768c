"""The judge on real files and recorded noise."""

from collections import Counter
from dataclasses import replace

import pytest

from evaluation import replay, replay_h100
from evaluation.replay_data import rarely_slow, slowed
from evaluation.replay_h100 import slower
from regress.api import load
from regress.formats.native import report as report_json
from regress.model.context import Environment
from tests.judge.builders import judge


def counts(report):
    return Counter(result.verdict for result in report.results)


def test_the_trial_table_passes_against_itself_and_regresses_when_slower(data):
    table = load(data / "trial-table")
    same = judge(table, table)
    assert (same.gate, counts(same)["refused"], counts(same)["regressed"]) == ("pass", 48, 0)
    assert b"NaN" not in report_json.dumps(same)
    assert all(result.p_value == 1 for result in same.results if result.publishable)
    worse = judge(table, replace(table, rows=tuple(slower(row, 1.2) for row in table.rows)))
    assert counts(worse) == {"regressed": 142, "refused": 48}


def test_two_kernelindex_records_of_different_work_judge_nothing(data, cli):
    outcome = cli("compare", *sorted(data.glob("kernelindex/kernelbench_*.txt")))
    assert (outcome.code, "Nothing was compared" in outcome.out) == (3, True)


def test_the_same_workload_on_another_gpu_names_the_fields(data):
    modal, other = (load(path) for path in sorted(data.glob("kernelindex/kernelbench_*.txt")))
    moved = replace(modal.rows[0], environment=other.rows[0].environment)
    assert moved.environment != Environment()
    [result] = judge(modal, moved).results
    assert result.refusal.code == "environment_mismatch"
    assert "80GB HBM3 against PCIe" in result.refusal.message


def test_two_timings_of_one_h100_hardly_differ_and_slowdowns_are_caught(data):
    before, after = replay_h100.timings(data)
    assert len(after.rows) == 250
    assert replay_h100.differing(before, after) <= 10
    assert replay_h100.caught(before, after, 1.1) >= 0.9 * 250


def test_at_most_one_in_a_hundred_hosted_runner_jobs_is_flagged(data):
    flagged = replay.hosted(data, rules={})
    assert flagged["jobs"] > 1700
    assert flagged["regress"] <= 0.01 * flagged["jobs"]


@pytest.fixture(scope="module")
def suites(data):
    return list(replay.windows(data, stride=3))


def test_lockstep_is_quiet_and_decided_on_recorded_noise(data, suites):
    same = replay.tally(suites, replay.lockstep)
    assert same["flagged"] <= same["suites"] / 50
    assert same["unchanged"] >= 0.9 * same["rows"]


def test_lockstep_catches_five_percent_on_recorded_noise(data, suites):
    found = replay.tally(suites, replay.lockstep, slowed(1.05))
    assert found["regressed"] >= 0.95 * found["rows"]


def test_a_rare_slow_call_is_never_unchanged_on_recorded_noise(data):
    found = replay.tally(replay.windows(data), replay.lockstep, rarely_slow)
    assert (found["unchanged"], found["improved"]) == (0, 0)


def test_the_store_is_quiet_on_recorded_noise(data, suites):
    same = replay.tally(suites, replay.against_store)
    assert same["flagged"] <= same["suites"] / 50
