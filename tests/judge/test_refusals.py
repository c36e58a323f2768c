from dataclasses import replace
from math import inf, nan

import pytest

from regress.judge.merge import merge
from regress.model.context import Environment, Origin, Protocol, Shard, Workload
from regress.model.errors import RegressError
from regress.model.notes import FAILURE_CODES, Note
from regress.model.settings import Settings
from tests.judge.builders import at, codes, jobs, judge, lone, only, with_limits
from tests.support import row, run

STEADY = at(1, "steady")
PCIE, SXM = (Environment({"gpu": f"A100 {kind}", "arch": "x86_64"}) for kind in ("PCIe", "SXM"))


def refused(code, **fields):
    return row(values=(), refusal=Note(code, "the source's reason"), **fields)


def beside_a_sound_row(base, head, settings=None):
    return judge(run(base, STEADY), run(head, STEADY), settings)


@pytest.mark.parametrize("code", sorted(FAILURE_CODES))
def test_a_failure_in_head_is_lost_evidence_unless_base_fails_alike(code):
    report = beside_a_sound_row(at(1), refused(code))
    assert (report.outcome, report.gate, report.results[0].refusal) == ("lost", "lost", refused(code).refusal)
    assert (report.results[0].head, report.results[0].publishable) == (None, False)
    assert beside_a_sound_row(refused(code), refused(code)).gate == "pass"
    assert beside_a_sound_row(refused("declined"), refused(code)).gate == "lost"


def test_a_new_case_that_crashes_is_lost_evidence():
    assert judge([], run(refused("crashed"), STEADY)).gate == "lost"


def test_a_failure_in_base_alone_is_named_and_is_lost_evidence():
    report = beside_a_sound_row(refused("crashed"), at(1))
    assert (report.gate, report.results[0].refusal) == ("lost", ("crashed", "In base: the source's reason"))
    assert report.results[0].publishable


def test_a_decline_stands_whatever_its_trials_and_is_lost_evidence_if_base_ran():
    declined = at(2, refusal=Note("declined", "fell back"))
    report = beside_a_sound_row(at(1), declined)
    assert (report.gate, report.results[0].verdict, report.results[0].head) == ("lost", "refused", None)
    assert beside_a_sound_row(declined, declined).gate == "pass"
    assert beside_a_sound_row(declined, declined, Settings(fail_on=frozenset({"refused"}))).gate == "fail"


@pytest.mark.parametrize("value", [0, -1, nan, inf, 1e300])
def test_an_impossible_time_is_an_invalid_value(value):
    report = beside_a_sound_row(at(1), row(values=[1, 1, value, 1, 1]))
    assert (report.gate, report.results[0].refusal.code) == ("lost", "invalid_value")


def test_too_few_trials_are_lost_evidence_only_after_a_fall():
    few = row(values=[1, 1.01, 0.99])
    assert beside_a_sound_row(at(1), few).gate == "lost"
    assert beside_a_sound_row(few, few).gate == "pass"
    assert only(at(1), at(1, required_n=7)).refusal == ("too_few_trials", "5 of the 7 trials needed. Measure 2 more.")


def test_one_value_a_side_is_refused_with_the_number_needed():
    report = judge(lone(2.20), lone(1.54))
    [result] = report.results
    assert (report.gate, result.refusal.code, result.base, result.head) == ("lost", "too_few_trials", 2.20, 1.54)
    assert "of the 5 needed" in result.refusal.message


def test_noise_is_refused_only_where_a_limit_is_set():
    noisy = row(values=[0.8, 1.2, 1.0, 0.9, 1.1])
    assert only(at(1), noisy).refusal is None
    assert only(at(1), noisy, with_limits(max_noise=0.1)).refusal.code == "too_noisy"


@pytest.mark.parametrize(
    ("old", "new", "code", "named"),
    [
        ({"environment": PCIE}, {"environment": SXM}, "environment_mismatch", "gpu (A100 PCIe against A100 SXM)"),
        ({"environment": PCIE}, {"environment": Environment({"arch": "x86_64"})}, "environment_mismatch", "gpu"),
        (*({"environment": Environment(digest=digest)} for digest in "ab"), "environment_mismatch", "digest"),
        (*({"protocol": Protocol({"timer": timer})} for timer in ("wall", "cuda")), "protocol_mismatch", "timer"),
        ({}, {"workload": Workload(version="2")}, "workload_mismatch", "version none against 2"),
        ({"workload": Workload(digest="a")}, {"workload": Workload(digest="b")}, "workload_mismatch", "digest"),
        ({}, {"unit": "B/s"}, "unit_mismatch", "B/s"),
        ({}, {"better": "higher"}, "unit_mismatch", "higher"),
        ({}, {"unit": "B/s", "metric": "throughput", "better": "higher"}, "unit_mismatch", "B/s"),
    ],
)  # fmt: skip
def test_rows_that_differ_in_kind_are_not_compared(old, new, code, named):
    report = judge(at(1, **old), at(2, **new))
    [result] = report.results
    assert (result.refusal.code, result.change, report.gate) == (code, None, "lost")
    assert named in result.refusal.message
    assert beside_a_sound_row(at(1, **old), at(2, **new)).gate == "pass"


def test_a_hardware_field_can_be_overridden():
    result = only(at(1, environment=PCIE), at(2, environment=SXM), Settings(ignore_environment=("gpu",)))
    assert (result.verdict, "environment_ignored" in codes(result)) == ("regressed", True)


def test_software_an_edited_source_and_unrecorded_hardware_never_block():
    def side(level, version):
        machine = replace(PCIE, software={"torch": version}, digest=version)
        return at(level, environment=machine, workload=Workload(source=version))

    result = only(side(1, "2.12"), side(2, "2.13"))
    assert (result.verdict, "source_changed" in codes(result)) == ("regressed", True)
    assert "environment_unknown" in codes(only(at(1), at(1, environment=PCIE)))


def test_a_protocol_field_on_one_side_only_blocks_only_between_whole_manifests():
    few, more = {"timer": "wall"}, {"timer": "wall", "cache": "flushed"}
    result = only(at(1, protocol=Protocol(few)), at(2, protocol=Protocol(more)))
    assert (result.verdict, "protocol_unknown" in codes(result)) == ("regressed", True)
    result = only(at(1, protocol=Protocol(few, "a")), at(2, protocol=Protocol(more, "b")))
    assert (result.refusal.code, "cache" in result.refusal.message) == ("protocol_mismatch", True)


def test_a_store_with_nothing_comparable_is_no_baseline():
    for store in ([], [run(at(1, environment=PCIE))], [run(STEADY)]):
        report = judge(store, at(1, environment=SXM))
        assert (report.outcome, report.gate) == ("no_baseline", "pass")


@pytest.mark.parametrize("head", [run(), run(refused("declined")), run(row(values=[1, 1.1]))])
@pytest.mark.parametrize("store", [[], jobs(1)])
def test_a_run_that_measured_nothing_never_passes(store, head):
    assert judge(store, head).gate == "lost"


def test_a_regression_wins_over_lost_evidence_and_none_fails_on_nothing():
    base, head = run(at(1), STEADY), run(refused("crashed"), at(2, "steady"))
    assert judge(base, head).gate == "fail"
    assert judge(base, head, Settings(fail_on=frozenset({"lost"}))).gate == "lost"
    assert judge(base, head, Settings(fail_on=frozenset())).gate == "pass"


def test_a_row_is_missing_only_if_it_was_asked_for():
    base = run(at(1), STEADY)
    assert [each.verdict for each in judge(base, STEADY).results] == ["unchanged", "missing"]
    assert len(judge(base, run(STEADY, selection=("stead*",))).results) == 1


def test_only_the_newest_whole_job_says_what_is_missing():
    store = [run(at(1, "removed"), STEADY), run(at(1), STEADY), run(STEADY, selection=("steady",))]
    assert [each.key.benchmark for each in judge(store, STEADY).results] == ["steady", "kernel"]


def shard(index, count=4, commit=None):
    return run(at(1, f"k{index}"), origin=Origin(commit, shard=Shard(index, count)))


def test_three_of_four_shards_are_not_a_pass():
    whole = merge([shard(index) for index in (1, 2, 3, 4)])
    assert judge(whole, whole).gate == "pass"
    report = judge(whole, merge([shard(index) for index in (1, 2, 4, 4)]))
    assert (report.gate, report.results[2].n_head) == ("lost", 5)
    assert "Shard 3/4" in report.problems[0].message


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([shard(1, commit="a"), shard(2, commit="b")], "different commits"),
        ([shard(1, 2), shard(2, 3)], "different ways"),
        ([run(at(1, environment=PCIE)), run(at(1, environment=SXM))], "hardware"),
    ],
)
def test_files_that_are_not_one_job_do_not_merge(runs, cause):
    with pytest.raises(RegressError, match=cause):
        merge(runs)


def test_each_file_of_iterations_is_one_trial():
    def side(level):
        return merge([run(at(level * each, evidence="iteration")) for each in (1, 1.01, 0.99, 1.005, 0.995)])

    result = only(side(1), side(1.1))
    assert (result.verdict, result.evidence, result.n_head) == ("regressed", "process", 5)
    assert "iteration_evidence" not in codes(result)


def test_one_name_twice_is_an_error():
    with pytest.raises(RegressError, match="two rows"):
        run(at(1), at(2))
