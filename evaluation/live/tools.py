"""Each tool, run as its users would run it on a repository's last two commits."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from evaluation.live.repository import Repository

#: Made by .ci/setup/harnesses.sh.
HARNESSES = Path(__file__).resolve().parents[2] / ".tools/harnesses/bin"
THRESHOLD = 0.02  # regress's default, given to every tool.

#: For each case: `verdict`, and where the tool gives them `change` and `n`.
Rows = dict[str, dict[str, object]]


def regress(
    repository: Repository, *flags: str, metric: str = "latency", python: str = sys.executable, times_all: bool = True
) -> Rows:
    flags = ("--all", *flags) if times_all else flags
    command = [python, "-m", "regress", "check", "--base-ref", "HEAD^", "--json", "-", *flags]
    done = subprocess.run(command, cwd=repository.root, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(done.stderr)
    return {
        row["params"].get("name", row["benchmark"]): {
            "verdict": "lost" if row["lost"] else row["verdict"],
            "change": row["change"],
            "n": row["n_head"],
            "seconds": row["head"],
            "caveats": [caveat["code"] for caveat in row["caveats"]],
        }
        for row in json.loads(done.stdout)["results"]
        if row["metric"] == metric
    }


def prepare_asv(repository: Repository) -> None:
    """Its environment is made once and not timed. Installing a commit is a copy of two files."""
    site = "{env_dir}/lib/" + f"python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    link = f"python -c \"open('{site}/torch.pth', 'w').write('{sysconfig.get_path('purelib')}')\""
    copies = [
        f"python -c \"import shutil; shutil.copy('{{build_dir}}/{name}.py', '{site}')\""
        for name in ("kernels", "repetitions")
    ]
    configuration = {
        "version": 1,
        "project": "kernels",
        "repo": ".",
        "branches": ["main"],
        "environment_type": "virtualenv",
        "benchmark_dir": "others/asv_suite",
        "build_command": [],
        "uninstall_command": [],
        "install_command": [*copies, link],
    }
    (repository.root / "asv.conf.json").write_text(json.dumps(configuration))
    # Untracked files would be a part of the change that regress checks.
    (repository.root / ".git/info/exclude").write_text("asv.conf.json\nenv/\nresults/\n")
    _harness(repository, repository.root, "asv", "machine", "--yes")
    _harness(repository, repository.root, "asv", "setup")


def asv(repository: Repository) -> Rows:
    factor = f"--factor={1 + THRESHOLD}"
    table = _harness(repository, repository.root, "asv", "continuous", factor, "--no-only-changed", "HEAD^", "HEAD")
    marks = {name: mark for mark, name in re.findall(r"^\| *([-+]?) *\|.*time_call\('(\w+)'\)", table, re.MULTILINE)}
    return {
        name: {"verdict": {"+": "regressed", "-": "improved", "": "unchanged"}[mark]} for name, mark in marks.items()
    }


def pytest_benchmark(repository: Repository) -> Rows:
    """By medians, as `--benchmark-compare-fail=median:2%` does."""
    medians = []
    for tree, out in _sides(repository):
        _harness(repository, tree, "pytest", "-q", "others/pytest_suite.py", f"--benchmark-json={out}")
        medians.append({each["param"]: each["stats"]["median"] for each in json.loads(out.read_text())["benchmarks"]})
    changes = {name: medians[1][name] / medians[0][name] - 1 for name in medians[0]}
    return {name: {"verdict": _by_size(change), "change": change} for name, change in changes.items()}


def pyperf(repository: Repository, processes: int) -> Rows:
    files = []
    for tree, out in _sides(repository):
        flags = ["--inherit-environ=PYTHONPATH", f"--processes={processes}", "--quiet", "-o", str(out)]
        _harness(repository, tree, "python", "others/pyperf_suite.py", *flags)
        files.append(str(out.rename(repository.root / out.name)))
    text = _harness(repository, repository.root, "pyperf", "compare_to", f"--min-speed={100 * THRESHOLD:g}", *files)
    words = dict(re.findall(r"^(\w+): Mean .*x (slower|faster)", text, re.MULTILINE))
    verdicts = {"slower": "regressed", "faster": "improved", None: "unchanged"}
    names = [each["metadata"]["name"] for each in json.loads(Path(files[0]).read_text())["benchmarks"]]
    return {name: {"verdict": verdicts[words.get(name)]} for name in names}


def _by_size(change: float) -> str:
    return "regressed" if change > THRESHOLD else "improved" if change < -THRESHOLD else "unchanged"


def _sides(repository: Repository) -> Iterator[tuple[Path, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, ref in (("base", "HEAD^"), ("head", "HEAD")):
            repository.git("worktree", "add", "--quiet", "--detach", str(scratch / name), ref)
            yield scratch / name, scratch / f"{name}.json"


def _harness(repository: Repository, cwd: Path, program: str, *words: str) -> str:
    environ = {**os.environ, "HOME": str(repository.root.parent)}
    if program != "asv":
        environ["PYTHONPATH"] = os.pathsep.join([str(cwd), sysconfig.get_path("purelib")])
    done = subprocess.run([HARNESSES / program, *words], cwd=cwd, env=environ, capture_output=True, text=True)
    excused = words[0] == "setup" or (words[0] == "continuous" and "time_call" in done.stdout)  # Both exit with 1.
    if done.returncode and not excused:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout
