"""Measure a real `perf_report` script unchanged, and compare its cases and values with a plain run's.

    python -m evaluation.kinds.real_triton CHECKOUT SCRIPT [-k TEXT ...]

The plain run is Triton's own loop over the points, with stand-ins for pandas and matplotlib. Triton's `do_bench` needs
a GPU, so `timeit` takes its place. `-k` limits what is timed, but every case is listed.
"""

from __future__ import annotations

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, patch

import regress
from evaluation.kinds.agreement import Values, count_close, quietest
from evaluation.kinds.triton_project import TRITON
from regress.measure.worker.suites.kind import Project
from regress.measure.worker.suites.triton_testing import TritonTesting
from regress.model.key import Key

#: Calls are timed in batches, since reading the clock is a large part of the shortest.
BATCH_S, BATCHES = 0.002, 21


def plain_run(script: Path, k: Sequence[str]) -> Values:
    """Seconds by id, or None for a point that `k` leaves out."""
    sys.modules.update({name: MagicMock() for name in ("pandas", "matplotlib", "matplotlib.pyplot")})
    testing = __import__("triton").testing
    found: Values = {}
    run_plot = testing.Mark._run

    def do_bench(function: Callable[[], object], quantiles: Sequence[float] = (), **_: object) -> object:
        timer = timeit.Timer(function)
        calls = max(1, int(BATCH_S / min(timer.repeat(3, 1))))
        found[next(reversed(found))] = statistics.median(timer.repeat(BATCHES, calls)) / calls
        return [1.0] * len(quantiles) or 1.0

    def watched(mark: Any, plot: Any, *_: object, **keywords: object) -> None:
        def point(**given: object) -> object:
            line = plot.line_names[plot.line_vals.index(given[plot.line_arg])]
            name = Key.of("", line, {x: given[x] for x in plot.x_names}).id
            found[name] = None
            return mark.fn(**given) if not k or any(text in name for text in k) else 1.0

        run_plot(testing.Mark(point, plot), plot, "", False, False, **keywords)

    run = testing.Mark.run
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script)]
    marks = {"_run": watched, "run": lambda mark, **given: run(mark, **{**given, "save_path": ""})}
    with patch.object(testing, "do_bench", do_bench), patch.multiple(testing.Mark, **marks):
        runpy.run_path(str(script), run_name="__main__")
    return found


def regress_values(checkout: Path, script: str, k: Sequence[str]) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run.json")
        flags = ["--trials", "3", "--required-n", "3", "-o", str(out), *(f"-k{text}" for text in k)]
        subprocess.run(
            [sys.executable, "-m", "regress", "run", script, *flags], cwd=checkout, stdout=sys.stderr, check=False
        )
        return {row.key.id: statistics.median(row.values) for row in regress.load(out).rows if row.values}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=lambda text: Path(text).resolve())
    parser.add_argument("script")
    parser.add_argument("-k", action="append", default=[])
    parser.add_argument("--log", type=Path, help="a file to which the run is appended")
    given = parser.parse_args()
    os.environ.update(TRITON_INTERPRET="1", OMP_NUM_THREADS="1", PYTHONPATH=str(TRITON))
    sys.path.append(str(TRITON))
    sys.dont_write_bytecode = True
    script = given.checkout / given.script
    with tempfile.TemporaryDirectory() as folder:
        declared = TritonTesting().load(script, Project(given.checkout, Path(folder)))
    listed = {Key.of("", each.name, each.params).id for each in declared}
    points = plain_run(script, ["no point has this name"]).keys()
    chosen = [name for name in points if not given.k or any(text in name for text in given.k)]
    theirs, ours = quietest(chosen, partial(plain_run, script), partial(regress_values, given.checkout, given.script))
    if given.log:
        with given.log.open("a") as log:
            print(json.dumps({"script": given.script, "theirs": theirs, "ours": ours}), file=log)
    print("| Script | Triton's cases | regress's | In both | Within 15% |\n|---|--:|--:|--:|--:|")
    print(f"| {given.script} | {len(points)} | {len(listed)} | {len(listed & points)} | {count_close(theirs, ours)} |")


if __name__ == "__main__":
    main()
