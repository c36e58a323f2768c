import pytest

from regress.judge.methods.sequential import analysis_sizes
from regress.judge.planning import next_batches
from regress.model.context import Environment
from regress.model.notes import Note
from regress.model.settings import Settings
from tests.judge.builders import around, at, codes, jobs, judge, lockstep, only, paired
from tests.support import row

OLD, NEW = (Environment({"cpu": "a"}, {"torch": version}) for version in ("2.12", "2.13"))


def waits(*rows, family=12):
    return {key.benchmark for key in next_batches(lockstep(*rows), Settings(), family)}


@pytest.mark.parametrize(("level", "verdict"), [(1, "unchanged"), (1.025, "regressed"), (0.97, "improved")])
def test_pairs_need_no_drift(level, verdict):
    result = only([], lockstep(paired(around(level))))
    assert (result.verdict, result.method, result.n_head) == (verdict, "paired", 5)
    assert result.head / result.base == pytest.approx(level, rel=1e-4) == 1 + result.change


def test_one_wild_trial_among_many_is_trimmed():
    assert only([], lockstep(paired([*around(1.05, n=17), 0.5]))).verdict == "regressed"
    assert only([], lockstep(paired([*around(1.05, n=4), 0.5]))).verdict == "inconclusive"


def test_each_analysis_gets_an_eighth_of_alpha():
    result = only([], lockstep(paired(around(1.03, spread=7))))
    assert 0.01 / 8 < result.p_value / 2 < 0.01 / 4
    assert result.verdict == "inconclusive"
    assert analysis_sizes(5) == (5, 8, 12, 18, 27, 41, 62, 93)


def test_only_undecided_gated_rows_get_more_trials():
    rows = (
        paired(around(1), name="same"),
        paired(around(1.1), name="raised"),
        paired(around(1.1, n=8), name="confirmed"),
        paired(around(1.03, spread=20), name="unclear"),
        paired(around(1, n=3), name="begun"),
        paired(around(1, n=3), name="crashed", refusal=Note("crashed", "boom")),
    )
    assert waits(*rows) == {"raised", "unclear", "begun"}
    assert waits(paired(around(0.92, spread=25))) == {"kernel"}  # No slowdown is left, but the gain is not proven.
    assert waits(paired(around(0.92, n=8))) == set()
    assert waits(paired(around(1.03, spread=7, n=8)), family=1) == set()
    assert waits(paired(around(1.03, spread=7, n=8)), family=1000) == {"kernel"}


@pytest.mark.parametrize(
    ("typical", "totals", "verdict"),
    [
        (1.003, around(1.2), "regressed"),
        (0.9, around(1.2), "regressed"),
        (1.003, [1, 1, 2, 1, 1], "inconclusive"),  # The slow call came in one trial.
        (1.003, around(1.03), "inconclusive"),
        (1.003, [0.7, 1.4, 1, 0.8, 1.3], "inconclusive"),
        (0.9, [1, 1, 2, 1, 1], "inconclusive"),
    ],
)
def test_a_rare_slow_call_is_never_unchanged(typical, totals, verdict):
    head = paired(around(typical), totals)
    result = only([], lockstep(head))
    assert result.verdict == verdict
    assert codes(result) & {"rare_slow_calls", "noisy_totals"}
    assert waits(head) == {"kernel"}


def test_a_case_that_is_gone_passes_only_if_it_was_renamed_or_none_is_new():
    report = judge([], lockstep(paired(around(1)), at(1, "added"), base=[at(1), at(1, "removed")]))
    assert [(each.verdict, codes(each)) for each in report.results][1:] == [("unchanged", {"renamed"})]
    report = judge([], lockstep(paired(around(1)), at(1, "added", params={"n": 1}), base=[at(1), at(1, "removed")]))
    assert ([each.verdict for each in report.results], report.gate) == (["unchanged", "new", "missing"], "lost")
    assert judge([], lockstep(paired(around(1)), base=[at(1), at(1, "removed")])).gate == "pass"


def test_without_lockstep_the_sides_of_one_job_are_compared_with_no_drift():
    result = only([], lockstep(at(1.022)))
    assert (result.verdict, result.method, result.caveats) == ("regressed", "welch", ())


def test_pairs_cut_short_are_lost_evidence():
    report = judge([], lockstep(paired(around(1, n=3)), paired(around(1), name="other")))
    assert (report.gate, report.results[0].refusal.code) == ("lost", "too_few_trials")


@pytest.mark.parametrize("in_head", [False, True])
def test_the_wrong_code_on_either_side_is_lost_evidence(in_head):
    wrong = row(values=(), refusal=Note("wrong_code", "one shared copy"))
    head = lockstep(wrong if in_head else at(1), paired(around(1), name="other"), base=[wrong, at(1, "other")])
    assert judge(jobs(1), head).gate == "lost"


def test_where_base_cannot_run_only_a_stored_job_of_its_own_commit_answers():
    head = lockstep(at(2), base=[row(values=(), refusal=Note("crashed", "boom"))])
    [own], [older] = (judge(jobs(1, commit=each), head, base_commit="abc").results for each in ("abc", "def"))
    assert (own.verdict, older.refusal, older.lost) == ("regressed", ("crashed", "In base: boom"), True)


@pytest.mark.parametrize(
    ("alone", "ratios", "verdict", "method", "note"),
    [
        (1.2, around(1), "unchanged", "paired", {"cleared"}),
        (1.2, around(1.02, spread=50), "inconclusive", "paired", {"cleared", "undecided"}),
        (1.2, around(1.2), "regressed", "paired", set()),
        (1.0, around(1.1), "regressed", "paired", set()),
    ],
)
def test_where_lockstep_ran_it_is_final(alone, ratios, verdict, method, note):
    result = only(jobs(1, 1, 1), lockstep(paired(ratios, values=at(alone).values)))
    assert (result.verdict, result.method, codes(result)) == (verdict, method, note)


def test_an_upgrade_since_the_stored_jobs_is_not_blamed_on_the_change():
    store = jobs(1, 1, 1, build=lambda level: at(level, environment=OLD))
    head = paired(around(1), values=at(1.2).values, environment=NEW)
    assert only(store, lockstep(head, base=[at(1, environment=NEW)])).verdict == "unchanged"


@pytest.mark.parametrize(("level", "gate"), [(50, "fail"), (1, "pass")])
def test_within_a_job_another_device_is_compared_and_named(level, gate):
    on_gpu = at(1, environment=Environment({"cpu": "A CPU", "gpu": "A GPU"}))
    report = judge([], lockstep(paired(around(level), environment=Environment({"cpu": "A CPU"})), base=[on_gpu]))
    assert report.gate == gate
    assert ("gpu (A GPU against none)" in str(report.results[0].diagnostics)) == (gate == "fail")


@pytest.mark.parametrize(("level", "spread", "gate"), [(1.3, 80, "lost"), (1.3, 200, "pass"), (1.04, 18, "pass")])
def test_an_undecided_row_fails_only_if_it_seems_clearly_worse(level, spread, gate):
    report = judge([], lockstep(paired(around(level, spread))))
    assert (report.results[0].verdict, report.gate) == ("inconclusive", gate)
