"""What was written against the release keeps working, and what it stored still serves as a baseline."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.compatibility import record

RELEASE = "6861d21"
ROOT = Path(__file__).parents[2]
COMMITTED = Path(__file__).parent / "released"


def recorded(installed, source, folder):
    environ = {name: value for name, value in os.environ.items() if not name.startswith(("GIT", "RUNNER_"))}
    environ |= {"PYTHONPATH": str(installed), "GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run([sys.executable, record.__file__, source, folder], env=environ, check=True)
    return folder


def surface(folder):
    return set((folder / "surface.txt").read_text().splitlines())


@pytest.fixture(scope="module", params=["committed", pytest.param("installed", marks=pytest.mark.slow)])
def released(request, tmp_path_factory):
    """What the release recorded. In a clone that lacks it, the committed record stands in."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if request.param == "committed" or archive.returncode:
        return COMMITTED
    source, installed, folder = map(tmp_path_factory.mktemp, ("source", "installed", "recorded"))
    subprocess.run(["tar", "-xC", source], input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", installed, source], check=True)
    assert surface(recorded(installed, source, folder)) == surface(COMMITTED)
    return folder


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return surface(recorded(ROOT, ROOT, tmp_path_factory.mktemp("today")))


def test_every_released_flag_input_output_api_name_and_json_field_is_still_there(released, today):
    assert sorted(surface(released) - today) == []


@pytest.mark.parametrize("store", ["baselines", f"git:{record.BRANCH}"])
def test_runs_that_the_release_stored_are_a_baseline_for_what_is_measured_today(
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
    elsewhere = ["--ignore-environment", "*"] if released == COMMITTED else []  # Recorded on another machine.
    outcome = cli("check", "--mode", "stored", "--baselines", store, "--json", "-", *elsewhere)
    results = {each["id"]: each for each in json.loads(outcome.out)["results"]}
    assert (outcome.code, results["work[size=2]"]["verdict"]) == (1, "regressed"), outcome.err
    assert results["work[size=2]"]["change"] == pytest.approx(0.5)
    assert results["work[size=1]"]["change"] == pytest.approx(0, abs=1e-6)
