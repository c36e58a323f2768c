"""Times `regress compare` beside `pytest-benchmark compare` and `pyperf compare_to`, each on its own format.

    python -m evaluation.speed

The other tools are taken from `.tools/harnesses`, where `.ci/setup/harnesses.sh` puts them, or else from PATH.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from evaluation import speed_files

ROOT = Path(__file__).resolve().parents[1]
HARNESSES = ROOT / ".tools" / "harnesses" / "bin"


class Job(NamedTuple):
    label: str
    command: list[str]
    folder: Path
    rows: int = 0  #: For regress, the verdicts that its report must hold.


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def tool(name: str) -> str:
    found = shutil.which(name, path=f"{HARNESSES}{os.pathsep}{os.environ['PATH']}")
    return found or sys.exit(f"{name} is not installed. Run .ci/setup/harnesses.sh.")


def prepare(scratch: Path, rows: int, quick: bool) -> list[Job]:
    reports = ["--json", "report.json", "--markdown", "comment.md", "--hud", "hud"]
    ours = [sys.executable, "-m", "regress", "compare", "base.json", "head.json", *reports]
    folders = {}
    inputs = [("pytest", rows), ("pytest", rows // 10), ("pyperf", rows), ("pytest", rows * 10)]
    for kind, size in inputs[:2] if quick else inputs:
        folders[kind, size] = scratch / f"{kind}-{size}"
        # In another process: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, speed_files.__file__, kind, str(size), folders[kind, size]], check=True)
    files = ["base.json", "head.json"]
    jobs = [
        *(Job(f"regress, {kind} files, {size:,} rows", ours, folder, size) for (kind, size), folder in folders.items()),
        Job("pytest-benchmark compare", [tool("pytest-benchmark"), "compare", *files], folders["pytest", rows]),
    ]
    if not quick:
        jobs.append(Job("pyperf compare_to", [tool("pyperf"), "compare_to", *files], folders["pyperf", rows]))
    return jobs


def measure(job: Job) -> Cost:
    with (job.folder / "output.txt").open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(job.command, cwd=job.folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != (1 if job.rows else 0):
        sys.exit(f"{job.label} exited with {process.returncode}:\n{(job.folder / 'output.txt').read_text()[-2000:]}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes)


def check_verdicts(job: Job) -> None:
    """A quick wrong answer is worth nothing: exactly the planted slowdowns must be found."""
    results = json.loads((job.folder / "report.json").read_text())["results"]
    found = {result["benchmark"] for result in results if result["verdict"] == "regressed"}
    planted = {speed_files.name(place) for place in range(0, job.rows, speed_files.SLOWER_EVERY)}
    if len(results) != job.rows or found != planted:
        sys.exit(f"{job.label}: {len(found)} regressions in {len(results)} results, where {len(planted)} were planted.")


def report(jobs: list[Job], costs: list[list[Cost]]) -> None:
    middles = [Cost(*map(median, zip(*each, strict=True))) for each in costs]
    print("| Command | Wall time | Range | CPU time | Peak memory |\n|---|--:|--:|--:|--:|")
    for job, (wall, cpu, _), each in zip(jobs, middles, costs, strict=True):
        spread, peak = f"{min(each).seconds:.2f} to {max(each).seconds:.2f}", max(cost.megabytes for cost in each)
        print(f"| {job.label} | {wall:.2f} s | {spread} | {cpu:.2f} s | {peak:.0f} MB |")
    ours = middles[0]
    print("\n| Time of the first command, as a share of | Wall time | CPU time |\n|---|--:|--:|")
    for job, other in zip(jobs[1:], middles[1:], strict=True):
        print(f"| {job.label} | {ours.seconds / other.seconds:.2f} | {ours.cpu_seconds / other.cpu_seconds:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000, help="benchmarks a file (default: 10,000)")
    parser.add_argument("--rounds", type=int, default=3, help="times each command is run, in turn (default: 3)")
    parser.add_argument("--quick", action="store_true", help="leave out pyperf and the largest files")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "regress", quiet=1)  # As an installer does, and has done for the other tools.
    with tempfile.TemporaryDirectory() as scratch:
        jobs = prepare(Path(scratch), options.rows, options.quick)
        rounds = [[measure(job) for job in jobs] for _ in range(options.rounds)]
        for job in filter(lambda job: job.rows, jobs):
            check_verdicts(job)
    report(jobs, [list(costs) for costs in zip(*rounds, strict=True)])


if __name__ == "__main__":
    main()
