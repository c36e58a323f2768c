"""`regress run`: what a suite gets, and what it gives."""

import json
import os
import subprocess
import sys
import venv

import pytest

import regress
from tests.suites import QUICK, suite


def measured(cli, *flags):
    outcome = cli("run", *QUICK, "-o", "run.json", *flags)
    return outcome, {(row.key.id, row.key.metric): row for row in regress.load("run.json").rows}


def test_each_combination_of_parameters_is_a_row_with_a_value_a_trial(cli, repo):
    suite(repo, "@regress.benchmark(n=[1, 2], kind='a')\ndef case(n, kind): return costing(n * 1e-3, version=3)")
    outcome, rows = measured(cli)
    assert outcome.code == 0
    assert {name: row.values for (name, _), row in rows.items()} == {
        "case[kind=a,n=1]": pytest.approx((1e-3, 1e-3)),
        "case[kind=a,n=2]": pytest.approx((2e-3, 2e-3)),
    }
    row = rows["case[kind=a,n=1]", "latency"]
    assert (row.evidence, row.workload.version) == ("process", "3")
    assert row.environment.hardware.keys() >= {"cpu", "arch", "threads"}


def test_each_trial_is_a_fresh_process_and_no_case_sees_what_another_left(cli, repo):
    suite(
        repo,
        """
        LOADED_IN, seen = os.getpid(), []
        @regress.benchmark(n=[1, 2])
        def case(n):
            seen.append(n)
            print(LOADED_IN, hash("text"), len(seen), file=open("log", "a"), flush=True)
            return costing(1)
        """,
    )
    measured(cli, "--trials", 3)
    processes, hashes, seen = map(set, zip(*map(str.split, (repo.root / "log").read_text().splitlines()), strict=True))
    assert (len(processes), len(hashes), seen) == (3, 3, {"1"})


def test_a_suite_runs_under_an_interpreter_without_regress_and_sees_none_of_its_packages(cli, repo, tmp_path):
    venv.create(tmp_path / "bare")
    suite(
        repo,
        """
        import importlib.util
        @regress.benchmark
        def case():
            assert importlib.util.find_spec("numpy") is None
            return costing(2)
        """,
    )
    outcome, rows = measured(cli, "--python", tmp_path / "bare/bin/python")
    assert (outcome.code, rows["case", "latency"].values) == (0, (2, 2))


def test_reset_runs_before_every_call_and_is_not_timed(cli, repo):
    suite(
        repo,
        """
        @regress.benchmark
        def case():
            now, fresh = [0], []
            def reset():
                now[0] += 100
                fresh.append(1)
            def run():
                now[0] += fresh.pop()
            return regress.Case(run, reset=reset, timer=lambda: now[0])
        """,
    )
    assert measured(cli)[1]["case", "latency"].values == (1, 1)


def test_a_case_that_compiles_nothing_has_no_compile_time(cli, repo):
    suite(repo, "@regress.benchmark\ndef case(): return lambda: None")
    assert set(measured(cli, "--measure-compile-time")[1]) == {("case", "latency")}


def test_credentials_do_not_reach_a_suite(cli, repo, monkeypatch):
    secret = "ghs_dummy0123456789"
    for name in ("GITHUB_TOKEN", "INPUT_GITHUB-TOKEN", "AWS_SECRET_ACCESS_KEY", "ACTIONS_RUNTIME_TOKEN"):
        monkeypatch.setenv(name, secret)
    monkeypatch.setenv("REMOTE", f"https://x:{secret}@127.0.0.1/")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    suite(repo, "open('suite.env', 'w').write(str(os.environ))\n@regress.benchmark\ndef case(): return costing(1)")
    measured(cli, "--setup", "env > setup.env")
    for name in ("suite.env", "setup.env"):
        seen = (repo.root / name).read_text()
        assert secret not in seen
        assert "TOKENIZERS_PARALLELISM" in seen


def test_shards_and_patterns_choose_cases(cli, repo):
    suite(repo, "@regress.benchmark(n=range(3))\ndef case(n): return costing(1)")
    shards = [{name for name, _ in measured(cli, "--trials", 1, "--shard", f"{i}/2")[1]} for i in (1, 2)]
    assert shards == [{"case[n=0]", "case[n=2]"}, {"case[n=1]"}]
    assert set(measured(cli, "--trials", 1, "-k", "n=1")[1]) == {("case[n=1]", "latency")}


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["nowhere"], 2, "nowhere: there is no such suite"),
        (["--python", "/no/python"], 2, "/no/python"),
        (["--python", "/bin/false"], 2, "cannot run suites"),
        (["--setup", "ls --color=never Hunter2-dummy"], 2, "'***': No such file"),
        (["-k", "other"], 3, "None of the 1 cases matches"),
    ],
)
def test_a_job_that_cannot_measure_says_why(cli, repo, flags, code, words):
    suite(repo, "@regress.benchmark\ndef case(): return costing(1)")
    outcome = cli("run", "-o", "run.json", *flags)
    assert outcome.code == code
    assert words in " ".join((outcome.out + outcome.err).split())


def test_one_name_twice_is_an_error(cli, repo):
    suite(repo, "@regress.benchmark(n=[1, 1])\ndef case(n): return costing(1)")
    outcome = cli("run", "-o", "run.json")
    assert outcome.code == 2
    assert "declares case[n=1] twice" in outcome.err


def test_progress_goes_to_stderr_and_the_workspace_gets_no_other_file(repo):
    suite(repo, "print('noise')\n@regress.benchmark\ndef case(): return costing(1)")
    repo.commit()
    command = [sys.executable, "-m", "regress", "run", *QUICK, "-o", "-"]
    environ = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run(command, capture_output=True, text=True, env=environ)
    assert json.loads(done.stdout)["kind"] == "regress.run"
    assert "2 trials of 1 case" in done.stderr
    assert repo.git("status", "--porcelain", "--ignored") == ""
