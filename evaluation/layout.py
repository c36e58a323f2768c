"""python -m evaluation.layout: whether the same pure-Python code runs at another speed in another checkout.

`regress calibrate` measures the live evaluation's pure-Python cases in checkouts whose paths differ in length: as it
is, with its changes to the memory layout taken out, and with those out and Python's own allocator switched off.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import regress
from evaluation.live.repository import Repository

CHECKOUTS = 5
CASES = ("python_loop", "python_dicts", "python_objects")
FIXED_LAYOUT = "def settle(): pass\ndef scatter(seed): pass\ndef shifted(function, rng): return function()\n"


def calibrated(root: Path, environ: dict[str, str]) -> list[dict[str, float]]:
    repository = Repository(root)
    repository.commit(dict.fromkeys(CASES, (20, 20)))
    command = [sys.executable, "-m", "regress", "calibrate", "--trials", "5", "--json", "-"]
    done = subprocess.run(command, cwd=root, env={**os.environ, **environ}, capture_output=True, check=True)
    return json.loads(done.stdout)["results"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        shutil.copytree(Path(regress.__file__).parent, scratch / "tool/regress")
        (scratch / "tool/regress/measure/worker/system/layout.py").write_text(FIXED_LAYOUT)
        fixed = {"PYTHONPATH": str(scratch / "tool")}
        variants = {"fixed": fixed, "fixed, PYTHONMALLOC=malloc": {**fixed, "PYTHONMALLOC": "malloc"}, "varied": {}}
        rows: dict[str, list[dict[str, float]]] = {name: [] for name in variants}
        for index in range(CHECKOUTS):
            for number, (name, environ) in enumerate(variants.items()):
                rows[name] += calibrated(scratch / str(number) / ("k" * (1 + 16 * index)), environ)
    print("| Layout | Rows | Differences over 2% | Largest | Median size | Median noise of a trial |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, found in rows.items():
        sizes, noise = [abs(row["bias"]) for row in found], median(row["noise"] for row in found)
        cells = f"{sum(size > 0.02 for size in sizes)} | {max(sizes):.1%} | {median(sizes):.1%} | {noise:.1%}"
        print(f"| {name} | {len(found)} | {cells} |")


if __name__ == "__main__":
    main()
