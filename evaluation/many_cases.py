"""python -m evaluation.many_cases: how a check's time and memory grow with its number of cases."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from evaluation.live.repository import Repository

SIZES = (200, 2000)
#: So many cases are also checked with the version that RELEASE_PYTHON has, if it is set.
COMPARED = 30

SUITE = """\
import regress


@regress.benchmark(n=range({size}))
def case(n):
    return lambda: sum(range(1000))
"""


def checked(size: int, python: str, *flags: str) -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process."""
    with tempfile.TemporaryDirectory() as scratch:
        repository = Repository(Path(scratch) / "project")
        (repository.root / "benchmarks/cases.py").write_text(SUITE.format(size=size))
        repository.commit({})
        command = [python, "-m", "regress", "check", "--base-ref", "HEAD", "--fail-on", "none", *flags]
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=repository.root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"the check of {size} cases ended with status {status}")
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    print("| Cases | One trial in lockstep | Per case | Largest process |\n|--:|--:|--:|--:|")
    for size in SIZES:
        seconds, megabytes = checked(size, sys.executable, "--all", "--trials", "1")
        print(f"| {size:,} | {seconds:.0f} s | {1000 * seconds / size:.0f} ms | {megabytes:.0f} MB |", flush=True)
    if release := os.environ.get("RELEASE_PYTHON"):
        ways = {"This version": (sys.executable, "--all"), "The release": (release,)}
        for name in (*ways, *reversed(ways)):
            seconds, _ = checked(COMPARED, *ways[name], "--trials", "5")
            print(f"{name}: {1000 * seconds / COMPARED / 5:.0f} ms a trial of one case", flush=True)


if __name__ == "__main__":
    main()
