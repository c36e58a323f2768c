"""The Action on a real suite. Its clock is simulated, so the verdicts do not depend on this machine."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from tests.action.fake_github import TOKEN
from tests.action.forge import ROOT, as_inputs, results
from tests.wheels import environment, wheel

pytestmark = pytest.mark.slow

SUITE = """
import regress
import kernels

@regress.benchmark(size=[1, 2, 3, 4])
def work(size):
    clock = [0.0]
    def call():
        clock[0] += kernels.COST.get(size, 0.001)
    return regress.Case(call, timer=lambda: clock[0])
"""
QUICK = {"required_n": 3, "measure_compile_time": "false"}


@pytest.fixture
def first(forge):
    return forge.commit({"benchmarks/bench.py": SUITE, "kernels.py": "COST = {}"})


def test_a_pull_request_is_measured_in_lockstep_with_a_base_that_the_checkout_lacks(action, first, propose):
    job = propose({"kernels.py": "COST = {2: 0.0012}"})
    refs = job.checkout.git("for-each-ref"), job.checkout.git("rev-parse", "HEAD")
    action(job, k="work[size=2]", **QUICK)
    assert (job.code, job.verdicts, job.report["results"][0]["method"]) == (1, {"work[size=2]": "regressed"}, "paired")
    assert (job.checkout.git("for-each-ref"), job.checkout.git("rev-parse", "HEAD")) == refs
    assert job.checkout.git("status", "--short") == ""


@pytest.mark.skips_unaffected
def test_a_pull_request_that_reaches_nothing_passes_and_its_merge_times_every_case(
    forge, github, action, first, propose
):
    job = action(propose({"README.md": "words"}), **QUICK)
    assert (job.code, {*job.verdicts.values()}) == (0, {"unaffected"})
    assert "4 unaffected cases run nothing that changed" in github.comments[0]["body"]
    assert not list(job.workspace.glob("regress-output/*/hud/*"))
    merged = forge.commit({"README.md": "words"})
    assert {*action(forge.push(merged, first), **QUICK).verdicts.values()} == {"unchanged"}


def test_benchmarks_and_setup_get_no_token_and_issue_no_commands(forge, action, first):
    loud = """
    import os, sys, regress
    @regress.benchmark
    def loud():
        print("::error::forged\\n ##[add-mask]x", flush=True)
        seen = [name for name in os.environ if name.startswith(("INPUT_", "ACTIONS_", "GITHUB_OUT"))]
        raise regress.Refuse(" ".join(seen) + ".")
    """
    job = forge.push(forge.commit({"benchmarks/bench.py": loud}))
    job.environ["ACTIONS_RUNTIME_TOKEN"] = "dummy-runtime-token"
    action(job, setup="echo ::error::forged; echo '##[error]x' >&2; env > seen.txt", mode="stored", **QUICK)
    assert not any("forged" in command or "##[" in command for command in job.commands)
    assert job.report["results"][0]["refusal"]["message"] == "."
    assert not any(text in (job.workspace / "seen.txt").read_text() for text in (TOKEN, "dummy-runtime-token"))


def test_a_pull_request_that_narrows_its_suite_is_still_caught_and_leaks_no_credential(github, action, first, propose):
    narrowed = 'suite = "benchmarks/other.py"\nsetup = "true --token dummy-0123456789"'
    job = propose({"kernels.py": "COST = {2: 0.0012}", "benchmarks/other.py": "", "regress.toml": narrowed})
    action(job, k="work[size=2]", **QUICK)
    assert (job.code, job.verdicts) == (1, {"work[size=2]": "regressed"})
    assert [note["code"] for note in job.report["caveats"]].count("settings_edited") == 2
    comment = github.comments[0]["body"]
    assert ("is still measured" in comment, "--token" in comment) == (True, False)
    files = [path.read_text() for path in job.workspace.glob("regress-output/**/*.*")]
    assert "dummy-0123456789" not in "".join([comment, job.log, job.summary, *files])


def test_the_settings_file_can_turn_compile_time_off_but_a_pull_request_cannot(forge, action, first, propose):
    off, inputs = {"regress.toml": "measure-compile-time = false"}, {"k": "work[size=2]", "trials": 2, "required_n": 2}
    assert "--measure-compile-time" in action(propose(off), mode="stored", **inputs).report["reproduce"]
    pushed = action(forge.push(forge.commit(off)), mode="stored", **inputs)
    assert "--measure-compile-time" not in pushed.report["reproduce"]


def test_the_comment_says_that_a_pull_request_edits_the_gates_workflow(github, action, main, propose):
    job = propose({".github/workflows/gate.yml": "name: Benchmarks"})
    job.environ["GITHUB_WORKFLOW_REF"] = "acme/kernels/.github/workflows/gate.yml@refs/pull/1/merge"
    action(job, results(kernel=1, other=1))
    assert "edits the workflow" in github.comments[0]["body"]


@pytest.fixture
def shards(action, tmp_path):
    """Run the matrix's jobs, and collect their artifacts in one folder."""

    def measure(start):
        folder = tmp_path / "shards"
        folder.mkdir()
        for index in (1, 2):
            job = start()
            job.environ["GITHUB_RUN_ID"] = "7"
            action(job, shard=f"{index}/2", **QUICK)
            assert (job.code, job.outputs["outcome"]) == (0, "deferred")
            shutil.copy(job.workspace / job.outputs["report"], folder)
        return folder

    return measure


def test_shards_end_in_one_verdict_and_one_comment_and_an_absent_one_is_lost(forge, github, action, first, shards):
    pull = github.open_pull(forge.commit({"kernels.py": "COST = {2: 0.0012}"}, "topic"), first)
    merge = forge.merged("refs/pull/1/merge")

    def start():
        return forge.job("pull_request", merge, {"number": 1, "pull_request": pull}, "refs/pull/1/merge")

    folder = shards(start)
    assert github.comments == []
    last = action(start(), results=folder, **QUICK)
    assert (last.code, sorted(last.verdicts.values())) == (1, ["regressed", *["unchanged"] * 3])
    assert "1 regression in 4 results" in github.comments[0]["body"]

    next(path for path in folder.iterdir() if '"size":"2"' in path.read_text()).unlink()
    last = action(start(), results=folder, **QUICK)
    assert (last.code, last.outputs["outcome"], len(github.comments)) == (3, "lost", 1)
    assert "did not report" in github.comments[0]["body"]


def test_the_shards_of_a_push_are_stored_as_one_job_by_the_last(forge, action, first, shards):
    folder = shards(lambda: forge.push(first))
    assert forge.stored() == []
    assert len(action(forge.push(first), results=folder, **QUICK).verdicts) == 4
    assert len(forge.stored()) == 1


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=lambda sent: sent.name)
def test_a_cancelled_job_ends_and_stores_nothing(forge, first, sent):
    hanging = "import pathlib, time\npathlib.Path('started').touch()\ntime.sleep(600)"
    job = forge.push(forge.commit({"kernels.py": hanging}))
    environ = {**os.environ, **job.environ, **as_inputs({"mode": "stored"}), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "regress", "action"]
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job inherits it ignored.
    with subprocess.Popen(
        command, cwd=job.workspace, env=environ, stdout=subprocess.PIPE, text=True, preexec_fn=heeding
    ) as process:
        while process.poll() is None and not (job.workspace / "started").exists():
            time.sleep(0.02)
        process.send_signal(sent)
        job.log = process.communicate(timeout=60)[0]
    assert (process.returncode, job.commands, job.outputs["outcome"], forge.stored()) == (130, [], "error", [])


def test_a_killed_job_leaves_no_scratch_folder(forge, first, tmp_path):
    job = forge.push(forge.commit({"kernels.py": "import time\nopen('started', 'w')\ntime.sleep(600)"}))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    environ = {**os.environ, **job.environ, "INPUT_MODE": "stored", "PYTHONPATH": str(ROOT), "TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-m", "regress", "action"], cwd=job.workspace, env=environ) as process:
        while process.poll() is None and not (job.workspace / "started").exists():
            time.sleep(0.02)
        assert list(scratch.iterdir())
        process.kill()
    deadline = time.monotonic() + 60
    while list(scratch.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert list(scratch.iterdir()) == []


def test_a_scheduled_upgrade_is_measured_against_the_same_commit_and_not_stored(forge, action, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel(tmp_path, "dep", "2", {2: 0.002}).parent))
    python = environment(tmp_path / "env", wheel(tmp_path, "dep", "1", {}))
    commit = forge.commit({"benchmarks/bench.py": SUITE, "kernels.py": "from dep import COST"})
    job = action(forge.job("schedule", commit, {}), upgrade="dep", python=python, k="work[size=2]", **QUICK)
    assert (job.code, job.report["base"]["commit"], forge.stored()) == (1, commit, [])
    assert "`dep`, `1 → 2`" in job.summary
