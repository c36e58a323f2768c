"""python -m evaluation.bisecting [--runs N] [--log FILE]"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from typing import Any

from evaluation.live import load

COMMITS = 32
KINDS = ("step", "flat")

SUITE = "import regress\nimport kernel\n\n\n@regress.benchmark\ndef squares():\n    return kernel.work\n"
KERNEL = """\
REVISION = {revision}


def squares():
    total = 0
    for number in range(1000):
        total += number * number % 7
    return total


def work():
    for _ in range({repetitions}):
        squares()
"""

Line = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description="Bisect ranges with one +5% step and with none, idle and loaded.")
    parser.add_argument("--runs", type=int, default=10, help="of each kind")
    parser.add_argument("--log", type=Path, default=Path("build/bisect.jsonl"), help="runs in it are not made again")
    arguments = parser.parse_args()
    log: Path = arguments.log
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch()
    done = {(line["kind"], line["run"]) for line in _read(log)}
    for index in range(arguments.runs):
        for kind in (kind for kind in KINDS if (kind, index) not in done):
            print(f"{kind} {index + 1}/{arguments.runs}", file=sys.stderr)
            line = _run(kind, index)
            with log.open("a") as file:
                file.write(json.dumps(line) + "\n")
    print("\n".join(_table(_read(log))))


def _run(kind: str, index: int) -> Line:
    step, loaded = random.Random(index).randint(1, COMMITS) if kind == "step" else None, index % 2 == 1
    with tempfile.TemporaryDirectory() as scratch:
        commits = _history(Path(scratch), step)
        command = [sys.executable, "-m", "regress", "bisect", commits[0], commits[-1], "--json", "-"]
        with load.bursty(index) if loaded else nullcontext():
            start = time.monotonic()
            ended = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
            seconds = time.monotonic() - start
    if not ended.stdout:
        sys.exit(ended.stderr)
    found = json.loads(ended.stdout)
    return {
        "kind": kind,
        "run": index,
        "loaded": loaded,
        "step": step,
        "named": [commits.index(culprit["commit"]) for culprit in found["culprits"]],
        "ranges": [[commits.index(r["good"]), commits.index(r["bad"]), r["reason"]["code"]] for r in found["ranges"]],
        "code": ended.returncode,
        "steps": found["steps"],
        "seconds": seconds,
    }


def _history(root: Path, step: int | None) -> list[str]:
    def git(*words: str) -> str:
        command = ["git", "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid", *words]
        return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout

    git("init", "--quiet", "--initial-branch=main")
    (root / "benchmarks").mkdir()
    (root / "benchmarks/cases.py").write_text(SUITE)
    for revision in range(COMMITS + 1):
        repetitions = 21 if step is not None and revision >= step else 20
        (root / "kernel.py").write_text(KERNEL.format(revision=revision, repetitions=repetitions))
        git("add", ".")
        git("commit", "--quiet", "-m", f"Revision {revision}")
    return git("rev-list", "--reverse", "HEAD").split()


def _table(lines: Sequence[Line]) -> Iterator[str]:
    yield "| Range | Machine | Runs | Right commit | A wrong commit | No culprit | Could not tell | Median steps | Median time |"  # noqa: E501
    yield "|---|---|--:|--:|--:|--:|--:|--:|--:|"
    for kind in KINDS:
        for loaded in (False, True):
            if runs := [line for line in lines if (line["kind"], line["loaded"]) == (kind, loaded)]:
                cells = (
                    "One +5% step" if kind == "step" else "Flat",
                    "Bursty load" if loaded else "Idle",
                    len(runs),
                    sum(line["step"] in line["named"] for line in runs) if kind == "step" else "",
                    sum(any(commit != line["step"] for commit in line["named"]) for line in runs),
                    sum(line["code"] == 0 for line in runs),
                    sum(line["code"] == 3 for line in runs),
                    f"{median(line['steps'] for line in runs):g}",
                    f"{median(line['seconds'] for line in runs):.0f} s",
                )
                yield f"| {' | '.join(map(str, cells))} |"


def _read(log: Path) -> list[Line]:
    return [json.loads(line) for line in log.read_text().splitlines()]


if __name__ == "__main__":
    main()
