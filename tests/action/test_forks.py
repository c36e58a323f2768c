"""`workflow_run`, where the report may be forged."""

import json

import pytest

from regress.action import fork_comment as relay
from tests.action.forge import results

pytestmark = pytest.mark.slow

FORK = "stranger/kernels"


@pytest.fixture
def report(github, action, main, propose):
    """What the fork's own run uploaded."""
    github.read_only = True
    job = action(propose(source=FORK), results(kernel=1.2, other=1))
    github.read_only = False
    return job.report


@pytest.fixture
def second_run(forge, github, action):
    def start(artifact, **facts):
        first = {
            "id": 500,
            "run_attempt": 1,
            "event": "pull_request",
            "conclusion": "failure",
            "head_sha": github.pulls[1]["head"]["sha"],
            "head_branch": "topic",
            "head_repository": {"full_name": FORK},
            "html_url": f"{github.server_url}/acme/kernels/actions/runs/500",
            "pull_requests": [],
            **facts,
        }
        job = forge.job("workflow_run", None, {"workflow_run": first})
        path = job.temp / "report.json"
        artifact(path) if callable(artifact) else path.write_text(json.dumps(artifact))
        return action(job, results=path, setup="touch ran")

    return start


def test_the_fork_gets_its_comment_and_nothing_is_run_or_stored(forge, github, report, second_run):
    job = second_run(report)
    assert (job.code, job.outputs["outcome"], job.outputs["regressions"]) == (0, "regressed", "1")
    (comment,) = github.comments
    assert "### 🔴 1 regression" in comment["body"]
    assert "fork's own run" in comment["body"]
    assert ([path.name for path in job.workspace.iterdir()], len(forge.stored())) == ([".git"], 1)


def test_the_artifact_chooses_no_pull_request_commit_link_or_command(github, report, second_run):
    github.open_pull("c" * 40, "d" * 40, number=2)
    github.open_pull(github.pulls[1]["head"]["sha"], "d" * 40, number=3, source="stranger/other")
    report["head"]["commit"] = "c" * 40
    report |= {"links": {"dashboard": "http://127.0.0.1:9/forged"}, "reproduce": ["sh", "forged"]}
    report["settings"]["number"] = 2
    second_run(report)
    (comment,) = github.comments
    assert comment["number"] == 1
    assert not any(text in comment["body"] for text in ("forged", "ccccccc"))


def test_a_green_report_from_a_failed_run_is_called_out(github, report, second_run):
    second_run(report | {"outcome": "passed", "gate": "pass", "results": report["results"][1:]})
    assert "workflow run failed" in github.comments[0]["body"]


@pytest.mark.parametrize(
    "facts", [{"head_sha": "e" * 40}, {"event": "push"}, {"conclusion": "cancelled"}, {"head_repository": None}]
)
def test_an_outdated_or_unrelated_run_posts_nothing(github, report, second_run, facts):
    job = second_run(report, **facts)
    assert (job.code, job.outputs["outcome"], github.comments) == (0, "skipped", [])


def test_a_bad_artifact_is_refused_and_withdraws_the_earlier_verdict(github, report, second_run, monkeypatch, tmp_path):
    (tmp_path / "private.json").write_text(json.dumps(report))
    second_run(report)
    for artifact in (
        lambda path: None,
        lambda path: path.symlink_to(tmp_path / "private.json"),
        lambda path: path.write_text("[" * 100_000),
        report | {"outcome": "@everyone\n::error::forged"},
        report | {"results": [{"id": "x"}]},
    ):
        job = second_run(artifact)
        assert (job.code, len(job.commands), "report.json" in job.commands[0]) == (2, 1, True)
        assert "No verdict" in github.comments[0]["body"]
    monkeypatch.setattr(relay, "MAX_REPORT_BYTES", 100)
    assert "over the limit" in second_run(report).summary


def test_a_second_run_that_cannot_comment_fails(github, report, second_run):
    github.read_only = True
    assert second_run(report).code == 2


def test_the_relayed_comment_holds_what_the_label_accepts(github, action, report, second_run, label, push_again):
    def judged(job, run, **levels):
        github.read_only = True
        action(job, results(**levels))
        github.read_only = False
        second_run(job.report, id=run)
        return job.code

    second_run(report)
    assert judged(label(), 501, kernel=1.2, other=1) == 0
    assert judged(push_again(), 502, kernel=1.2, other=1) == 0
    assert judged(push_again(), 503, kernel=2, other=1) == 1
    assert judged(label("docs"), 504, kernel=2, other=1) == 1
    github.label("regress-accept", "unlabeled")
    assert judged(label(), 505, kernel=2, other=1) == 0
