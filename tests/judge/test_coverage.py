"""Green needs evidence: what the judge makes of rows that were not compared."""

from dataclasses import replace

import pytest

from regress.judge.merge import merge
from regress.judge.outcome import answer_of, measurement_is_lost
from regress.judge.publishability import readings
from regress.model.context import Origin, Shard, Workload
from regress.model.key import k_patterns
from regress.model.notes import BASE_FAILED, NOT_IN_BASE, Note, import_failure
from regress.model.settings import Acceptance, Rule, Settings
from regress.report.comment.markdown import render
from regress.report.headline import headline
from tests.judge.builders import around, at, codes, jobs, judge, lockstep, only, paired, with_limits
from tests.report.samples import Page
from tests.support import row, run

FAILED = Note(BASE_FAILED, "Base could not be measured: no space left")
FINE = paired(around(1), name="fine")
COUNT = row(values=[3], metric="kernel_count", unit="count")
MEMORY = row(values=[4096] * 5, metric="peak_memory", unit="B")


def refused(code, name="kernel"):
    return row(name, (), refusal=Note(code, "the reason"))


def unfolded(report):
    return Page(render(report).split("<details>")[0]).text


@pytest.mark.parametrize("place", ["caveats", "problems"])
@pytest.mark.parametrize("store", [[], [run(COUNT, MEMORY)], [run(at(1, workload=Workload(version="1")))]])
def test_a_failed_base_with_no_timing_compared_is_lost_evidence_whatever_counts_were_judged(place, store):
    settings = Settings(rules=(Rule(gated=True),))
    report = judge(store, run(at(10), COUNT, MEMORY, **{place: (FAILED,)}), settings)
    assert (report.outcome, report.gate, report.results[0].verdict) == ("lost", "lost", "refused")
    assert "new" not in {result.verdict for result in report.results}
    assert "no space left" in unfolded(report)


def test_base_rows_that_all_crashed_are_lost_evidence_beside_a_judged_size():
    base, head = run(refused("crashed"), MEMORY), run(at(1), MEMORY)
    assert judge([], replace(head, base=base)).gate == judge(base, head).gate == "lost"


@pytest.mark.parametrize("place", ["caveats", "problems"])
def test_stored_verdicts_of_base_s_own_commit_stand_where_base_failed_and_the_comment_says_so(place):
    store, head = jobs(1, 1, 1, commit="abc"), run(at(1), **{place: (FAILED,)})
    assert judge(store, head, base_commit="def").gate == "lost"
    report = judge(store, head, base_commit="abc")
    assert (report.outcome, report.gate) == ("passed", "pass")
    assert "no space left" in unfolded(report)


def test_a_stored_job_s_own_failed_base_is_not_this_one_s():
    report = judge(jobs(1, caveats=(FAILED,)), run(at(1), at(1, "added")))
    assert (report.outcome, report.caveats, report.results[1].verdict) == ("passed", (), "new")


def test_a_shard_whose_base_failed_is_lost_evidence_whatever_the_others_compared():
    def shard(index, made):
        return replace(made, origin=Origin(shard=Shard(index, 2)))

    broken = shard(1, run(at(1), caveats=(FAILED,)))
    assert judge([], broken).gate == "lost"
    assert judge([], merge([broken, shard(2, run(at(1, "other"), caveats=(FAILED,)))])).gate == "lost"
    report = judge([], merge([broken, shard(2, lockstep(FINE))]))
    assert (report.outcome, report.gate) == ("lost", "lost")
    assert headline(report)[:2] == ("lost", "Not compared: kernel")


@pytest.mark.parametrize("head", [run(at(1), caveats=(FAILED,)), lockstep(at(1), base=[refused("crashed")])])
def test_accepting_lets_through_the_change_that_mends_base_but_never_in_green(head):
    report = judge([], head, Settings(accept=(Acceptance("*"),)))
    assert (report.outcome, report.gate, headline(report).tone) == ("inconclusive", "pass", "unsure")
    assert judge([], head, Settings(accept=(Acceptance("other"),))).gate == "lost"


@pytest.mark.parametrize(
    ("store", "head"),
    [
        ([], lockstep(FINE, refused("crashed"), base=[at(1, "fine"), refused("crashed")])),
        ([], lockstep(FINE, base=[at(1, "fine"), at(1)])),
        ([], lockstep(FINE, at(1, workload=Workload(version="2")))),
        (jobs(1), run(at(1, "added"), refused("declined"))),
    ],
)
def test_a_gated_case_that_need_not_be_compared_is_named_in_yellow(store, head):
    report = judge(store, head)
    tone, text, _ = headline(report)
    assert (report.outcome, report.gate, tone) == ("inconclusive", "pass", "unsure")
    assert text.endswith("Not compared: kernel")


@pytest.mark.parametrize(
    ("store", "head"),
    [
        ([], lockstep(FINE, at(1), base=[at(1, "fine"), refused("crashed")])),
        ([], lockstep(FINE, at(1), base=[at(1, "fine"), refused("timeout")])),
        ([], lockstep(FINE, at(1, unit="B"))),
        ([], lockstep(FINE, refused("declined"))),
        ([], lockstep(FINE, refused("declined"), base=[at(1, "fine"), refused("too_few_trials")])),
        ([], lockstep(FINE, refused("too_few_trials"), base=[at(1, "fine"), refused("too_few_trials")])),
        ([run(at(1), at(1, "fine"), commit="abc")], run(at(1, "fine"), refused("declined"))),
    ],
)
def test_one_gated_case_that_base_has_and_that_was_not_compared_fails_the_check(store, head):
    report = judge(store, head, base_commit="abc")
    assert (report.outcome, report.gate, "kernel" in unfolded(report)) == ("lost", "lost", True)


def test_a_case_that_base_declines_and_head_runs_is_new():
    report = judge([], lockstep(FINE, at(1), base=[at(1, "fine"), refused("declined")]))
    assert (report.gate, report.results[1].verdict) == ("pass", "new")


@pytest.mark.parametrize(("commit", "level", "gate"), [("abc", 10, "fail"), ("abc", 1, "pass"), ("older", 10, "pass")])
def test_a_renamed_row_is_set_against_a_stored_job_of_base(commit, level, gate):
    store = [run(at(1, "norm"), at(1, "gelu"), commit=commit)]
    assert judge(store, run(at(level, "rms_norm"), at(1, "fast_gelu")), base_commit="abc").gate == gate


def test_a_file_that_imports_on_neither_commit_passes_only_if_something_was_compared():
    broken, other = (import_failure(name, "no module") for name in ("a.py", "b.py"))

    def gate(rows, in_base):
        return judge([], run(*rows, problems=(broken,), base=run(at(1, "fine"), problems=(in_base,)))).gate

    assert [gate([FINE], broken), gate([FINE], other), gate([], broken)] == ["pass", "lost", "lost"]


def test_a_name_in_the_headline_stays_text():
    name = "<img src=x> @team `*x*`\n# y"
    page = Page(render(judge([], lockstep(FINE, base=[at(1, "fine"), at(1, name)]))).splitlines()[0])
    assert page.tags == ["h3", "code"]
    assert "@team" not in page.prose


def test_a_case_that_both_sides_decline_or_only_head_can_run_leaves_the_headline_green():
    added = at(1, "added", caveats=(Note(NOT_IN_BASE, "It needs lib.fused."),))
    report = judge([], lockstep(FINE, refused("declined"), added, base=[at(1, "fine"), refused("declined")]))
    assert headline(report)[:2] == ("good", "No regression in 3 results: 1 new, 1 declined")
    assert "It needs lib.fused." in unfolded(report)


def test_a_count_that_is_not_gated_is_no_baseline_for_a_timing():
    assert answer_of(judge([run(COUNT)], run(at(1), COUNT))) == "no_baseline"


@pytest.mark.parametrize(("level", "better", "marked"), [(0.09, "lower", 1), (0.11, "lower", 0), (11, "higher", 1)])
def test_a_gain_of_over_ten_times_gets_a_caveat_outside_the_folds(level, better, marked):
    report = judge(at(1, better=better), at(level, better=better))
    assert (report.results[0].verdict, unfolded(report).count("over 10 times")) == ("improved", marked)
    assert "implausible_gain" not in codes(only(at(level, better=better), at(1, better=better)))


def warnings(head, settings):
    return [note.message for note in judge(jobs(1), head, settings).caveats if note.code == "unmatched_pattern"]


@pytest.mark.parametrize(
    "settings", [with_limits(benchmark="wrok"), with_limits(metric="wrok"), Settings(accept=(Acceptance("wrok"),))]
)
def test_a_pattern_that_matches_nothing_is_named_unless_only_part_of_the_suite_ran(settings):
    for whole in (run(at(1)), run(at(1), selection=("*::**",))):
        [message] = warnings(whole, settings)
        assert "'wrok'" in message
    assert not warnings(run(at(1), selection=k_patterns(["kern"])), settings)
    assert not warnings(run(at(1), origin=Origin(shard=Shard(1, 2))), settings)


@pytest.mark.parametrize("metric", ["latency", "compile_time", "peak_*"])
def test_a_rule_for_a_metric_that_was_merely_not_measured_is_no_warning(metric):
    assert not warnings(run(at(1)), with_limits(benchmark="kern*", metric=metric))


@pytest.mark.parametrize(("size", "verdict"), [(1090, "unchanged"), (1110, "regressed")])
def test_peak_memory_is_exact_and_gated_at_ten_percent(size, verdict):
    result = only(*(row(values=[each] * 5, metric="peak_memory", unit="B") for each in (1000, size)))
    assert (result.verdict, result.method, result.gated) == (verdict, "exact", True)


@pytest.mark.parametrize(("alone", "required_n", "n"), [(2, 2, 2), (2, 5, 8), (5, 5, 5), (5, 7, 8)])
def test_the_trials_that_are_read_and_exported_follow_required_n(alone, required_n, n):
    [reading] = readings(run(paired(around(1, n=8), values=[2.0] * alone)), with_limits(required_n=required_n))
    assert (reading.n, len(reading.row.trials), reading.publishable) == (n, n, True)


@pytest.mark.parametrize(
    ("made", "asked", "lost"),
    [
        (run(at(1), refused("declined", "other")), False, False),
        (run(refused("crashed")), True, True),
        (run(row(values=[1, 1])), True, False),
        (run(row(values=[1, 1])), False, True),
        (run(at(1), caveats=(FAILED,)), False, True),
        (lockstep(at(1)), False, True),
        (lockstep(FINE, COUNT), False, False),
    ],
)
def test_a_measurement_is_lost_if_it_lacks_what_was_asked_for(made, asked, lost):
    assert measurement_is_lost(made, Settings(), few_trials_asked=asked) == lost
