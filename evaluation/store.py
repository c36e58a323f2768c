"""How the time to choose a baseline grows with the store: `python -m evaluation.store`."""

from __future__ import annotations

import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from regress.git import Git
from regress.model.context import Environment, Origin
from regress.model.key import Key
from regress.model.run import Row, Run
from regress.store.ancestry import lineage
from regress.store.opening import open_store
from regress.store.select import WINDOW, Selector

SERIES = 500
SIZES = (100, 1000)
STORES = ("baselines", "git:baselines")
ROUNDS = 15
MACHINE = Environment({"cpu": "evaluation"})


def job(commit: str, rng: random.Random) -> Run:
    rows = (
        Row(
            Key.of("suite", "kernel", {"n": n}), values=tuple(rng.gauss(1, 0.01) for _ in range(5)), environment=MACHINE
        )
        for n in range(SERIES)
    )
    return Run(tuple(rows), Origin(commit))


def project(root: Path, size: int) -> Git:
    """A repository of `size` commits, each with a job in both kinds of store."""
    subprocess.run(["git", "init", "-q", "-b", "main", root], check=True)
    git = Git(root, os.environ)
    git.run("config", "uploadpack.allowFilter", "true")  # As GitHub does.
    git.run("fast-import", stdin=b"commit refs/heads/main\ncommitter a <a@example.invalid> 0 +0000\ndata 0\n" * size)
    rng = random.Random(size)
    jobs = [job(commit, rng) for commit in git.run("rev-list", "--reverse", "main").split()]
    for spec in STORES:
        with open_store(spec, root, os.environ) as store:
            store.save_all(jobs)
    return git


def seconds(git: Git, spec: str, head: Run) -> float:
    """From opening the store, with its fetches, to holding the baseline's runs."""
    start = time.perf_counter()
    with open_store(spec, git.root, os.environ) as store:
        assert len(Selector(store).jobs(lineage(store, git, None).ancestors, head)) == WINDOW
    return time.perf_counter() - start


def main() -> None:
    head = job("", random.Random(0))
    with tempfile.TemporaryDirectory() as scratch:
        projects = [project(Path(scratch, str(size)), size) for size in SIZES]
        print(f"| Store | {SIZES[0]:,} commits | {SIZES[1]:,} commits | Ratio (range) |\n|---|--:|--:|--:|")
        for spec in STORES:
            rounds = [[seconds(git, spec, head) for git in projects] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            ratios = [second / first for first, second in rounds]
            spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"| `{spec}` | {small:.2f} s | {large:.2f} s | {spread} |")


if __name__ == "__main__":
    main()
