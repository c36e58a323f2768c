"""python -m evaluation.live [EXPERIMENT=ROUNDS...] [--log FILE]"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from evaluation.live import load, summary
from evaluation.live.experiments import EXPERIMENTS
from evaluation.live.repository import Repository

PLAN = ("asv=1", "slower=10", "unchanged=50", "small=10", "tiny=2", "rare=2", "compile-shapes=1", "compile-slower=10")


def main() -> None:
    parser = argparse.ArgumentParser(description="Real slowdowns between two real checkouts, idle and loaded in turn.")
    parser.add_argument("plan", nargs="*", default=PLAN, metavar="EXPERIMENT=ROUNDS", help=f"default: {' '.join(PLAN)}")
    parser.add_argument("--log", type=Path, default=Path("build/live.jsonl"), help="rounds in it are not run again")
    arguments = parser.parse_args()
    log: Path = arguments.log
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch()
    for item in arguments.plan:
        name, _, rounds = item.partition("=")
        done = {line["round"] for line in _read(log) if line["experiment"] == name}
        for index in sorted(set(range(int(rounds))) - done):
            print(f"{name} {index + 1}/{rounds}", file=sys.stderr)
            _round(name, index, log)
    print("\n".join(summary.tables(_read(log))))


def _round(name: str, index: int, log: Path) -> None:
    loaded = index % 2 == 1
    with tempfile.TemporaryDirectory() as scratch, load.bursty(index) if loaded else nullcontext():
        lines = list(EXPERIMENTS[name](Repository(Path(scratch) / "kernels"), index))
    with log.open("a") as file:
        file.writelines(json.dumps({"experiment": name, "round": index, "loaded": loaded, **x}) + "\n" for x in lines)


def _read(log: Path) -> list[summary.Line]:
    return [json.loads(line) for line in log.read_text().splitlines()]


if __name__ == "__main__":
    main()
