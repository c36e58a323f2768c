"""Writes a small store, as a folder and as a branch, with the regress of the interpreter that runs this file.

For each release: RELEASE_PYTHON tests/compatibility/record.py tests/compatibility/stores/COMMIT
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BRANCH = "regress-baselines"
SUITE = """
import regress
import kernels

@regress.benchmark(size=[1, 2])
def work(size):
    clock = [0.0]
    def call():
        clock[0] += kernels.COST.get(size, 0.001)
    return regress.Case(call, timer=lambda: clock[0])
"""


def git(root, *words, stdin=None):
    dated = {**os.environ, **dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-31T12:00:00Z")}
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
    return subprocess.run(command, cwd=root, env=dated, input=stdin, check=True, capture_output=True).stdout


def make_project(root):
    """Its commit has the same hash every time, so stored runs find it."""
    (root / "benchmarks").mkdir(parents=True)
    (root / "benchmarks/bench.py").write_text(SUITE)
    (root / "kernels.py").write_text("COST = {}\n")
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Add the kernels")


def call(root, *words):
    done = subprocess.run([sys.executable, "-m", "regress", *words], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def record(folder):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        make_project(root)
        call(root, "run", "-o", "run.json")
        for store in ("baselines", f"git:{BRANCH}"):
            call(root, "baseline", "save", "run.json", "--baselines", store)
        shutil.copytree(root / "baselines", folder / "baselines")
        (folder / "branch.fast-export").write_bytes(git(root, "fast-export", BRANCH))


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
