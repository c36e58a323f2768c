"""The YAML that users copy, and that GitHub reads."""

import re
import subprocess
from dataclasses import fields

import pytest
import yaml

from regress.action.runtime.inputs import DEFAULTS, Inputs
from regress.config.settings import SETTINGS
from scripts import generate
from tests.action.forge import ROOT, as_inputs

ACTIONS = [ROOT / "action.yml", ROOT / "host/action.yml"]
WORKFLOWS = [*sorted(ROOT.glob("examples/*.yml")), *sorted(ROOT.glob(".github/workflows/*.yml"))]
DOCKER, HOST = (yaml.safe_load(path.read_text()) for path in ACTIONS)


def steps(path):
    return [step for job in yaml.safe_load(path.read_text())["jobs"].values() for step in job["steps"]]


def test_the_generated_files_are_current():
    stale = [str(path) for path, text in generate.files().items() if path.read_text() != text]
    assert stale == [], "Run `make generate`."


def test_the_composite_action_maps_every_input_and_puts_none_in_a_script():
    (step,) = HOST["runs"]["steps"]
    assert step["env"] == {
        f"INPUT_{name.upper().replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in HOST["inputs"]
    }
    assert "${{" not in step["run"]


def test_the_inputs_are_the_flags_of_check_and_the_actions_own():
    from regress.cli.commands.check import command

    declared = {name.replace("-", "_") for name in DOCKER["inputs"]}
    assert declared == {*SETTINGS, *(field.name for field in fields(Inputs))} - {"flags"}
    flags = {option.lstrip("-") for parameter in command.params for option in parameter.opts if option[0] == "-"}
    assert flags - DOCKER["inputs"].keys() == {"o", "output", "profile", "release-notes"}  # It writes these itself.


def test_the_declared_defaults_are_the_codes():
    declared = {name: spec.get("default", "") for name, spec in DOCKER["inputs"].items()}
    assert declared.pop("github-token") == "${{ github.token }}"
    assert Inputs.read(as_inputs(declared)) == Inputs()  # A setting's default there would beat the settings file.
    assert DEFAULTS["baselines"] in DOCKER["inputs"]["baselines"]["description"]


def test_the_manual_shows_the_example():
    assert (ROOT / "examples/cpu.yml").read_text() in (ROOT / "docs/action.md").read_text()


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_workflows_give_only_inputs_that_exist(path):
    for step in steps(path):
        if step.get("uses", "").startswith(("OWNER/regress", "./")):
            assert step.get("with", {}).keys() <= DOCKER["inputs"].keys()


@pytest.mark.parametrize(
    "path", [path for path in WORKFLOWS if "labeled" in path.read_text()], ids=lambda path: path.name
)
def test_every_label_and_the_merge_queue_run_the_required_job_under_its_name(path):
    workflow = yaml.safe_load(path.read_text())
    assert "merge_group" in workflow[True]  # YAML 1.1 reads `on` as true.
    assert workflow["concurrency"] == yaml.safe_load((ROOT / "examples/cpu.yml").read_text())["concurrency"]
    assert not any("name" in job or "label" in job.get("if", "") for job in workflow["jobs"].values())


def test_the_fork_workflow_checks_nothing_out_and_downloads_outside_the_workspace():
    download, comment = steps(ROOT / "examples/forks-comment.yml")
    assert download["with"]["path"].startswith("${{ runner.temp }}")
    assert comment["with"]["results"].startswith(download["with"]["path"])


def test_init_writes_the_example_and_overwrites_nothing(repo, cli):
    repo.write("pyproject.toml", '[project]\nname = "kernels"')
    assert cli("init", "--no-try").code == 0
    written, example = (
        path.read_text() for path in (repo.root / ".github/workflows/regress.yml", ROOT / "examples/cpu.yml")
    )
    assert re.sub(r" +(setup|python): .*\n", "", written) == re.sub(r" +setup: .*\n", "", example)
    suite = repo.write("benchmarks/starter.py", "mine")
    assert cli("init").out.count("Kept") == 2
    assert suite.read_text() == "mine"


def test_init_follows_the_repository(repo, cli, monkeypatch):
    repo.git("switch", "-qc", "1.10")
    monkeypatch.chdir(repo.write("src/requirements.txt", "").parent)
    repo.write("requirements.txt", "")
    assert cli("init", "--action", "nonsense").code == 2
    assert "OWNER" not in cli("init", "--no-try", "--action", "acme/regress@v0").out
    workflow = repo.root / ".github/workflows/regress.yml"
    assert steps(workflow)[1]["uses"] == "acme/regress@v0"
    assert steps(workflow)[1]["with"]["setup"].endswith(" && pip install -r requirements.txt")
    assert yaml.safe_load(workflow.read_text())[True]["push"]["branches"] == ["1.10"]  # YAML 1.1 reads `on` as true.


@pytest.mark.slow
def test_the_starter_suite_runs(repo, cli):
    cli("init")
    assert cli("run", "--trials", 1, "-o", "run.json").code == 0
    text = (repo.root / "run.json").read_text()
    assert ('"softmax"' in text, '"sort"' in text, "refusal" in text) == (True, True, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["actionlint", *WORKFLOWS],
        ["zizmor", "--offline", "--strict-collection", "--config", ".github/zizmor.yml", *ACTIONS, *WORKFLOWS],
        ["check-jsonschema", "--builtin-schema", "vendor.github-actions", *ACTIONS],
        ["check-jsonschema", "--builtin-schema", "vendor.github-workflows", *WORKFLOWS],
        ["shellcheck", "host/run.sh", ".github/release.sh"],
    ],
    ids=lambda command: command[0],
)
def test_the_linters_pass(installed, command):
    done = subprocess.run([installed(command[0]), *command[1:]], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
