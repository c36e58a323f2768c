"""What the chain of lockstep ratios finds in a history: python -m evaluation.chain DATA [SHARE], or --live [PUSHES]

Each job gets a simulated runner: one of three processor models, and a speed that deviates by 10%. Its lockstep trials
are recorded ones, taken by the real stopping rule. It takes about two minutes; SHARE scales the numbers of series.

With --live the Action measures 17 pushes of a real loop on this machine.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from math import exp, log, log1p
from pathlib import Path
from random import Random
from statistics import fmean

from evaluation.replay_data import key, table
from evaluation.replay_stopping import recorded
from regress.judge.history.ratios import imprecise
from regress.judge.history.series import timeline_of
from regress.judge.history.trends import trends_of
from regress.judge.planning import next_batches
from regress.model.context import Environment, Origin
from regress.model.run import REQUIRED_N, Pairs, Row, Run
from regress.model.settings import Settings
from regress.store.file_names import as_stored

SETTINGS = Settings()
FAMILY = 12


def job(commit, level, shift, trial, random, precise):
    """The stored run of one push, and its number of lockstep trials."""
    machine = Environment({"cpu": random.choice("ABC")})
    value = exp(level + random.gauss(0, 0.1))
    row = Row(key("work"), values=tuple(value * exp(random.gauss(0, 0.02)) for _ in range(5)), environment=machine)
    base = Run((row,), Origin(f"{commit - 1:040x}"))
    ratios, more = (), REQUIRED_N
    while more:
        ratios += tuple(shift + trial(0)[0] for _ in range(more))
        pairs = Pairs(tuple(value * exp(ratio - shift) for ratio in ratios), ratios)
        run = Run((replace(row, pairs=pairs),), Origin(f"{commit:040x}", shared_runner=True), base=base)
        batches = next_batches(run, SETTINGS, FAMILY) or (imprecise(run, SETTINGS) if precise else {})
        more = sum(batch.trials for batch in batches.values())
    return as_stored(run), len(ratios)


def history(noise, random, kernel, changes, precise=True):
    """What is found with the ratios and without, and the mean number of trials. `changes` has one for each commit."""
    jobs, trials, level = [], [], 0.0
    for commit, change in enumerate(changes, 1):
        level += log1p(change)
        run, count = job(commit, level, log1p(change), noise(random, kernel), random, precise)
        jobs.append(run)
        trials.append(count)
    bare = [replace(run, rows=(replace(run.rows[0], ratio=None),)) for run in jobs]
    found = [trends_of(timeline_of(each, SETTINGS), SETTINGS) for each in (jobs, bare)]
    moves = [(*each.steps, *each.unconfirmed, *each.creep) for each in found]
    return [[move for move in each if move.status != "cleared"] for each in moves], fmean(trials)


def one_step(noise, random, kernel, precise=True):
    at = random.randrange(10, 90)
    found, _ = history(noise, random, kernel, [0.02 * (commit == at) for commit in range(1, 101)], precise)
    return [any((int(m.start.commit, 16), int(m.end.commit, 16)) == (at - 1, at) for m in each) for each in found]


def creep(noise, random, kernel):
    """The sum of the findings, and whether its interval holds +16.1%. None where nothing is found."""
    found, _ = history(noise, random, kernel, [0.0] * 10 + [0.01] * 15 + [0.0] * 10)
    totals = []
    for moves in found:
        total = sum(log1p(move.change) for move in moves)
        side = total < 15 * log(1.01)
        margin = sum((log1p(move.interval[side]) - log1p(move.change)) ** 2 for move in moves) ** 0.5
        totals.append((exp(total) - 1, abs(total - 15 * log(1.01)) <= margin) if moves else None)
    return totals


def simulated(data, share):
    noise, random = recorded(data), Random(25)
    n = max(1, round(120 * share))
    steps = list(zip(*(one_step(noise, random, kernel) for kernel in range(n)), strict=True))
    sums = [list(filter(None, side)) for side in zip(*(creep(noise, random, k) for k in range(n)), strict=True)]
    flat = [history(noise, random, kernel, [0.0] * 200) for kernel in range(max(1, round(100 * share)))]
    table(
        ["History", "With ratios", "Without"],
        ["A step of 2% in 100 commits: on its exact commit", *(f"{sum(side)} of {n}" for side in steps)],
        ["15 commits of +1% in 35: found", *(f"{len(side)} of {n}" for side in sums)],
        ["Its mean size", *(f"{fmean(size for size, _ in side):+.1%}" if side else "" for side in sums)],
        ["Its interval holds +16.1%", *(f"{sum(holds for _, holds in side)} of {len(side)}" for side in sums)],
        [f"Findings in {len(flat)} flat series of 200", *(str(sum(len(f[s]) for f, _ in flat)) for s in (0, 1))],
    )
    usual = fmean(history(noise, random, kernel, [0.0] * 50, precise=False)[1] for kernel in range(12))
    print(f"Trials of an unchanged row: {fmean(trials for _, trials in flat):.1f}, and {usual:.1f} for a verdict alone")
    plain = sum(one_step(noise, random, kernel, precise=False)[0] for kernel in range(n))
    print(f"With the trials of a verdict alone, the step is on its exact commit in {plain} of {n}")
    print("Steps missed, by kernel:", dict(Counter(k % 12 for k, found in enumerate(steps[0]) if not found)))


SUITE = """import regress, work

@regress.benchmark(kind=["flat", "step", "creep"])
def loop(kind):
    return lambda: work.loop(work.COUNTS[kind])
"""
WORK = "from itertools import repeat\n\nCOUNTS = {}\n\ndef loop(n):\n    for _ in repeat(None, n):\n        abs(1)\n"


def live(pushes):
    """`creep` gains 1% in each of the commits 1 to 15, and `step` 2% in commit 11."""
    with tempfile.TemporaryDirectory() as folder:
        root, event = Path(folder, "project"), Path(folder, "event.json")
        (root / "benchmarks").mkdir(parents=True)
        (root / "benchmarks/cases.py").write_text(SUITE)
        (root / ".gitignore").write_text("__pycache__\nbaselines\n")
        event.write_text(json.dumps({"repository": {"default_branch": "main"}}))
        environ = {"PATH": os.environ["PATH"], "HOME": folder, "RUNNER_ENVIRONMENT": "github-hosted"}
        environ |= {"GITHUB_EVENT_NAME": "push", "GITHUB_EVENT_PATH": str(event), "GITHUB_REF": "refs/heads/main"}
        environ |= {"INPUT_BASELINES": "baselines", "INPUT_MEASURE_COMPILE_TIME": "false", "INPUT_MODE": "paired"}

        def call(*words, check=True):
            return subprocess.run(words, cwd=root, env=environ, check=check, stdout=subprocess.PIPE, text=True).stdout

        call("git", "init", "-q", "-b", "main")
        for commit in range(pushes):
            factors = {"flat": 1, "step": 1.02 ** (commit >= 11), "creep": 1.01 ** min(15, commit)}
            (root / "work.py").write_text(WORK.format({name: round(20000 * by) for name, by in factors.items()}))
            call("git", "add", "-A")
            call("git", "-c", "user.name=e", "-c", "user.email=e@example.invalid", "commit", "--allow-empty",
                 "-qm", f"Commit {commit}")  # fmt: skip
            started = time.monotonic()
            said = call(sys.executable, "-m", "regress", "action", check=False)
            if "Stored the run" not in said:
                sys.exit(said)
            print(f"Push {commit + 1} of {pushes}: {time.monotonic() - started:.0f} s", flush=True)
        print(call(sys.executable, "-m", "regress", "history"))


if __name__ == "__main__":
    if sys.argv[1] == "--live":
        live(int(sys.argv[2]) if len(sys.argv) > 2 else 17)
    else:
        simulated(Path(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 1.0)
