"""`check` against the store, alone and as the first step of `auto`."""

import json
from dataclasses import replace

import pytest

from regress.formats.native import run as native
from regress.formats.registry import read_all
from tests.suites import QUICK, checked, kernel_suite, verdicts


def store(cli, repo, jobs):
    """One measured run, stored at each of `jobs` commits."""
    kernel_suite(repo)
    repo.write("kernel.py", "COST = 1.0")
    repo.write(".gitignore", "baselines\nrun.json")
    repo.commit()
    cli("run", *QUICK, "-o", "run.json")
    [run] = read_all(["run.json"], repo.root)
    for _ in range(jobs):
        text = native.dumps(replace(run, origin=replace(run.origin, commit=repo.commit())))
        (repo.root / "run.json").write_bytes(text if isinstance(text, bytes) else text.encode())
        assert cli("baseline", "save", "run.json").code == 0


def test_the_main_job_writes_the_comment_and_hud_records(cli, repo):
    store(cli, repo, 1)
    repo.write("kernel.py", "COST = 1.2")
    code, rows, _ = checked(cli, "--mode", "stored", "--markdown", "comment.md", "--hud", "hud")
    assert (code, rows["case"]["verdict"], rows["case"]["method"]) == (1, "regressed", "welch")
    assert "1 regression" in (repo.root / "comment.md").read_text()
    [file] = (repo.root / "hud").iterdir()
    [record] = json.loads(file.read_text())
    assert record["metric"]["name"] == "latency_us"
    assert record["metric"]["benchmark_values"] == pytest.approx([1.2e6, 1.2e6])


@pytest.mark.parametrize(
    ("jobs", "cost", "verdict", "method"),
    [(12, 1.0, "unchanged", "welch"), (12, 1.1, "regressed", "paired"), (1, 1.0, "unchanged", "paired")],
)
def test_auto_lets_a_quiet_store_pass_a_case_and_measures_the_rest_in_lockstep(cli, repo, jobs, cost, verdict, method):
    store(cli, repo, jobs)
    repo.write("kernel.py", f"COST = {cost}")
    row = checked(cli, "--base-ref", "HEAD")[1]["case"]
    assert (row["verdict"], row["method"]) == (verdict, method)


def test_a_store_that_lacks_base_s_own_commit_does_not_answer_for_base(cli, repo):
    store(cli, repo, 6)
    repo.write("kernel.py", "COST = 0.5")
    repo.commit()
    repo.write("kernel.py", "COST = 1.0")
    code, rows, _ = checked(cli, "--base-ref", "HEAD")
    assert (code, rows["case"]["method"], rows["case"]["change"]) == (1, "paired", pytest.approx(1.0))


def test_an_unknown_base_is_an_error_before_anything_runs(cli, repo):
    kernel_suite(repo)
    repo.commit()
    outcome = cli("check", "--base-ref", "nowhere")
    assert outcome.code == 2
    assert "--base-ref nowhere" in outcome.err


def test_paths_start_from_a_settings_file_further_up(cli, repo, monkeypatch):
    store(cli, repo, 1)
    repo.write("regress.toml", 'mode = "stored"')
    monkeypatch.chdir(repo.root / "benchmarks")
    assert verdicts(checked(cli)[1]) == {"case": "unchanged"}


def test_head_alone_confirms_a_change_against_the_store_with_more_trials(cli, repo):
    kernel_suite(repo)
    repo.write("kernel.py", "COST = 1.0")
    repo.commit()
    cli("run", "-o", "run.json")
    assert cli("baseline", "save", "run.json").code == 0
    repo.write("kernel.py", "COST = 1.2")
    code, out, _ = cli("check", "--mode", "stored", "--json", "-")
    assert (code, json.loads(out)["results"][0]["n_head"]) == (1, 8)
