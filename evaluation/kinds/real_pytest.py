"""Do real pytest suites give regress the cases and the values that their own harness gives?

    python -m evaluation.kinds.real_pytest CHECKOUT... --python EXE

The harness is pytest-codspeed's wall-time mode where the checkout mentions that plugin, and else pytest-benchmark.
It is given every test file that has the word "benchmark". regress is given no path.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from evaluation.kinds.agreement import TOLERANCE, Values, quietest
from regress.formats.harnesses.pytest_benchmark import key_of


def harness_of(checkout: Path) -> str:
    return "pytest-codspeed" if _files_with("codspeed", "*.py", checkout) else "pytest-benchmark"


def harness_values(checkout: Path, python: str, seconds: float) -> Values:
    """Median seconds per call, by test id."""
    name = harness_of(checkout)
    tests = _files_with("benchmark", "*test_*.py", checkout)
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "saved.json")
        if name == "pytest-codspeed":
            flags = ["--codspeed", "--codspeed-mode=walltime", f"--codspeed-max-time={seconds}"]
            flags += [f"--codspeed-warmup-time={seconds / 4}"]
        else:
            flags = ["--benchmark-only", f"--benchmark-max-time={seconds}", f"--benchmark-json={saved}"]
        environ = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(checkout / "src"), str(checkout)]),
            "CODSPEED_PROFILE_FOLDER": scratch,
            "HYPOTHESIS_STORAGE_DIRECTORY": scratch,
        }
        # Without the project's `addopts`, which would switch on coverage and xdist, or switch timing off.
        command = [python, "-m", "pytest", "-q", "-o", "addopts=", "-p", "no:cacheprovider", "-p", "no:randomly"]
        done = subprocess.run([*command, *flags, *tests], cwd=checkout, env=environ, capture_output=True, text=True)
        files = [saved] if saved.exists() else list(Path(scratch, "results").glob("*.json"))
        if done.returncode or not files:
            sys.exit(f"{name} failed in {checkout}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        entries = json.loads(files[0].read_text())["benchmarks"]
    if name == "pytest-codspeed":
        return {_name(each["uri"]): each["stats"]["median_ns"] / 1e9 for each in entries}
    return {_name(each["fullname"]): each["stats"]["median"] for each in entries}


def regress_values(checkout: Path, python: str, trials: int) -> Values:
    flags = ["--mode", "stored", "--python", python, "--required-n", str(trials), "--json", "-"]
    done = subprocess.run([sys.executable, "-m", "regress", "check", *flags], cwd=checkout, capture_output=True)
    if not done.stdout:
        sys.exit(f"regress failed in {checkout}:\n{done.stderr.decode()}")
    return {f"{each['suite']}::{each['id']}": each["head"] for each in json.loads(done.stdout)["results"]}


def _files_with(word: str, pattern: str, checkout: Path) -> list[str]:
    command = ["git", "grep", "-il", word, "--", pattern]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.splitlines()


def _name(node_id: str) -> str:
    key = key_of(node_id)
    return f"{key.suite}::{key.id}"


def table_row(run: dict) -> str:
    theirs, ours = run["theirs"], run["ours"]
    close = sum(abs((ours.get(name) or 0) / value - 1) <= TOLERANCE for name, value in theirs.items())
    counts = len(theirs), len(theirs.keys() & ours.keys()), len(ours.keys() - theirs.keys())
    cells = [run["project"], run["harness"], *counts, f"{close} ({close / len(theirs):.0%})"]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="has the projects' dependencies and both plugins")
    parser.add_argument("--seconds", type=float, default=0.3, help="the harness's time for each case")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--log", type=Path, default=Path("real_pytest.jsonl"), help="its projects are not run again")
    options = parser.parse_args()
    lines = options.log.read_text().splitlines() if options.log.exists() else []
    runs = {run["project"]: run for run in map(json.loads, lines)}
    print(f"| Project | Harness | Its cases | Found by regress | Only in regress | Within {TOLERANCE:.0%} |")
    print("|---|---|--:|--:|--:|--:|")
    for checkout in map(Path.resolve, options.checkouts):
        commit = subprocess.check_output(["git", "rev-parse", "--short=8", "HEAD"], cwd=checkout, text=True).strip()
        project = f"{checkout.name} `{commit}`"
        if project not in runs:
            theirs, ours = quietest(
                partial(harness_values, checkout, options.python, options.seconds),
                partial(regress_values, checkout, options.python, options.trials),
            )
            runs[project] = {"project": project, "harness": harness_of(checkout), "theirs": theirs, "ours": ours}
            with options.log.open("a") as log:
                print(json.dumps(runs[project]), file=log)
        print(table_row(runs[project]), flush=True)


if __name__ == "__main__":
    main()
