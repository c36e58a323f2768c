"""Whether a case's compile time depends on its place in a trial: python -m evaluation.compile_order [TRIALS]

The suite has copies of one kernel, so a copy that profited from an earlier one's caches would stand out, and so would
a first one that paid for the toolchain. regress shuffles the cases; the suite logs the order that they ran in.
"""

import subprocess
import sys
import tempfile
from math import exp, log, sqrt
from pathlib import Path
from statistics import fmean, median, stdev

from scipy.special import stdtrit

import regress

SUITE = """
import os, regress, torch

@regress.benchmark(copy=[0, 1, 2])
def softmax(copy):
    with open("order.log", "a") as order:
        print(os.environ["PYTHONHASHSEED"], copy, file=order)  # Each trial has a seed of its own.
    x, kernel = torch.randn(256, 1024), torch.compile(lambda t: (t * 2).softmax(-1))
    return lambda: kernel(x)
"""


def measure(trials):
    """The rows by copy and metric, and each trial's order of copies."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "suite.py").write_text(SUITE)
        flags = ["--measure-compile-time", "--trials", str(trials), "--python", sys.executable, "-o", "run.json"]
        subprocess.run([sys.executable, "-m", "regress", "run", "suite.py", *flags], cwd=folder, check=True)
        orders = {}
        for line in (folder / "order.log").read_text().splitlines():
            seed, copy = line.split()
            orders.setdefault(seed, {})[copy] = None
        rows = {(dict(row.key.params)["copy"], row.key.metric): row for row in regress.load(folder / "run.json").rows}
    assert len(orders) == trials
    return rows, [list(order) for order in orders.values()]


def ratio(tops, bottoms):
    logs = [log(top / bottom) for top, bottom in zip(tops, bottoms, strict=True)]
    margin = stdtrit(len(logs) - 1, 0.975) * stdev(logs) / sqrt(len(logs))
    return f"{exp(fmean(logs)):.3f} (95% interval {exp(fmean(logs) - margin):.3f} to {exp(fmean(logs) + margin):.3f})"


def main(trials=10):
    rows, orders = measure(trials)

    def times(metric, place):
        return [rows[order[place], metric].values[trial] for trial, order in enumerate(orders)]

    cold, warm = ([times(metric, place) for place in range(3)] for metric in ("compile_time", "compile_time_warm"))
    print("\n| Place | Cold, median (range) | Warm, median |\n|---|--:|--:|")
    for place, colds, warms in zip(("first", "second", "last"), cold, warm, strict=True):
        print(f"| {place} | {median(colds):.2f} s ({min(colds):.2f} to {max(colds):.2f}) | {median(warms):.3f} s |")
    print(f"\nCold, last / first: {ratio(cold[-1], cold[0])}")
    print(f"Warm / cold: {ratio(*([time for place in each for time in place] for each in (warm, cold)))}")
    print("Counters:", {metric: rows["0", metric].extra["caches"] for metric in ("compile_time", "compile_time_warm")})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
