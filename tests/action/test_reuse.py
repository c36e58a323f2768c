"""A label event takes the earlier verdict. Each is given other figures, which show only if it judges again."""

import random

import pytest

from regress.action import record as records
from regress.judge.compare import compare
from regress.model.settings import Settings
from tests.action.forge import results

pytestmark = pytest.mark.slow

SAME, SLOWER = results(kernel=1, other=1), results(kernel=1.2, other=1)


def test_a_label_takes_the_verdict_and_a_rerun_measures(github, action, main, propose, label):
    first = action(propose(), SLOWER)
    again = action(label("docs"), SAME)
    assert (again.code, again.outputs["regressions"], again.report) == (1, "1", first.report)
    assert action(label(), SAME).verdicts == {"kernel": "accepted", "other": "unchanged"}
    assert "1 accepted" in github.comments[0]["body"]
    rerun = label("docs", "unlabeled")
    rerun.environ["GITHUB_RUN_ATTEMPT"] = "2"
    assert set(action(rerun, SAME).verdicts.values()) == {"unchanged"}


@pytest.mark.parametrize("change", ["author", "key", "settings", "job", "head", "base", "damage", "fork", "error"])
def test_a_pass_that_cannot_be_trusted_is_not_reused(forge, github, action, main, propose, push_again, label, change):
    first = {"key": {"comment_key": "gpu"}, "settings": {"threshold": "50%"}, "error": {"json": "README.md/report"}}
    job = propose(source="stranger/kernels") if change == "fork" else propose()
    job.environ |= {"GITHUB_JOB": "another"} if change == "job" else {}
    assert action(job, SAME, **first.get(change, {})).outputs["outcome"] != "regressed"
    (comment,) = github.comments
    comment["body"] = comment["body"].replace("regress:gpu", "regress:default")
    if change == "author":
        comment["user"] = {"login": "stranger"}
    elif change == "damage":
        comment["body"] = comment["body"].replace("record 1 ", "record 1 AAAA")
    elif change == "head":
        push_again()  # Its run is cancelled.
    elif change == "base":
        forge.commit({"news.txt": "news"})
    assert action(label("docs"), SLOWER).code == 1


def test_jobs_of_a_matrix_with_one_key_do_not_take_each_others_verdict(action, main, propose, label):
    job = propose()
    assert [action(job, measured).code for measured in (SLOWER, SAME)] == [1, 0]
    job = label("docs")
    assert [action(job, measured).code for measured in (SAME, SLOWER)] == [0, 1]


def test_shards_measure_nothing_for_a_verdict_that_is_reused(action, main, propose, label):
    action(propose(), SLOWER)
    shard = action(label(), shard="1/1", setup="false")
    assert (shard.code, shard.outputs["outcome"]) == (0, "deferred")
    file = shard.workspace / shard.outputs["report"]
    assert action(label("docs"), results=file).verdicts["kernel"] == "accepted"
    other = action(label("gpu"), results=file, threshold="3%")
    assert (other.code, "Re-run all jobs" in other.summary) == (3, True)
    assert action(label("cpu"), SAME, threshold="3%").code == 0


def test_a_large_report_keeps_its_verdicts_in_the_record():
    levels = {f"kernel_{index}": random.Random(index).uniform(1, 2) for index in range(1000)}
    report = compare([results(**levels)], results(**levels | {"kernel_7": 5}), Settings())
    kept = records.loads(records.dumps(records.Record(report=report))).report
    assert [each.verdict for each in kept.results] == [each.verdict for each in report.results]
    assert (kept.gate, kept.results[7], kept.results[8].head) == ("fail", report.results[7], None)


def test_a_label_on_a_merged_pull_request_leaves_its_comment_alone(github, action, main, propose, label):
    action(propose(), SAME)
    body = github.comments[0]["body"]
    github.pulls[1].update(state="closed", merged_at="2026-01-31T11:00:00Z")
    job = action(label("released"), SLOWER)
    assert (job.code, job.outputs["outcome"], github.comments[0]["body"]) == (0, "skipped", body)
