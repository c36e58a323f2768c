"""Pairs of pytest-benchmark files of the same code, one process per side.

python -m evaluation.pairs record FOLDER [--pairs N] [--load]
python -m evaluation.pairs judge FOLDER...
"""

import argparse
import os
import subprocess
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from random import Random

from evaluation.live.load import bursty
from evaluation.live.tools import HARNESSES
from evaluation.replay import share, table
from evaluation.replay_h100 import slower
from regress import compare, load

SUITE = Path(__file__).with_name("pairs_suite.py")
SECONDS_PER_BENCHMARK = 0.15
FACTORS = (2, 3, 10)


def record(folder, pairs, loaded):
    folder.mkdir(parents=True, exist_ok=True)
    pytest = [HARNESSES / "pytest", "-q", "-c", os.devnull, "-p", "no:cacheprovider", "--rootdir", SUITE.parent, SUITE]
    with bursty(pairs) if loaded else nullcontext():
        for pair in range(pairs):
            for side in ("base", "head"):
                out = folder / f"{pair:03}-{side}.json"
                flags = [f"--benchmark-max-time={SECONDS_PER_BENCHMARK}", f"--benchmark-json={out}"]
                subprocess.run([*pytest, *flags], check=True, capture_output=True)


def recorded(folder):
    heads = sorted(folder.glob("*-head.json"))
    return [(load(head.with_name(head.name.replace("head", "base"))), load(head)) for head in heads]


def summarised(run):
    """As `--benchmark-save` writes it: without the rounds."""
    return replace(run, rows=tuple(replace(row, values=()) for row in run.rows))


def with_slower(run, chosen, factor):
    return replace(run, rows=tuple(slower(row, factor) if row is chosen else row for row in run.rows))


def suites(pairs, size):
    """Each pair cut into suites of `size` rows, since a small suite shows less of its machine."""
    for sides in pairs:
        for start in range(0, len(sides[0].rows) - size + 1, size):
            yield [replace(side, rows=side.rows[start : start + size]) for side in sides]


def tally(pairs, factors=FACTORS):
    """Counts the red pairs, and for each factor those in which one slowed row, chosen at random, is red."""
    counts, random = Counter(), Random(0)
    for base, head in pairs:
        counts.update(pairs=1, red=int(compare(base, head).gate == "fail"))
        chosen = random.choice(head.rows)
        for factor in factors:
            results = compare(base, with_slower(head, chosen, factor)).results
            counts[factor] += any(each.verdict == "regressed" and each.key == chosen.key for each in results)
    return counts


def judge(folders):
    lines = []
    for folder in folders:
        whole = recorded(folder)
        for name, pairs in (("rounds", whole), ("summaries", [tuple(map(summarised, sides)) for sides in whole])):
            for size in (len(whole[0][0].rows), 3, 1):
                counts = tally(suites(pairs, size))
                shares = [share(counts, each, "pairs") for each in ("red", *FACTORS)]
                lines.append([f"{folder.name}, {name}", str(size), str(counts["pairs"]), *shares])
    table(["Files", "Rows", "Pairs", "Red", *(f"{factor:g}x caught" for factor in FACTORS)], *lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("record", "judge"))
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--pairs", type=int, default=40)
    parser.add_argument("--load", action="store_true", help="record beside a bursty load")
    options = parser.parse_args()
    if options.action == "record":
        record(options.folders[0], options.pairs, options.load)
    else:
        judge(options.folders)


if __name__ == "__main__":
    main()
