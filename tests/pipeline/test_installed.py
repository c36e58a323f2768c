"""The tool as users get it, away from this checkout."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.slow


def installed(tmp_path, requirement):
    venv.create(tmp_path / "tool")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "tool/bin/python", "install", "-q", "--no-compile"]
    subprocess.run([*pip, requirement], check=True)
    return tmp_path / "tool/bin/regress"


def demo(tmp_path, program, *flags):
    environ = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    command = [program, "demo", "--dir", "demo", *flags]
    done = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True)
    results = json.loads((tmp_path / "demo/report.json").read_text())["results"]
    rows = {(row["benchmark"], row["metric"]): row for row in results if row["verdict"] != "refused"}
    # How often a real slowdown is caught is a figure of evaluation/live. Here the demo must be true to its report.
    caught = rows["sinkhorn", "latency"]["verdict"] == "regressed"
    assert (done.returncode == 0, "Caught" in done.stdout) == (caught, caught), done.stdout + done.stderr
    assert rows["sinkhorn", "latency"]["method"] == "paired"
    assert any((tmp_path / "demo/hud").glob("*.json"))
    return done.stdout, rows


def test_the_demo_runs_from_a_wheel_with_torch(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    _, rows = demo(tmp_path, installed(tmp_path, next(tmp_path.glob("*.whl"))), "--python", sys.executable)
    assert rows["sinkhorn", "compile_time"]["method"] == "paired"


def test_the_demo_runs_from_a_git_url_without_torch(tmp_path):
    out, _ = demo(tmp_path, installed(tmp_path, f"git+{ROOT.as_uri()}"))
    assert "NumPy only" in out
