"""On unchanged asv suites of real projects: does regress list asv's own cases, and measure asv's own values?"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import json5

import regress
from evaluation.kinds import agreement
from regress.model.spelling import without_addresses


class Comparison:
    """Both tools under one interpreter, which has asv and the project's dependencies. The checkout is left alone."""

    def __init__(self, checkout: Path, python: Path, scratch: Path) -> None:
        self.checkout, self.python, self.scratch = checkout, python, scratch
        config = next(itertools.chain(checkout.glob("asv.conf.json*"), checkout.glob("*/asv.conf.json*")))
        folder = config.parent / json5.loads(config.read_text()).get("benchmark_dir", "benchmarks")
        root = subprocess.check_output(["git", "-C", checkout, "rev-parse", "--show-toplevel"], text=True).strip()
        settings = {"version": 1, "repo": root, "branches": ["HEAD"], "benchmark_dir": str(folder)}
        settings["environment_type"] = "virtualenv"  # Required, although none is built.
        (scratch / "asv.conf.json").write_text(json.dumps(settings))
        self.commit = subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True).strip()
        self.asv("machine", "--yes")

    def asv(self, *words: str) -> None:
        """It fails if one benchmark does, so only its files tell."""
        sources = os.pathsep.join(map(str, (self.checkout / "src", self.checkout)))
        environ = {**os.environ, "HOME": str(self.scratch), "PYTHONPATH": sources, "ASV_PYTHONPATH": sources}
        subprocess.run([self.python, "-m", "asv", *words], cwd=self.scratch, env=environ, stdout=sys.stderr)

    def asv_cases(self) -> set[str]:
        self.asv("run", "--python=same", "--set-commit-hash", self.commit, "--bench", "just-discover")
        listed = json.loads((self.scratch / "results/benchmarks.json").read_text())
        return {
            without_addresses(f"{name}({', '.join(labels)})" if labels else name)
            for name, entry in listed.items()
            if name != "version"
            for labels in itertools.product(*entry["params"])
        }

    def asv_values(self, cases: Sequence[str]) -> dict[str, float]:
        chosen = [f"--bench=^{re.escape(case)}$" for case in cases]
        for earlier in self.scratch.glob(f"results/*/{self.commit[:8]}*.json"):  # asv would keep its values.
            earlier.unlink()
        self.asv("run", "--python=same", "--set-commit-hash", self.commit, "--record-samples", *chosen)
        (file,) = self.scratch.glob(f"results/*/{self.commit[:8]}*.json")
        return _medians(regress.load(file).rows)

    def own_cases(self) -> set[str]:
        """A job whose budget lasts until the cases are listed has a row for each."""
        jobs = (self._own_rows("--budget", str(2**power)) for power in range(1, 8))
        return {row.key.id for row in next(filter(None, jobs), ())}

    def own_values(self, cases: Sequence[str]) -> dict[str, float]:
        return _medians(self._own_rows("--trials", "3", "--required-n", "3", *(f"-k{case}" for case in cases)))

    def _own_rows(self, *flags: str) -> Sequence[Any]:
        output = self.scratch / "run.json"
        output.unlink(missing_ok=True)
        command = [sys.executable, "-m", "regress", "run", "--python", str(self.python), "-o", str(output), *flags]
        subprocess.run(command, cwd=self.checkout, stdout=subprocess.DEVNULL)
        return regress.load(output).rows


def _medians(rows: Sequence[Any]) -> dict[str, float]:
    return {row.key.id: sorted(row.values)[len(row.values) // 2] for row in rows if row.values}


def compare(checkout: Path, python: Path, sample: int, among: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        both = Comparison(checkout, python, Path(scratch))
        theirs, ours = both.asv_cases(), both.own_cases()
        chosen = agreement.sample(theirs, sample, among)
        expected, found = agreement.quietest(chosen, both.asv_values, both.own_values)
    return {
        "commit": both.commit[:8],
        "listed": len(theirs),
        "missing": sorted(theirs - ours),
        "extra": sorted(ours - theirs),
        "values": {case: [expected[case], found[case]] for case in chosen},
    }


def line(name: str, run: dict[str, Any]) -> str:
    share = agreement.count_close(*({case: pair[side] for case, pair in run["values"].items()} for side in (0, 1)))
    return f"| {name} at `{run['commit']}` | {run['listed']} | {len(run['missing'])} | {len(run['extra'])} | {share} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path, metavar="CHECKOUT")
    parser.add_argument("--python", type=Path, required=True, help="has asv and the projects' dependencies")
    parser.add_argument("--sample", type=int, default=32, help="cases to measure; 0 only lists them")
    parser.add_argument("--among", default="", metavar="REGEX", help="draw the sample from the cases that match")
    parser.add_argument("--log", type=Path, default=Path("real_asv.jsonl"), help="runs in it are not repeated")
    options = parser.parse_args()
    options.log.touch()
    logged = [json.loads(text) for text in options.log.read_text().splitlines()]
    print("| Project | Cases that asv lists | Missing | Extra | Values within 15% of asv's |\n|---|--:|--:|--:|--:|")
    for checkout in map(Path.resolve, options.checkouts):
        asked = [str(checkout), options.sample, options.among]
        run = next((each for each in logged if each["asked"] == asked), None)
        if run is None:
            run = {"asked": asked, **compare(checkout, options.python.absolute(), options.sample, options.among)}
            with options.log.open("a") as log:
                print(json.dumps(run), file=log)
        print(line(checkout.name, run), flush=True)


if __name__ == "__main__":
    main()
