"""Which files are trials of one row, and which recorded conditions keep two rows apart."""

import pytest

from regress.judge.comparability import mismatch, series_identity
from regress.judge.merge import merge
from regress.model.context import Environment, Origin, Protocol
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.run import Run
from tests.judge.builders import at, codes, only
from tests.support import row, run

NO_TRIAL = run(row(values=(), refusal=Note("too_few_trials", "The job ended before this case had a trial.")))


def python(version):
    return run(at(1, environment=Environment(software={"python": version})))


def timer(name):
    return at(1, protocol=Protocol({"timer": name}))


def test_a_job_that_ended_early_does_not_refuse_the_trials_of_another():
    result = only(at(1), merge([NO_TRIAL, run(at(1.2))]))
    assert (result.verdict, result.n_head) == ("regressed", 5)


def test_pooled_trials_that_are_still_too_few_are_refused():
    assert "2 of the 5" in only(at(1), merge([NO_TRIAL, run(row(values=(1, 1.001)))])).refusal.message
    assert "ended before" in only(at(1), merge([NO_TRIAL, NO_TRIAL])).refusal.message


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([run(at(1)), run(at(1), commit="a" * 40), run(at(1), commit="b" * 40)], "commit.*aaaaaaa.*bbbbbbb"),
        ([run(at(1)), python("3.11.7"), python("3.13.1")], r"python.*3\.11\.7.*3\.13\.1"),
        ([run(timer("perf_counter")), run(timer("process_time"))], "perf_counter.*process_time"),
    ],
)
def test_different_things_are_not_pooled_as_trials(runs, cause):
    with pytest.raises(RegressError, match=cause):
        merge(runs)


def test_an_abbreviated_or_absent_commit_is_no_other_commit():
    runs = [run(at(1), commit=commit) for commit in ("abcdef12" * 5, "abcdef1", None)]
    assert len(merge(runs).rows[0].values) == 15


def test_a_recorded_condition_is_compared_and_a_row_from_before_it_was_recorded_still_serves():
    assert only(timer("perf_counter"), timer("process_time")).refusal.code == "protocol_mismatch"
    result = only(at(0.5), timer("perf_counter"))
    assert (result.verdict, "protocol_unknown" in codes(result)) == ("regressed", True)


def test_one_manifest_is_one_protocol_however_much_of_it_was_read():
    old, new = (at(1, protocol=Protocol(fields, "sha256:a")) for fields in ({"a": "1"}, {"a": "1", "b": "2"}))
    assert mismatch(old, new) is None


@pytest.mark.parametrize("ignored", [(), ("cpu",), ("gpu",), ("*",)])
def test_the_history_and_the_gate_agree_on_what_may_differ(ignored):
    old, new = (at(1, environment=Environment({"cpu": cpu, "gpu": "A"})) for cpu in "ab")
    assert (series_identity(old, ignored) == series_identity(new, ignored)) == (mismatch(old, new, ignored) is None)


def test_files_of_two_jobs_of_a_matrix_are_not_pooled():
    runs = [Run((row(),), Origin(key=key)) for key in ("eager", "compiled")]
    with pytest.raises(RegressError, match=r"different jobs of a matrix \(compiled, eager\)"):
        merge(runs)
