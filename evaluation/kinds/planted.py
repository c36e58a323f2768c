"""For each kind of suite: are real slowdowns of 5% caught, and are unchanged suites left alone?

Each kind has a module `KIND_project` here. A case repeats its work 20 times, and a slowed one 21 times.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from evaluation.live.load import bursty

KINDS = ("asv", "pytest", "triton", "google", "command")
USUAL, SLOWED = 20, 21


def plan(cases: Sequence[str], slowdowns: int, unchanged: int) -> list[list[str]]:
    """The slowed cases of each run. Runs come in even numbers, so that half of each sort are beside the load."""
    runs = 2 * -(-slowdowns // (2 * len(cases)))
    planted = [cases[index % len(cases)] for index in range(slowdowns)]
    slowed = [planted[slowdowns * run // runs : slowdowns * (run + 1) // runs] for run in range(runs)]
    return [*filter(None, slowed), *([] for _ in range(unchanged))]


def check(project: ModuleType, slowed: Sequence[str], load_seed: int | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        git = ["git", "-C", folder, "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid"]
        subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=True)
        for commit in ((), slowed):
            project.write(root, {case: SLOWED if case in commit else USUAL for case in project.CASES})
            subprocess.run([*git, "add", "--all"], check=True)
            subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "Set the work"], check=True)
        command = [
            sys.executable,
            "-m",
            "regress",
            "check",
            "--all",
            "--base-ref",
            "HEAD^",
            "--json",
            "-",
            *project.FLAGS,
        ]
        start = time.monotonic()
        with contextlib.nullcontext() if load_seed is None else bursty(load_seed):
            done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    results = [result for result in json.loads(done.stdout)["results"] if result["metric"] in ("latency", "cpu_time")]
    verdicts = {project.case_of(result): result["verdict"] for result in results}
    return {
        "slowed": list(slowed),
        "loaded": load_seed is not None,
        "exit": done.returncode,
        "seconds": time.monotonic() - start,
        "verdicts": {case: verdicts.get(case, "absent") for case in project.CASES},
    }


def line(kind: str, runs: Sequence[dict[str, Any]]) -> str:
    planted = [run["verdicts"][case] for run in runs for case in run["slowed"]]
    unchanged = [run for run in runs if not run["slowed"]]
    flagged = sum(
        run["exit"] != 0 or bool({"regressed", "improved"} & {*run["verdicts"].values()}) for run in unchanged
    )
    rows = [verdict for run in unchanged for verdict in run["verdicts"].values()]
    undecided = sum(verdict not in ("unchanged", "regressed", "improved") for verdict in rows)
    return (
        f"| {kind} | {planted.count('regressed')} of {len(planted)} | {flagged} of {len(unchanged)} "
        f"| {undecided} of {len(rows)} | {sum(run['seconds'] for run in runs) / len(runs):.1f} s |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)}; by default, all")
    parser.add_argument("--slowdowns", type=int, default=20)
    parser.add_argument("--unchanged", type=int, default=10)
    parser.add_argument("--log", type=Path, default=Path("planted.jsonl"), help="runs in it are not repeated")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"there is no kind {min(unknown)}")
    options.log.touch()
    logged = [json.loads(text) for text in options.log.read_text().splitlines()]
    print("| Kind | +5% caught | Unchanged suites flagged | Unchanged rows undecided | Time of a check |")
    print("|---|--:|--:|--:|--:|")
    for kind in options.kinds or KINDS:
        project, runs = importlib.import_module(f"evaluation.kinds.{kind}_project"), []
        for index, slowed in enumerate(plan(project.CASES, options.slowdowns, options.unchanged)):
            run = next((r for r in logged if (r["kind"], r["index"], r["slowed"]) == (kind, index, slowed)), None)
            if run is None:
                run = {"kind": kind, "index": index, **check(project, slowed, index if index % 2 else None)}
                with options.log.open("a") as log:
                    print(json.dumps(run), file=log)
            runs.append(run)
        print(line(kind, runs), flush=True)


if __name__ == "__main__":
    main()
