"""The names that a release's user docs showed keep working, and what each release stored still serves as a baseline."""

import inspect
import json
import shutil
from pathlib import Path

import pytest
import yaml

import regress
from regress.cli.main import regress as program
from tests.compatibility import record

HERE = Path(__file__).parent
JSON_OUTPUTS = {
    "report": ["compare", "run.json", "run.json"],
    "show": ["show", "run.json"],
    "history": ["history", "run.json"],
    "calibration": ["calibrate", "--trials", "2", "--required-n", "2"],
}


def flags(command, path="regress"):
    yield from ((path, name) for each in command.params for name in (*each.opts, *each.secondary_opts))
    for name in getattr(command, "commands", ()):
        yield from flags(command.commands[name], f"{path} {name}")


def python_names():
    for name in regress.__all__:
        yield "regress module", name
        found = getattr(regress, name)
        yield from ((name, attribute) for attribute in dir(found))
        if name in ("Case", "Command", "benchmark", "compare"):
            yield from ((f"{name}()", keyword) for keyword in inspect.signature(found).parameters)


def members(value, path):
    for name, each in value.items() if isinstance(value, dict) else ():
        yield path, name
        yield from members(each, f"{path}.{name}")
    for each in value if isinstance(value, list) else ():
        yield from members(each, f"{path}[]")


def test_every_documented_flag_input_output_python_name_and_json_member_is_still_there(cli, tmp_path, monkeypatch):
    record.make_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    cli("run", "-o", "run.json")
    action = yaml.safe_load((HERE.parents[1] / "action.yml").read_text())
    today = {*flags(program), *python_names()}
    today.update((f"action.yml {part}", name) for part in ("inputs", "outputs") for name in action[part])
    for kind, words in JSON_OUTPUTS.items():
        today.update(members(json.loads(cli(*words, "--json", "-").out), kind))
    lines = (line.split(": ") for line in (HERE / "documented.txt").read_text().splitlines())
    assert {(place, name) for place, names in lines for name in names.split()} - today == set()


@pytest.mark.parametrize("released", sorted(HERE.glob("stores/*")), ids=lambda folder: folder.name)
@pytest.mark.parametrize("store", ["baselines", f"git:{record.BRANCH}"])
def test_runs_that_a_release_stored_are_a_baseline_for_what_is_measured_today(
    released, store, cli, tmp_path, monkeypatch
):
    record.make_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    if store == "baselines":
        shutil.copytree(released / "baselines", tmp_path / "baselines")
    else:
        record.git(tmp_path, "fast-import", stdin=(released / "branch.fast-export").read_bytes())
    record.git(tmp_path, "switch", "-qc", "slower")
    (tmp_path / "kernels.py").write_text("COST = {2: 0.0015}\n")
    record.git(tmp_path, "commit", "-qam", "Slow one size down")
    elsewhere = ["--ignore-environment", "*"]  # Recorded on another machine.
    outcome = cli("check", "--mode", "stored", "--baselines", store, "--json", "-", *elsewhere)
    results = {each["id"]: each for each in json.loads(outcome.out)["results"]}
    assert (outcome.code, results["work[size=2]"]["verdict"]) == (1, "regressed"), outcome.err
    assert results["work[size=2]"]["change"] == pytest.approx(0.5)
    assert results["work[size=1]"]["change"] == pytest.approx(0, abs=1e-6)
