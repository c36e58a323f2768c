"""The composite action under act, on this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.action.fake_github import REPOSITORY, TOKEN
from tests.action.forge import ROOT
from tests.action.test_measuring import SUITE

WORKFLOW = """
on: pull_request
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - run: cp -a "$CHECKOUT/." . && python -m venv "$RUNNER_TEMP/job" && echo "$RUNNER_TEMP/job/bin" >> "$GITHUB_PATH"
      - id: regress
        uses: OWNER/regress/host@v0
        with:
          k: work[size=2]
          required-n: 3
          comment-key: gpu "$(touch injected)"
      - if: always()
        env:
          OUTPUTS: ${{ steps.regress.outputs.outcome }} ${{ steps.regress.outputs.regressions }}
          REPORT: ${{ steps.regress.outputs.report }}
        run: test -f "$REPORT" && test ! -e injected && echo "outputs are $OUTPUTS"
"""
IN_THE_JOBS_PYTHON = "\nimport sys\nassert sys.prefix.endswith('/job'), sys.prefix\n"


@pytest.mark.slow
def test_the_composite_action_judges_with_the_jobs_python_and_comments(installed, forge, github, propose, tmp_path):
    forge.commit({"benchmarks/bench.py": SUITE + IN_THE_JOBS_PYTHON, "kernels.py": "COST = {}"})
    job = propose({"kernels.py": "COST = {2: 0.0012}"})
    source = tmp_path / "action"
    for name in ("host", "regress"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    (tmp_path / "workflow.yml").write_text(WORKFLOW)
    variables = {
        "CHECKOUT": job.workspace,
        "GITHUB_API_URL": github.url,
        "GITHUB_SERVER_URL": github.server_url,
        "GITHUB_REPOSITORY": REPOSITORY,
    }
    command = [
        *(installed("act"), "pull_request", "-W", tmp_path / "workflow.yml", "-e", job.temp / "event.json"),
        *("-P", "ubuntu-latest=-self-hosted", "--local-repository", f"OWNER/regress@v0={source}"),
        *("--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"),
        *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
        *("--action-cache-path", tmp_path / "act", "--secret", f"GITHUB_TOKEN={TOKEN}"),
        *(f"--env={name}={value}" for name, value in variables.items()),
    ]
    environ = {
        **os.environ,
        "ACT_DISABLE_VERSION_CHECK": "1",
        "XDG_CONFIG_HOME": str(tmp_path / "config"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    done = subprocess.run(command, cwd=job.workspace, env=environ, text=True, capture_output=True)
    assert (done.returncode, "outputs are regressed 1" in done.stdout) == (1, True), done.stdout + done.stderr
    assert "### 🔴" in github.comments[0]["body"]
