"""Each event, from a depth-1 checkout. Results are given, so that no verdict depends on this machine's noise."""

import json

import pytest

from tests.action.forge import results


def test_a_push_stores_a_slow_pull_request_turns_red_and_its_fix_turns_the_same_comment_green(
    forge, github, action, main, propose
):
    assert [path.split("/")[2] for path in forge.stored()] == [main]
    slow = action(propose(), results(kernel=1.2, other=1))
    assert (slow.code, slow.verdicts) == (1, {"kernel": "regressed", "other": "unchanged"})
    assert slow.outputs == {
        "outcome": "regressed",
        "regressions": "1",
        "report": "regress-output/default/report.json",
        "hud-dir": "regress-output/default/hud",
    }
    assert slow.commands == ["::error title=Regression::kernel: latency +20.0%25, from 1.00 s to 1.20 s"]
    assert slow.summary.startswith("### 🔴 1 regression")
    assert slow.checkout.git("status", "--short") == ""
    (comment,) = github.comments
    assert f"`{github.pulls[1]['head']['sha'][:7]}` against `main` at `{main[:7]}`" in comment["body"]
    assert "### 🔴" in comment["body"]

    fixed = action(propose(), results(kernel=1, other=1))
    assert (fixed.code, fixed.outputs["outcome"], fixed.commands) == (0, "passed", [])
    assert github.comments == [comment]
    assert "### 🟢" in comment["body"]
    assert len(forge.stored()) == 1


def test_the_hud_folder_holds_records_of_the_authors_commit_and_nothing_else(github, action, main, propose):
    job = action(propose({"regress-output/default/hud/forged.json": "[]"}), results(kernel=1))
    (file,) = (job.workspace / job.outputs["hud-dir"]).iterdir()
    assert github.pulls[1]["head"]["sha"] in file.read_text()


def test_the_base_is_the_merges_first_parent_and_not_the_events_older_one(forge, github, action, main):
    pull = github.open_pull(forge.commit({"topic.txt": "work"}, "topic"), base=main)
    newer = forge.commit()
    action(forge.push(newer, main), results(kernel=0.5))
    job = action(forge.pull_request(pull), results(kernel=0.5))
    assert (job.report["base"]["commit"], job.verdicts["kernel"]) == (newer, "unchanged")


def test_a_checkout_of_the_authors_commit_is_judged_against_where_it_forked(forge, github, action, main):
    forge.commit(branch="topic")
    head, newer = forge.commit(branch="topic"), forge.commit()
    action(forge.push(newer, main), results(kernel=0.5))
    payload = {"number": 1, "pull_request": github.open_pull(head, newer)}
    assert action(forge.job("pull_request", head, payload), results(kernel=1)).report["base"]["commit"] == main


def test_a_baseline_is_found_behind_commits_that_were_never_measured(forge, action, main, propose):
    for _ in range(3):
        forge.commit()
    assert action(propose(), results(kernel=1.2)).verdicts["kernel"] == "regressed"


@pytest.mark.parametrize("before", ["parent", "0" * 40, "0" * 64, "f" * 40])
def test_a_push_to_the_default_branch_is_stored_even_after_a_regression(forge, github, action, main, before):
    job = action(forge.push(forge.commit(), main if before == "parent" else before), results(kernel=1.2))
    assert (job.code, len(forge.stored()), github.comments) == (1, 2, [])


def test_a_schedule_is_judged_against_its_own_commit_and_stored(forge, action, main):
    job = action(forge.job("schedule", main, {"repository": None}), results(kernel=1.2))
    assert (job.code, job.report["base"]["commit"], len(forge.stored())) == (1, main, 2)


def test_a_merge_group_and_a_push_to_another_branch_are_only_judged(forge, github, action, main):
    topic = forge.commit(branch="topic")
    queue = "refs/heads/gh-readonly-queue/main/pr-1-abc"
    github.open_pull(topic, main)
    group = {"merge_group": {"base_sha": main, "head_ref": queue, "base_ref": "refs/heads/main"}}
    for job in (forge.push(topic, branch="topic"), forge.job("merge_group", forge.merged(queue), group, queue)):
        assert (action(job, results(kernel=1.2)).code, "1 regression" in job.summary) == (1, True)
    assert (len(forge.stored()), github.comments) == (1, [])


def test_a_deleted_branch_is_skipped(forge, action):
    job = action(forge.job("push", None, {"deleted": True, "after": "0" * 40, "head_commit": None}))
    assert (job.code, job.outputs["outcome"]) == (0, "skipped")


def test_storing_and_commenting_can_be_turned_off(forge, github, action, propose):
    first = action(forge.push(forge.commit()), results(kernel=1), save_baseline="false", threshold="")
    assert (first.outputs["outcome"], forge.stored()) == ("no_baseline", [])
    action(propose(), results(kernel=1), comment="False")
    assert github.comments == []


@pytest.mark.parametrize(
    ("event", "checked_out", "inputs", "cause"),
    [
        ("pull_request_target", True, {}, "workflow_run"),
        ("push", False, {}, "actions/checkout"),
        ("push", True, {"comment": "maybe"}, "comment cannot be 'maybe'"),
        ("push", True, {"threshold": "5"}, "threshold"),
        ("push", True, {"results": "absent.json"}, "absent.json"),
        ("push", True, {"python": "/__t/Python/3.12.0/x64/bin/python"}, "regress/host"),
        ("push", True, {"upload": "ftp://127.0.0.1:9/x"}, "ftp"),
    ],
)
def test_misuse_is_exit_2_with_an_annotation_and_outputs(forge, action, event, checked_out, inputs, cause):
    job = action(forge.job(event, forge.commit() if checked_out else None), **inputs)
    assert (job.code, job.outputs["outcome"], job.outputs["report"]) == (2, "error", "")
    (command,) = job.commands
    assert command.startswith("::error")
    assert cause in command


def test_a_run_that_fails_withdraws_the_green_comment(github, action, main, propose):
    action(propose(), results(kernel=1, other=1))
    assert action(propose(), results="absent.json").code == 2
    assert "No verdict for" in github.comments[0]["body"]


@pytest.mark.parametrize(("source", "advice"), [("acme/kernels", "pull-requests: write"), ("x/fork", "workflow_run")])
def test_where_the_token_cannot_comment_the_summary_says_why_and_the_verdict_stands(
    github, action, main, propose, source, advice
):
    github.read_only = True
    job = action(propose(source=source), results(kernel=1.2))
    assert (job.code, advice in job.summary) == (1, True)
    assert action(propose(source=source), results(kernel=1)).code == 0


def test_a_rejected_push_fails_the_step_but_a_regression_wins(forge, action, main, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    forge.origin.write(".git/hooks/pre-receive", "#!/bin/sh\nexit 1\n").chmod(0o755)
    job = action(forge.job("schedule", main), results(kernel=1, other=1))
    assert (job.code, job.outputs["outcome"], "contents: write" in job.commands[0]) == (2, "passed", True)
    assert action(forge.job("schedule", main), results(kernel=1.2)).code == 1


def test_a_pull_request_cannot_edit_its_thresholds_or_move_its_store(action, main, propose):
    settings = 'threshold = "50%"\nfail-on = "none"\nbaselines = "git:empty"\naccept = ["*"]'
    job = action(propose({"regress.toml": settings}), results(kernel=1.2))
    assert (job.code, "once it is merged" in job.summary) == (1, True)
    assert action(propose({"ci.toml": settings}), results(kernel=1.2), config="ci.toml").code == 1


def test_settings_on_the_base_commit_apply_and_an_input_beats_them(forge, action, main, propose):
    forge.commit({"pyproject.toml": '[tool.regress]\nthreshold = "50%"'})
    assert action(propose(), results(kernel=1.2)).code == 0
    assert action(propose(), results(kernel=1.2), threshold="10%").code == 1


def test_a_pull_request_cannot_edit_a_committed_baseline(forge, action, propose):
    pushed = action(forge.push(forge.commit()), results(kernel=1), baselines="baselines")
    assert "Commit it" in pushed.summary
    (file,) = pushed.workspace.glob("baselines/*/*/*.json")
    name, stored = str(file.relative_to(pushed.workspace)), json.loads(file.read_text())
    forge.commit({name: json.dumps(stored)})
    stored["rows"][0]["values"] = [1.2] * 5
    job = action(propose({name: json.dumps(stored)}), results(kernel=1.2), baselines="baselines")
    assert (job.verdicts, forge.stored()) == ({"kernel": "regressed"}, [])


@pytest.mark.parametrize("included", [False, True], ids=["checkout-v5", "checkout-v6"])
def test_the_token_replaces_checkouts_header_and_is_not_sent_beside_it(forge, github, action, monkeypatch, included):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    forge.commit()
    job = forge.push(forge.commit(), branch="topic")
    job.checkout.git("remote", "set-url", "origin", f"{github.server_url}/acme/kernels")
    file = job.temp / "credentials" if included else job.workspace / ".git/config"
    job.checkout.git("config", f"includeIf.gitdir:{job.workspace}/.git.path", job.temp / "credentials")
    job.checkout.git("config", "-f", file, f"http.{github.server_url}/.extraheader", "AUTHORIZATION: basic ZHVtbXk=")
    action(job, results(kernel=1))
    (headers,) = {tuple(sent) for _, target, sent in github.requests if "info/refs" in target}
    assert len(headers) == 1
    assert headers[0].startswith("Basic ")
