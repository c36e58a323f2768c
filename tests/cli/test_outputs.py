import json
import subprocess
import sys
from pathlib import Path

import pytest

from regress.formats.native.run import dumps
from tests.support import row, run

QUIET = (1.0, 1.001, 0.999, 1.002, 0.998)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, factor in (("base.json", 1e-4), ("head.json", 1.2e-4)):
        (tmp_path / name).write_bytes(dumps(run(row("µ", [value * factor for value in QUIET]))))


def test_every_report_is_written_even_into_new_folders(cli, tmp_path):
    outcome = cli("compare", "base.json", "head.json", "--json", "a/r.json", "--markdown", "b/c.md", "--hud", "c/hud")
    assert outcome.code == 1
    assert json.loads((tmp_path / "a/r.json").read_text())["outcome"] == "regressed"
    assert (tmp_path / "b/c.md").read_text().startswith("### 🔴 1 regression")
    [records] = [json.loads(path.read_text()) for path in (tmp_path / "c/hud").iterdir()]
    assert records[0]["metric"]["benchmark_values"][0] == pytest.approx(120, rel=0.01)


def test_json_on_stdout_moves_the_table_to_stderr(cli):
    outcome = cli("compare", "base.json", "head.json", "--json", "-")
    assert json.loads(outcome.out)["results"][0]["verdict"] == "regressed"
    assert "1 regression" in outcome.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--json - --markdown -", "cannot both go to stdout"),
        ("--json x --markdown ./x", "also the target of --json"),
        ("--json head.json", "also an input"),
        ("--json .", "is a folder"),
        ("--markdown base.json/x.md", "is a file, where a folder is needed"),
        ("--hud base.json", "is a file, where a folder is needed"),
        ("--hud out --json out/report.json", "HUD records only"),
    ],
)
def test_an_output_that_would_fail_or_do_harm_is_refused_first(cli, tmp_path, flags, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = cli("compare", "base.json", "head.json", *flags.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_closed_ascii_pipe_costs_neither_the_files_nor_the_exit_code(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-m", "regress", "compare", "base.json", "base.json", "--json", "r.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert json.loads((tmp_path / "r.json").read_text())["outcome"] == "passed"


@pytest.mark.parametrize(("head", "code"), [("head.json", 1), ("base.json", 2)])
@pytest.mark.parametrize("flag", ["-o", "--json", "--markdown"])
def test_a_full_disk_hides_neither_the_verdict_nor_the_other_outputs(cli, tmp_path, flag, head, code):
    cli("baseline", "save", "base.json", "--commit", "a" * 40)
    outcome = cli("check", "--results", head, flag, "/dev/full", "--hud", "hud")
    assert (outcome.code, "regression" in outcome.out, "No space left" in outcome.err) == (code, True, True)
    assert list((tmp_path / "hud").iterdir())


def test_a_terminal_that_cannot_be_written_costs_neither_the_files_nor_the_exit_code(tmp_path):
    command = [sys.executable, "-m", "regress", "compare", "base.json", "head.json", "--json", "r.json"]
    with Path("/dev/full").open("wb") as full:
        assert subprocess.run(command, stdout=full, stderr=full).returncode == 1
    assert json.loads((tmp_path / "r.json").read_text())["outcome"] == "regressed"


def test_hud_records_that_a_second_process_writes_are_the_same_and_its_failure_is_reported(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("benchmark,value,unit\n" + "".join(f"a,1.0{n},ms\n" for n in range(5)))
    cli("compare", "a.csv", "a.csv", "--hud", "here")
    monkeypatch.setattr("regress.cli.output._MANY_ROWS", 1)
    assert cli("compare", "a.csv", "a.csv", "--hud", "forked").code == 0
    assert (tmp_path / "forked/regress.json").read_text() == (tmp_path / "here/regress.json").read_text()
    (tmp_path / "blocked/regress.json").mkdir(parents=True)
    outcome = cli("compare", "a.csv", "a.csv", "--hud", "blocked")
    assert (outcome.code, outcome.err.count("regress.json")) == (2, 1)
