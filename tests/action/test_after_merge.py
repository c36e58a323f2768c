"""Scheduled runs, and who is told of a regression on the default branch."""

import json
import shlex
import subprocess
import sys
from math import log
from pathlib import Path

import pytest

from regress.model.context import Origin
from regress.model.run import Pairs, Run
from tests.action.forge import results
from tests.action.test_measuring import QUICK, SUITE
from tests.support import row

LABEL = "regress-accept"
pytestmark = pytest.mark.slow


def lockstep(base, noise=0.001, **factors):
    def paired(name, factor):
        ratios = tuple(log(factor) + noise * each for each in (-1, 1, 0, -1, 1))
        return row(name, pairs=Pairs((factor,) * 5, ratios))

    return Run(tuple(map(paired, factors, factors.values())), base=Run(tuple(map(row, factors)), Origin(base)))


def by_hand(forge, words):
    command = [sys.executable, "-m", "regress", *shlex.split(words)]
    return subprocess.run(command, cwd=forge.author.root, capture_output=True, text=True, check=False)


@pytest.fixture
def push(forge, action, main):
    """Push a commit that changes each case by a factor."""

    def run(files=None, pull=None, inputs=None, **factors):
        before, commit = forge.author.git("rev-parse", "HEAD"), forge.commit(files)
        if pull:
            pull.update(state="closed", merged_at="2026-01-31T11:00:00Z", merge_commit_sha=commit)
        return action(forge.push(commit, before), lockstep(before, **factors), **(inputs or {}))

    return run


@pytest.fixture
def night(forge, action):
    return lambda measured=None, **inputs: action(
        forge.job("schedule", forge.author.git("rev-parse", "HEAD")), measured, **inputs
    )


def test_a_direct_push_gets_one_issue_which_follows_it_until_it_is_mended(github, action, push):
    slow = push(kernel=1.5, other=1)
    (issue,) = github.issues
    assert (slow.code, issue["title"], "| `kernel` | latency | +50.0% |" in issue["body"]) == (
        1,
        "Benchmark regression: kernel",
        True,
    )
    push(kernel=1, other=1.2)
    assert issue["title"] == "Benchmark regression: kernel and 1 more"
    push(kernel=1 / 1.2, other=1 / 1.2)
    assert (issue["title"], issue["state"]) == ("Benchmark regression: kernel", "open")
    push(kernel=1 / 1.25, other=1)
    assert issue["state"] == "closed"
    action(slow)
    assert github.issues == [issue]
    assert (issue["state"], github.comments) == ("closed", [])


def test_a_merged_pull_request_gets_one_comment_and_the_nights_after_it_add_nothing(github, action, main, push, night):
    assert night(lockstep(main, kernel=1)).code == 0
    slow = push(pull=github.open_pull("a" * 40, main), kernel=1.2)
    action(slow)
    push(kernel=1)
    assert [night(lockstep(main, kernel=1.2)).code for _ in range(2)] == [1, 1]
    (comment,) = github.comments
    assert ("After the merge" in comment["body"], "+20.0%" in comment["body"], github.issues) == (True, True, [])
    unsure = night(lockstep(main, noise=0.2, kernel=1.01))
    assert (unsure.code, "do not show that it is mended" in unsure.summary) == (3, True)


def test_what_was_accepted_at_its_merge_passes_the_night_at_that_size_and_nobody_is_told(github, main, push, night):
    night(lockstep(main, kernel=1))
    assert push(pull=github.open_pull("a" * 40, main, labels=[LABEL]), kernel=1.2).code == 0
    push(kernel=1)
    assert night(lockstep(main, kernel=1.4), notify="false").code == 1
    assert night(lockstep(main, kernel=1.2)).verdicts == {"kernel": "accepted"}
    assert (github.comments, github.issues) == ([], [])


def test_an_accept_entry_that_its_merge_used_up_excuses_no_more_at_night(github, main, push, night):
    night(lockstep(main, kernel=1))
    assert push({"regress.toml": 'accept = ["kernel"]', "kernel.py": "safer"}, kernel=1.2).code == 0
    assert push({"kernel.py": "slower"}, kernel=1.5).code == 1
    assert (night(lockstep(main, kernel=1.8)).code, github.issues[0]["state"]) == (1, "open")
    push({"kernel.py": "safer"}, kernel=1 / 1.5)
    assert night(lockstep(main, kernel=1.2)).verdicts == {"kernel": "accepted"}


def test_a_noisy_night_passes_what_a_push_found_only_if_it_rules_that_out(main, push, night):
    night(lockstep(main, kernel=1))
    push(kernel=1.5)
    assert night(lockstep(main, noise=0.3, kernel=1.2)).code == 3
    mended = night(lockstep(main, noise=0.05, kernel=1.01))
    assert (mended.code, mended.verdicts) == (0, {"kernel": "inconclusive"})


@pytest.mark.parametrize("skipped", [False, True])
def test_an_author_is_named_only_if_no_unmeasured_commit_may_be_the_cause(forge, github, action, main, skipped):
    before = forge.commit() if skipped else main
    job = forge.push(forge.commit(), before)
    event = Path(job.environ["GITHUB_EVENT_PATH"])
    event.write_text(json.dumps(json.loads(event.read_text()) | {"head_commit": {"author": {"username": "octocat"}}}))
    assert action(job, results(kernel=3, other=1)).code == 1
    (issue,) = github.issues
    assert ("@octocat" in issue["body"], f"after `{main[:7]}`" in issue["body"]) == (not skipped, True)


def test_a_missing_permission_is_a_warning_and_a_later_night_tells(github, main, push, night):
    night(lockstep(main, kernel=1))
    github.may_write_issues = False
    slow = push(kernel=1.2, inputs={"fail_on": "none"})
    assert (slow.code, "issues: write" in slow.commands[-1], slow.commands[-1].startswith("::warning")) == (
        0,
        True,
        True,
    )
    assert push(kernel=1).commands == []
    github.may_write_issues = True
    night(lockstep(main, kernel=1.2))
    (issue,) = github.issues
    issue["state"] = "closed"  # By hand.
    push(kernel=1)
    assert (night(lockstep(main, kernel=1.2)).code, github.issues) == (1, [issue])


def test_a_pushed_git_pull_is_judged_against_what_the_branch_had(forge, github, action, main, push, night):
    night(lockstep(main, kernel=1))
    forge.commit({"local.txt": "work"}, "local")
    checkpoint = forge.commit()
    night(lockstep(main, kernel=1))
    push(pull=github.open_pull("a" * 40, main, labels=[LABEL]), kernel=1.5)
    before = forge.author.git("rev-parse", "HEAD")
    for words in ("switch -q local", "merge -q --no-edit main", "switch -qC main", f"push -q {forge.url} main"):
        forge.author.git(*words.split())
    job = action(forge.push(forge.author.git("rev-parse", "HEAD"), before), results(kernel=1.5))
    assert job.report["base"]["commit"] == before
    assert night(lockstep(checkpoint, kernel=1.5)).verdicts == {"kernel": "accepted"}


def test_a_force_push_is_judged_against_the_last_commit_that_it_kept(forge, action, main):
    dropped = forge.commit({"dropped.txt": "work"})
    forge.author.git("reset", "-q", "--hard", main)
    forge.commit()
    job = action(forge.push(forge.commit(), dropped), results(kernel=1, other=1))
    assert (job.report["base"]["commit"], job.report["base"]["commits_behind"]) == (main, 0)


def test_a_renamed_case_keeps_its_acceptance_and_its_issue(github, main, push, night):
    night(lockstep(main, kernel=1, other=1))
    push(pull=github.open_pull("a" * 40, main, labels=[LABEL]), kernel=1.5, other=1)
    push(kernel=1, other=2)
    push(kernel_fwd=1, other_fwd=0.5)
    assert night(lockstep(main, kernel_fwd=1.5, other_fwd=1)).verdicts["kernel_fwd"] == "accepted"
    assert ([issue["state"] for issue in github.issues], github.comments) == (["closed"], [])


def test_a_revert_whose_job_ends_first_leaves_no_issue(forge, github, action, main):
    slow, revert = forge.commit(), forge.commit()
    action(forge.push(revert, slow), lockstep(slow, kernel=1 / 1.5))
    assert (action(forge.push(slow, main), lockstep(main, kernel=1.5)).code, github.issues) == (1, [])


def test_an_earlier_gain_mends_nothing_when_its_job_ends_last_nor_at_night(forge, github, action, main, night):
    night(lockstep(main, kernel=1))
    gain, slow = forge.commit(), forge.commit()
    action(forge.push(slow, gain), lockstep(gain, kernel=1.9))
    action(forge.push(gain, main), lockstep(main, kernel=0.5))
    night(lockstep(main, kernel=0.95))
    assert [issue["state"] for issue in github.issues] == ["open"]


def test_a_night_bisects_stays_red_and_passes_once_the_culprit_has_the_label(forge, github, night):
    inputs = {"k": "work[size=2]", **QUICK}
    good = forge.commit({"benchmarks/bench.py": SUITE, "kernels.py": "COST = {}", ".gitignore": "__pycache__"})
    assert night(**inputs).code == 0
    culprit = forge.commit({"kernels.py": "COST = {2: 0.0012}"})
    github.open_pull("a" * 40, good).update(state="closed", merged_at="2026-01-31T11:00:00Z", merge_commit_sha=culprit)
    forge.commit()
    red = night(**inputs)
    assert (red.code, red.report["base"]["commit"], f"Brought by {culprit[:7]}" in red.summary) == (1, good, True)
    (comment,) = github.comments
    assert f"`{culprit[:7]}` against `{good[:7]}`" in comment["body"]

    (line,) = (line for line in red.log.splitlines() if line.startswith("Reproduce: "))
    assert by_hand(forge, line.removeprefix("Reproduce: regress ")).returncode == 1

    github.label(LABEL)
    accepted = night(**inputs)
    assert (accepted.code, accepted.report["base"]["commit"], accepted.verdicts) == (
        0,
        good,
        {"work[size=2]": "accepted"},
    )
    tip = forge.author.git("rev-parse", "HEAD")
    forge.commit()
    after = night(**inputs)
    assert (after.code, after.report["base"]["commit"], github.comments, github.issues) == (0, tip, [comment], [])


def test_a_release_is_compared_by_its_tag_and_gets_notes(forge, night):
    forge.commit({"benchmarks/bench.py": SUITE, "kernels.py": "COST = {}", ".gitignore": "__pycache__"})
    forge.author.git("tag", "-am", "Release", "v1.4")
    forge.author.git("push", "-q", forge.url, "v1.4")
    forge.commit({"kernels.py": "COST = {2: 0.0005}"})
    job = night(base_ref="v1.4", k="work[size=2]", **QUICK)
    assert ("against `v1.4` at" in job.summary, "For release notes" in job.summary) == (True, True)
    assert "against `v1.4`" in (job.workspace / "regress-output/default/release-notes.md").read_text()

    forge.author.git("tag", "v1.5")
    done = by_hand(forge, "check --base-ref v1.4 -k work[size=2] --required-n 3 --release-notes -")
    assert done.stdout.startswith("### Performance: `v1.5` against `v1.4`\n\nOf 1 result: 1 better.")
    assert "| `work[size=2]` | latency | 1,000 µs | 500 µs | -50.0%" in done.stdout
