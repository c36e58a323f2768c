"""Each job of a matrix has its own series."""

import json
import os
from dataclasses import replace

import pytest

from regress.formats.native import run as native
from regress.git import Git
from regress.judge.history.series import timeline_of
from regress.judge.history.trends import trends_of
from regress.model.context import Environment, Origin, Shard
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.settings import Settings
from regress.pipeline.base_commit import BaseCommit
from regress.pipeline.request import CheckRequest
from regress.pipeline.stored import StoredJobs
from regress.report.dashboard.links import former_ids
from regress.report.dashboard.overview import overview
from regress.store.opening import open_store
from regress.store.select import as_jobs
from tests.support import row, run

MATRIX, OLD_MATRIX = [("eager", 1.3), ("compiled", 1.0)], [(None, 1.3), (None, 1.0)]


def job(key, level, commit=None, gpu="A", name="kernel", **origin):
    values = [level * (1 + step / 1000) for step in range(5)]
    return run(row(name, values, environment=Environment({"gpu": gpu})), origin=Origin(commit, key=key, **origin))


def pushes(legs_of_each, commit=None):
    commits = [commit() if commit else f"{place:040x}" for place in range(len(legs_of_each))]
    return [job(*leg, at, job=at) for at, legs in zip(commits, legs_of_each, strict=True) for leg in legs]


@pytest.fixture
def store(repo):
    (repo.root / ".git/info/exclude").write_text("baselines\nhead.json\n")
    with open_store("baselines", repo.root, os.environ) as opened:
        yield opened


@pytest.fixture
def baseline(repo, store):
    def choose(key, gpu="A", run_id="7"):
        git, origin = Git(repo.root, os.environ), Origin(key=key, job=run_id)
        request = CheckRequest(repo.root, os.environ, Options(), Settings(), store, origin)
        return StoredJobs(request, git, BaseCommit(git.resolve("HEAD"), None)).like(job(None, 9, gpu=gpu))

    return choose


@pytest.fixture
def check(repo, cli):
    def by_hand(level):
        repo.git("switch", "-qC", "topic")
        repo.commit()
        (repo.root / "head.json").write_bytes(native.dumps(job(None, level)))
        return cli("check", "--results", "head.json")

    return by_hand


def levels(jobs):
    return [each.rows[0].values[0] for each in jobs]


@pytest.mark.parametrize(
    ("stored", "key", "expected"),
    [
        ([MATRIX] * 2, "compiled", [1, 1]),
        ([MATRIX] * 2, "new", []),
        ([MATRIX] * 2, None, []),
        ([OLD_MATRIX], "compiled", [1.3, 1]),
        ([OLD_MATRIX, OLD_MATRIX, MATRIX], "compiled", [1]),
        ([OLD_MATRIX, [("compiled", 1)]], "compiled", [1]),
        ([[(None, 1.3)], MATRIX], "compiled", [1]),
        ([[(None, 1.3)], [(None, 1.3), ("compiled", 1)]], "compiled", [1]),
        ([OLD_MATRIX, [("eager", 1.3), (None, 1)]], None, [1]),
        ([[(None, 2)], [(None, 3)], [("gpu", 4)]], "gpu", [2, 3, 4]),
    ],
)
def test_a_job_is_set_against_its_own_past(repo, store, baseline, stored, key, expected):
    store.save_all(pushes(stored, repo.commit))
    assert levels(baseline(key)) == expected


def test_a_scheduled_repeat_is_no_matrix(repo, store, baseline):
    first, second = repo.commit(), repo.commit()
    store.save_all([job(None, 2, first, job="1"), job(None, 3, first, job="2"), job("gpu", 4, second, job="3")])
    assert levels(baseline("gpu")) == [2, 3, 4]


def test_runs_without_a_key_stand_in_on_a_machine_that_the_key_has_not_met_and_that_is_said(repo, store, baseline):
    store.save_all([job(None, 2, repo.commit(), gpu="B"), job("gpu", 4, repo.commit())])
    [found] = baseline("gpu", gpu="B")
    assert (levels([found]), [note.code for note in found.caveats]) == ([2], ["baseline_other_key"])


def test_equal_runs_of_two_keys_are_two_files_and_are_pruned_apart(repo, store):
    assert store.save_all(pushes([[("a", 1), ("b", 1)], [("a", 2)], [("a", 3)]], repo.commit), keep=1) == [True] * 4
    assert [(each.origin.key, *levels([each])) for each in store.load(store.entries())] == [("b", 1), ("a", 3)]


def test_shards_of_one_workflow_run_are_joined_by_key():
    shards = [
        job(key, level, "abcd", name=f"part{index}", job="7", shard=Shard(index, 2))
        for key, level, index in (("a", 1, 1), ("b", 2, 1), ("b", 2, 2), ("a", 1, 2))
    ]
    assert [[each.values[0] for each in joined.rows] for joined in as_jobs(shards)] == [[2, 2], [1, 1]]


def test_a_check_by_hand_takes_the_only_key_and_says_how_old_its_runs_are(repo, store, check):
    store.save_all(pushes([[(None, 2)], *[[("gpu", 1)]] * 3], repo.commit))
    repo.commit()
    done = check(1.25)
    assert done.code == 1
    assert "the job 'gpu'" in done.out and "the baseline is 1 commit behind base" in done.out


def test_a_check_by_hand_must_choose_among_the_jobs_of_a_matrix(repo, store, baseline, check, monkeypatch):
    store.save_all(pushes([OLD_MATRIX, MATRIX, MATRIX], repo.commit))
    assert baseline(None, run_id=None) == []
    assert levels(baseline(None, gpu="laptop", run_id=None))  # For the judge to name the other machine.
    done = check(1.25)
    assert done.code == 2 and "compiled, eager. Set the variable REGRESS_KEY" in done.err
    monkeypatch.setenv("REGRESS_KEY", "compiled")
    assert check(1.25).code == 1


def test_history_names_the_job_that_stepped(repo, store, cli):
    store.save_all(pushes([OLD_MATRIX] * 2 + [MATRIX] * 6 + [[("eager", 1.3), ("compiled", 1.25)]] * 6, repo.commit))
    found = json.loads(cli("history", "--json", "-").out)
    assert ([step["job_key"] for step in found["steps"]], found["series"], found["missing"]) == (["compiled"], 3, [])
    assert "compiled" in cli("history").out


def trends(jobs):
    return trends_of(timeline_of(jobs, Settings()), Settings())


def test_an_acceptance_and_a_failure_hold_for_their_own_job():
    jobs = pushes([[("a", 1), ("b", 1)]] * 6 + [[("a", 2), ("b", 2)]] * 6)
    jobs[12] = replace(jobs[12], accepted=("kernel",))
    assert {step.job_key: step.status for step in trends(jobs).steps} == {"a": "accepted", "b": "standing"}
    jobs[-2] = replace(jobs[-2], rows=(), problems=(Note("crashed", "It does not import."),))
    found = trends([*jobs, job("b", 2, "f" * 40)])
    assert ([(each.job_key, each.stands) for each in found.outages], found.missing) == ([("a", True)], ())


def test_a_job_that_gains_a_key_keeps_its_series_and_its_links():
    jobs = pushes([[(None, 1)]] * 6 + [[("gpu", 2)]] * 6)
    before, after = timeline_of(jobs[:6], Settings()), timeline_of(jobs, Settings())
    assert [(step.job_key, step.span) for step in trends(jobs).steps] == [("gpu", (5, 6))]
    assert former_ids(after.series)[overview(before, trends(jobs[:6]))["series"][0]["id"]] == 0


def test_the_dashboard_tells_the_jobs_apart_and_names_them():
    jobs = pushes([OLD_MATRIX] + [MATRIX] * 30)
    index = overview(timeline_of(jobs, Settings()), trends(jobs))
    assert [index["environments"][each["env"]]["label"] for each in index["series"]] == [
        "A",
        "eager · A",
        "compiled · A",
    ]
    assert (len({each["id"] for each in index["series"]}), index["missing"], index["steps"]) == (3, [], [])
