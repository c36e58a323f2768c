"""No credential reaches a report, a stored run or the log, from the command line."""

import json

import pytest

SECRET = "dummy-0123456789"
SUITE = """
import os, regress

@regress.benchmark
def download():
    raise RuntimeError("refused " + os.environ.get("HF_TOKEN_READ", "nothing"))
"""


@pytest.fixture(autouse=True)
def project(repo):
    repo.write("benchmarks/bench.py", SUITE)
    repo.commit()


def checked(cli, repo, *flags):
    files = ["--json", "out/r.json", "--markdown", "out/c.md", "-o", "out/run.json", "--hud", "out/hud"]
    outcome = cli("check", "--mode", "stored", "--trials", 2, *files, *flags)
    assert SECRET not in outcome.out + outcome.err + "".join(path.read_text() for path in repo.root.glob("out/**/*.*"))
    return outcome


def caveats(repo):
    return {note["code"]: note["message"] for note in json.loads((repo.root / "out/r.json").read_text())["caveats"]}


def test_a_failure_names_the_withheld_variables_and_a_passed_one_is_still_masked(cli, repo, monkeypatch):
    monkeypatch.setenv("HF_TOKEN_READ", SECRET)
    assert "refused nothing" in checked(cli, repo).out
    assert "HF_TOKEN_READ" in caveats(repo)["variables_withheld"]
    outcome = checked(cli, repo, "--pass-env", "HF_TOKEN_READ")
    assert ("refused ***" in outcome.out, "HF_TOKEN_READ" in caveats(repo)["variables_withheld"]) == (True, False)


def test_a_failed_build_quotes_no_credential_and_names_what_was_withheld(cli, repo, monkeypatch):
    monkeypatch.setenv("MYAPIKEY", "dummy-other-key")
    repo.write("regress.toml", f"setup = 'A_TOKEN={SECRET}; echo refused $A_TOKEN; false'")
    outcome = checked(cli, repo)
    assert ("refused ***" in outcome.err, "MYAPIKEY" in outcome.err) == (True, True)


def test_a_benchmark_that_is_named_after_its_command_line_is_masked(cli, repo):
    command = f"printf 'benchmark,value,unit\\nget --token {SECRET} x,1,ms\\n' > {{out}}"
    checked(cli, repo, "--command", command, "--required-n", 2)
    assert json.loads((repo.root / "out/r.json").read_text())["results"][0]["id"] == "get --token *** x"
