"""The manual's examples do what it says. Those of the API and of a reader are run beside those parts' own tests."""

import json
import math
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from regress.api import compare, load
from regress.config.load import read_table
from regress.formats.native import report as report_json
from regress.formats.native.run import dumps
from regress.model.notes import REFUSAL_CODES
from regress.report.comment import markdown
from tests.docs.pages import MANUAL, examples, text
from tests.suites import kernel_suite
from tests.support import row, run


def commands(script):
    """The arguments of each line that calls regress."""
    return [shlex.split(line, comments=True)[1:] for line in script.splitlines() if line.startswith("regress ")]


def measured(cli, repo, source, *flags):
    """The rows of one trial of a suite."""
    repo.write("benchmarks/test_example.py", source)
    repo.commit()
    code, _, err = cli("run", "--trials", 1, "-o", "run.json", *flags)
    assert code == 0, err
    return load("run.json").rows


@pytest.mark.parametrize("page", ["README.md", "docs/verdicts.md"])
def test_the_quoted_comment_is_that_of_a_recorded_demo(page):
    report = report_json.loads((Path(__file__).parent / "demo_report.json").read_bytes(), "demo_report.json")
    opening = markdown.render(report).split("<details>")[0].strip()
    assert "`_balance` at `kernels.py:7`" in opening
    assert opening in re.sub(r"^> ?", "", text(page), flags=re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/action.md"])
def test_the_workflow_is_the_one_that_is_linted(page):
    assert examples("yaml", page)[0] == text("examples/cpu.yml")


def test_every_command_line_has_only_commands_and_flags_that_exist(cli):
    lines = commands("".join(examples("sh", *MANUAL)))
    assert lines
    for words in lines:
        code, usage, _ = cli(*words[: 2 if words[0] == "baseline" else 1], "--help")
        flags = {word for word in words if re.fullmatch(r"--?[a-z-]+", word)}
        assert code == 0 and flags <= set(re.findall(r"--?[a-z-]+", usage)), words


def test_every_settings_file_is_valid():
    for example in examples("toml", *MANUAL):
        assert read_table({"regress.toml": example.encode()}.get)


def test_every_refusal_is_explained():
    assert [code for code in REFUSAL_CODES if f"`{code}`" not in text("docs/verdicts.md")] == []


def test_the_first_project_is_compared_and_gets_a_workflow(cli, tmp_path, monkeypatch):
    _, project, change, init, *_ = examples("sh", "docs/start.md")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    subprocess.run(["sh", "-ec", project + change.replace("regress check", "")], cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path / "words")
    assert "strip" in Path("words.py").read_text()
    # The clock is real here, so the verdict is left to the evaluation.
    (result,) = json.loads(cli(*commands(change)[0], "--trials", 2, "--required-n", 2, "--json", "-").out)["results"]
    assert (result["method"], result["refusal"]) == ("paired", None)
    assert result["id"] in examples("text", "docs/start.md")[0]
    assert cli(*commands(init)[0]).code == 0
    assert Path(".github/workflows/regress.yml").exists()


@pytest.mark.parametrize(
    ("index", "timed"),
    [
        (0, {f"softmax[dtype={case}]" for case in ("float32,rows=256", "float32,rows=4096", "bfloat16,rows=256")}),
        (1, {"import_time"}),
        (2, {"test_sum[256]", "test_sum[4096]"}),
    ],
    ids=["regress", "command", "pytest"],
)
def test_the_suites_run(cli, repo, index, timed):
    rows = measured(cli, repo, examples("python", "docs/suites.md")[index])
    assert {each.key.id for each in rows if each.values} == timed


@pytest.mark.slow
def test_the_compiled_suite_has_a_compile_time(cli, repo):
    rows = measured(cli, repo, examples("python", "docs/compilers.md")[0], "--measure-compile-time", "-k", "rows=256")
    assert {"latency", "compile_time", "compile_time_warm"} <= {each.key.metric for each in rows if each.values}


def test_a_suite_is_calibrated_stored_and_charted(cli, repo):
    repo.write("kernel.py", "COST = 1e-3")
    repo.write("regress.toml", "required-n = 2\ntrials = 2")
    kernel_suite(repo)
    repo.commit()
    for words in commands(examples("sh", "docs/method.md")[0] + examples("sh", "docs/history.md")[0]):
        assert cli(*words).code == 0, words
    assert Path("site/index.html").exists()


@pytest.mark.parametrize(("drift", "t", "verdict"), [(0.01, 4.9, "regressed"), (0.05, 1.2, "inconclusive")])
def test_the_worked_example_of_the_stored_test(drift, t, verdict):
    offsets = [-0.01, -0.01, 0, 0.01, 0.01]
    base, head = (run(row(values=[ms * math.exp(each) for each in offsets])) for ms in (10.0, 10.6))
    assert compare(base, head, drift=drift).results[0].verdict == verdict
    assert re.search(rf"{drift:.0%}, `t` is {t} and [\w\s]+ `{verdict}`", " ".join(text("docs/method.md").split()))


def test_result_files_are_shown_compared_and_converted(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("base.json", "head.json", "old/1.json", "new/1.json"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(dumps(run(row("softmax"))))
    for words in commands(examples("sh", "docs/formats.md")[0]):
        assert cli(*words).code == 0, words
    assert load("head.csv").rows[0].values == load("head.json").rows[0].values


def test_the_csv_has_a_trial_a_line(tmp_path):
    (tmp_path / "a.csv").write_text(examples("csv", "docs/formats.md")[0])
    found = {each.key.id: each.values for each in load(tmp_path / "a.csv").rows}
    assert found == {"softmax[rows=256]": pytest.approx((12.5e-6, 12.7e-6)), "gemm[rows=4096]": (310e12,)}
