"""No credential reaches a report, a stored run or the log, from the command line."""

import json

import pytest

import regress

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
    assert ("Last output: *** ***" in outcome.err, "MYAPIKEY" in outcome.err) == (True, True)


def test_a_benchmark_that_is_named_after_its_command_line_is_masked(cli, repo):
    command = f"printf 'benchmark,value,unit\\nget --token {SECRET} x,1,ms\\n' > {{out}}"
    checked(cli, repo, "--command", command, "--required-n", 2)
    assert json.loads((repo.root / "out/r.json").read_text())["results"][0]["id"] == "get --token *** x"


def hyperfine(repo, name, seconds):
    """`seconds` has each command's time."""
    results = [
        {"command": command, "mean": time, "times": [time + step / 1000 for step in range(5)]}
        for command, time in seconds.items()
    ]
    repo.write(name, json.dumps({"results": results}))
    return name


def test_every_command_masks_a_result_file_alike_so_that_a_saved_run_is_the_baseline(cli, repo):
    old, new = (f"hf_{'dummy' * 6}{number}" for number in (1, 2))
    hyperfine(repo, "old.json", {f"get {old}": 1})
    hyperfine(repo, "new.json", {f"get {new}": 2})
    outcomes = [cli("baseline", "save", "old.json"), cli("show", "old.json"), cli("compare", "old.json", "new.json")]
    repo.commit()
    outcomes.append(cli("check", "--results", "new.json"))
    assert [outcome.code for outcome in outcomes] == [0, 0, 1, 1]
    stored = "".join(path.read_text() for path in repo.root.glob("baselines/**/*.json"))
    assert "get ***" in stored
    assert "hf_" not in stored + "".join(outcome.out + outcome.err for outcome in outcomes)


def test_names_that_differ_only_in_a_secret_stay_apart(repo, monkeypatch):
    monkeypatch.setenv("A_KEY", "dummy-key-1")
    monkeypatch.setenv("B_KEY", "dummy-key-2")
    names = ["get dummy-key-2", "get dummy-key-1", f"get hf_{'b' * 30}", f"get hf_{'a' * 30}"]
    run = regress.load(hyperfine(repo, "all.json", dict.fromkeys(names, 1)))
    assert [row.key.id for row in run.rows] == ["get ***{B_KEY}", "get ***{A_KEY}", "get *** #2", "get ***"]


def test_a_run_that_was_stored_with_a_bare_mask_is_still_the_baseline(repo, monkeypatch):
    monkeypatch.setenv("A_KEY", "dummy-key-1")
    old, new = hyperfine(repo, "old.json", {"get ***": 1}), hyperfine(repo, "new.json", {"get dummy-key-1": 2})
    assert [result.verdict for result in regress.compare(old, new).results] == ["regressed"]
