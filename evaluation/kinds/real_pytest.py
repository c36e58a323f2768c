"""Do real pytest suites give regress the cases and the values that their own harness gives?

    python -m evaluation.kinds.real_pytest CHECKOUT... --python EXE

The harness is pytest-codspeed's wall-time mode where the checkout mentions that plugin, and else pytest-benchmark.
To list the cases, it is given every test file that has the word "benchmark", and regress is given no path.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import regress
from evaluation.kinds import agreement
from evaluation.kinds.agreement import TOLERANCE, Values
from regress.formats.harnesses.pytest_benchmark import key_of

#: The harness's time for each case, where it only has to list them.
LISTING_S = 0.001


def harness_of(checkout: Path) -> str:
    return "pytest-codspeed" if _files_with("codspeed", "*.py", checkout) else "pytest-benchmark"


def harness_values(checkout: Path, python: str, seconds: float, tests: Sequence[str]) -> Values:
    """Median seconds per call, by test id."""
    name = harness_of(checkout)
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
        command += ["-o", "filterwarnings="]
        done = subprocess.run([*command, *flags, *tests], cwd=checkout, env=environ, capture_output=True, text=True)
        files = [saved] if saved.exists() else list(Path(scratch, "results").glob("*.json"))
        if done.returncode or not files:
            sys.exit(f"{name} failed in {checkout}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        entries = json.loads(files[0].read_text())["benchmarks"]
    if name == "pytest-codspeed":
        return {_name(each["uri"]): each["stats"]["median_ns"] / 1e9 for each in entries}
    return {_name(each["fullname"]): each["stats"]["median"] for each in entries}


def regress_values(checkout: Path, python: str, flags: Sequence[str], tests: Sequence[str]) -> Values:
    with tempfile.TemporaryDirectory() as scratch:
        out, files = Path(scratch, "run.json"), {test.partition("::")[0] for test in tests}
        words = ["run", *files, "--python", python, "-o", str(out), *flags, *(f"-k{test}" for test in tests)]
        done = subprocess.run([sys.executable, "-m", "regress", *words], cwd=checkout, capture_output=True, text=True)
        if not out.exists():
            sys.exit(f"regress failed in {checkout}:\n{done.stderr}")
        return {row.key.full_id: median(row.values) if row.values else None for row in regress.load(out).rows}


def compare(checkout: Path, options: argparse.Namespace) -> dict:
    """Each tool first lists every case. For that regress gets a budget that ends as soon as it has."""
    theirs = harness_values(checkout, options.python, LISTING_S, _files_with("benchmark", "*test_*.py", checkout))
    listings = (regress_values(checkout, options.python, ["--budget", str(2**power)], ()) for power in range(2, 8))
    ours = next(filter(None, listings), {})
    trials = ["--trials", str(options.trials), "--required-n", str(options.trials)]
    values = agreement.quietest(
        agreement.sample(theirs, options.sample, options.among),
        partial(harness_values, checkout, options.python, options.seconds),
        partial(regress_values, checkout, options.python, trials),
    )
    counts = len(theirs), len(theirs.keys() - ours.keys()), len(ours.keys() - theirs.keys())
    return {"harness": harness_of(checkout), "counts": counts, "values": values}


def _files_with(word: str, pattern: str, checkout: Path) -> list[str]:
    command = ["git", "grep", "-il", word, "--", pattern]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.splitlines()


def _name(node_id: str) -> str:
    key = key_of(node_id)
    return f"{key.suite}::{key.id}"


def table_row(run: dict) -> str:
    cells = [run["project"], run["harness"], *run["counts"], agreement.count_close(*run["values"])]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="has the projects' dependencies and both plugins")
    parser.add_argument("--seconds", type=float, default=0.3, help="the harness's time for each case")
    parser.add_argument("--sample", type=int, default=1000, help="cases to measure; 0 only lists them")
    parser.add_argument("--among", default="", metavar="REGEX", help="draw the sample from the cases that match")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--log", type=Path, default=Path("real_pytest.jsonl"), help="its projects are not run again")
    options = parser.parse_args()
    lines = options.log.read_text().splitlines() if options.log.exists() else []
    runs = {run["project"]: run for run in map(json.loads, lines)}
    print(f"| Project | Harness | Its cases | Missing | Extra | Within {TOLERANCE:.0%} |")
    print("|---|---|--:|--:|--:|--:|")
    for checkout in map(Path.resolve, options.checkouts):
        commit = subprocess.check_output(["git", "rev-parse", "--short=8", "HEAD"], cwd=checkout, text=True).strip()
        project = f"{checkout.name} `{commit}`"
        if project not in runs:
            runs[project] = {"project": project, **compare(checkout, options)}
            with options.log.open("a") as log:
                print(json.dumps(runs[project]), file=log)
        print(table_row(runs[project]), flush=True)


if __name__ == "__main__":
    main()
