import json
from dataclasses import replace

import pytest

from regress.formats.native import report as report_json
from regress.judge.compare import against_reference
from regress.model.context import Environment, Origin, Shard
from regress.model.errors import RegressError
from regress.model.notes import INTERPRETED, Note
from regress.model.run import Summary
from regress.model.settings import Acceptance, Rule, Settings
from tests.judge.builders import WOBBLE, at, codes, judge, only, with_limits
from tests.support import row, run


@pytest.mark.parametrize(
    ("level", "verdict"),
    [(1.0, "unchanged"), (1.015, "unchanged"), (1.022, "inconclusive"), (1.05, "regressed"), (0.95, "improved")],
)
def test_a_change_needs_both_size_and_significance(level, verdict):
    result = only(at(1), at(level))
    assert (result.verdict, result.method) == (verdict, "welch")
    assert result.change == pytest.approx(level - 1) == pytest.approx(result.head / result.base - 1)
    assert result.interval[0] < result.change < result.interval[1]


def test_a_significant_change_below_the_threshold_is_unchanged():
    result = only(at(1), at(1.015), with_limits(drift=0))
    assert result.p_value < 1e-6
    assert result.verdict == "unchanged"


def test_equal_but_noisy_sides_are_inconclusive_and_say_what_could_be_seen():
    noisy = row(values=[0.8, 1.2, 1.0, 0.9, 1.1])
    report = judge(noisy, noisy)
    assert (report.outcome, report.gate) == ("inconclusive", "pass")
    assert dict(report.results[0].caveats)["undecided"].startswith("A change of 50% could have been seen. More trials")
    assert judge(noisy, noisy, Settings(fail_on=frozenset({"inconclusive"}))).gate == "fail"


def test_when_time_and_throughput_both_halve_one_is_better_and_one_worse():
    def side(level):
        return run(at(level), at(level, metric="throughput", unit="FLOP/s", better="higher"))

    results = judge(side(2), side(1)).results
    assert [(each.verdict, round(each.change, 6)) for each in results] == [("improved", -0.5), ("regressed", -0.5)]


def test_an_unknown_direction_is_not_gated_until_a_rule_gives_one():
    base, head = (at(level, metric="score", unit="x", better=None) for level in (1, 2))
    result = only(base, head)
    assert (result.verdict, result.gated, "no_direction" in codes(result)) == ("inconclusive", False, True)
    assert judge(base, head, with_limits(better="lower")).gate == "fail"


@pytest.mark.parametrize(
    ("old", "new", "verdict", "change"),
    [(0, 0, "unchanged", 0), (0, 5, "regressed", None), (5, 0, "improved", -1), (100, 101, "unchanged", 0.01)],
)
def test_constant_counts_and_zeros_get_a_verdict_and_valid_json(old, new, verdict, change):
    report = judge(*(row(values=[value] * 5, metric="allocs", unit="count") for value in (old, new)))
    [result] = json.loads(report_json.dumps(report), parse_constant=pytest.fail)["results"]
    assert (result["verdict"], result["method"], result["base"], result["head"]) == (verdict, "exact", old, new)
    assert result["change"] == pytest.approx(change)


def test_counts_that_vary_around_zero_are_tested():
    base, head = (row(values=values, metric="allocs", unit="count") for values in ([0, 1, 0, 1, 0], [9, 8, 9, 9, 10]))
    result = only(base, head)
    assert (result.verdict, result.base, result.head) == ("regressed", pytest.approx(0.4), pytest.approx(9))
    assert only(head, base).verdict == "improved"


def test_constant_times_are_judged_by_drift_and_rounding():
    def constant(value, rounding=0.0):
        return row(values=[value] * 5, rounding=rounding)

    assert only(constant(1), constant(1), with_limits(drift=0)).p_value == 1
    assert only(constant(1), constant(1.125)).verdict == "regressed"
    assert only(constant(1, 0.125), constant(1.125, 0.125), with_limits(drift=0)).verdict == "inconclusive"


def test_structure_and_warm_compile_time_explain_and_gate_only_by_a_rule():
    def side(level):
        return run(row(values=[level], metric="kernel_count", unit="count"), at(level, metric="compile_time_warm"))

    report = judge(side(1), side(2))
    assert [(each.verdict, each.gated) for each in report.results] == [("regressed", False)] * 2
    assert (report.outcome, report.gate) == ("passed", "pass")
    assert judge(side(1), side(2), with_limits(metric="kernel_count", gated=True)).gate == "fail"


def test_each_row_takes_the_last_rule_that_matches():
    def side(level):
        return run(at(level, "a"), at(level, "b"), at(level**2.5, "a", metric="compile_time"))

    rules = Rule(threshold=0.08), Rule("a", threshold=0.02), Rule(metric="compile_time", threshold=0.15)
    verdicts = [each.verdict for each in judge(side(1), side(1.05), Settings(rules=rules)).results]
    assert verdicts == ["regressed", "unchanged", "unchanged"]


def test_more_rows_and_more_shards_ask_for_more_evidence():
    others = [at(1, f"other{index}") for index in range(99)]
    assert only(at(1), at(1.03)).verdict == "regressed"
    assert judge(run(at(1), *others), run(at(1.03), *others)).results[0].verdict == "inconclusive"
    assert only(at(1), run(at(1.03), origin=Origin(shard=Shard(1, 100)))).verdict == "inconclusive"


def test_rows_that_are_not_gated_do_not_weaken_the_gate():
    others = [at(1, f"other{index}", metric="compile_time_warm") for index in range(99)]
    assert judge(run(at(1), *others), run(at(1.03), *others)).gate == "fail"


def test_acceptance_covers_the_regressions_that_it_names_and_keeps_the_reason():
    base, head = (run(at(level, "a"), at(level, "b"), at(1, "ab")) for level in (1, 2))
    report = judge(base, head, Settings(accept=(Acceptance("a*", "more precise"),)))
    assert [each.verdict for each in report.results] == ["accepted", "regressed", "unchanged"]
    assert "more precise" in dict(report.results[0].caveats)["accepted"]
    assert judge(base, replace(head, accepted=("*",))).gate == "pass"


def test_iterations_carry_a_caveat_and_never_shrink_the_drift():
    many = row(values=WOBBLE * 200, evidence="iteration")
    result = only(many, many)
    assert (result.evidence, result.n_head, "iteration_evidence" in codes(result)) == ("iteration", 1000, True)
    assert result.interval[1] > 0.0196


def test_a_summary_is_tested_on_its_mean_deviation_and_count():
    def side(mean, std):
        return row(values=(), evidence="iteration", summary=Summary(mean, std, 100))

    assert only(side(1, 0.005), side(1.1, 0.005)).verdict == "regressed"
    assert only(side(1, 0.05), side(1.1, 0.05)).verdict == "inconclusive"


def test_skewed_samples_are_not_set_against_their_own_mean():
    summary = Summary(2.0, 3.0, 1000)
    raw = row(values=([1.0] * 9 + [11.0]) * 100, evidence="iteration", summary=summary)
    assert only(raw, replace(raw, values=())).change == only(replace(raw, values=()), raw).change == 0


def test_skewed_samples_are_set_by_their_mean_against_a_history_of_lone_means():
    raw = row(values=([1.0] * 9 + [11.0]) * 100, evidence="iteration", summary=Summary(2.0, 3.0, 1000))
    assert only([run(row(values=[2.0], evidence="job"))] * 5, raw).change == 0


def test_a_reference_that_slows_equally_points_at_the_environment():
    base = at(1, reference=WOBBLE)
    assert "reference_moved" in codes(only(base, at(1.3, reference=at(1.3).values)))
    assert "reference_moved" not in codes(only(base, at(1.3, reference=WOBBLE)))


def test_throughput_follows_from_flops_and_bytes():
    result = only(at(2), at(2, flops=8, bytes=4))
    assert (result.flops_per_s, result.bytes_per_s) == pytest.approx((4, 2), rel=1e-4)


def test_a_file_is_set_against_its_own_reference_trial_by_trial():
    machine = (1.0, 1.5, 0.8, 1.2, 2.0)
    slower = row(values=[1.1 * each * wobble for each, wobble in zip(machine, WOBBLE, strict=True)], reference=machine)
    first, second = against_reference(run(slower, at(1, "alone")), Settings()).results
    assert (first.verdict, first.method, first.speedup) == ("regressed", "paired", pytest.approx(1 / 1.1))
    assert second.verdict == "new"
    with pytest.raises(RegressError, match="no reference"):
        against_reference(run(at(1)), Settings())


def test_an_interpreter_gates_only_where_it_took_the_place_of_a_gpu():
    gpu, slow = Environment({"gpu": "H100"}), (Note(INTERPRETED, "It says nothing."),)
    head = at(900, environment=gpu, caveats=slow)
    for base in (at(1, environment=gpu), [run(at(1, environment=gpu))]):
        assert judge(base, head).gate == "fail"
        assert codes(only(base, head)) & {INTERPRETED, "now_interpreted"} == {"now_interpreted"}
    assert judge(at(1, environment=gpu, caveats=slow), head).gate == "pass"
    assert judge(at(1), at(900, caveats=slow)).gate == "pass"
