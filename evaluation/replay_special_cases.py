"""The stored test with each special case off: python -m evaluation.replay_special_cases DATA [PAIRS]

Each is replayed where it is meant to act. PAIRS is a folder that `evaluation.pairs` recorded.
"""

import sys
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, pstdev
from unittest.mock import patch

from evaluation import pairs, replay, replay_seeded
from evaluation.replay_data import hosted_jobs, key, plain_row, slowed
from regress.judge.baseline import level, window
from regress.judge.compare import compare
from regress.judge.methods import welch
from regress.model.context import Origin
from regress.model.run import Row, Run, Summary
from regress.model.settings import Settings

SUITES = 200
HOSTED_STRIDE = 3

#: For each special case, the replacements that turn it off.
OFF = {
    "Shared runner": [(level, "SHARED_DRIFT", 0.0), (level, "MOST_DRIFT", 0.0)],
    "Lone values": [(level, "LONE_DRIFT", 0.01)],
    "Suite's drift": [(window, "typical_drift", lambda scatters: 0.0)],
    "Stray job": [(welch, "stray", lambda baseline, limits: None)],
    "Newest job apart": [(welch, "_several", welch._against)],
    "Second job": [(welch, "_lone", welch._against)],
    "Floor on head's variance": [(level.Baseline, "usual_variance", lambda self, job: 0.0)],
    "Means for medians": [(welch, "_alike", lambda window, head: (window, head))],
}


def count(cases):
    """`cases` yields stored jobs, a head of unchanged code, and one whose rows `slow` are slower."""
    counts = Counter()
    for stored, same, worse, slow in cases:
        verdicts = {result.verdict for result in compare(stored, same, Settings(), stored=True).results}
        results = compare(stored, worse, Settings(), stored=True).results
        caught = sum(result.verdict == "regressed" for result in results if result.key.benchmark in slow)
        flagged = bool(verdicts & {"regressed", "improved"})
        counts.update(suites=1, flagged=int(flagged), rows=len(slow), caught=caught)
    return counts


def busy_vm(data, jobs, factor, shared=False):
    origin = Origin(shared_runner=shared)
    for stored, trials, chosen in replay.windows(data, stride=2):
        kernels, now = sorted(trials[0]), trials[: replay.TRIALS]
        same = (plain_row(kernel, now, 1) for kernel in kernels)
        worse = (plain_row(kernel, now, 1, slowed(factor if kernel in chosen else 1)) for kernel in kernels)
        earlier = [Run(tuple(plain_row(kernel, job, 0) for kernel in kernels), origin) for job in stored[-jobs:]]
        yield earlier, Run(tuple(same), origin), Run(tuple(worse), origin), chosen


def seeded(levels, now, factor, between=0.003, within=0.005, rows=replay_seeded.SLOWED, shared=False):
    """A machine with normal noise, on which some `rows` had `levels` in the stored jobs, and have `now` in head."""
    random, slow = Random(0), [f"k{index}" for index in range(rows)]

    def job(at):
        return Run(replay_seeded.job(random, between, within, at, rows).rows, Origin(shared_runner=shared))

    for _ in range(SUITES):
        yield list(map(job, levels)), job(now), job(now * factor), slow


def skewed(factor):
    """Five stored jobs kept only a summary of their log-normal iterations, and head has them all."""
    random = Random(0)

    def job(at):
        values = tuple(at * random.lognormvariate(0, 0.3) for _ in range(1000))
        summary = Summary(fmean(values), pstdev(values), len(values))
        return Run((Row(key("k"), evidence="iteration", values=values, summary=summary),))

    for _ in range(SUITES):
        yield [pairs.summarised(job(1)) for _ in range(5)], job(1), job(factor), ["k"]


def hosted(data, jobs, factor):
    """As `replay.hosted`, with a window of `jobs`. The slowdown has already been stored once."""
    for series in hosted_jobs(data).values():
        for at in range(max(jobs, replay.TRIALS), len(series) - 1, HOSTED_STRIDE):
            stored, head = series[at - jobs : at], series[at]
            yield stored, head, [*stored, replay.worse(head, factor)], replay.worse(series[at + 1], factor)


def count_hosted(cases):
    counts = Counter()
    for stored, same, later, worse in cases:
        verdicts = {result.verdict for result in compare(stored, same, Settings(), stored=True).results}
        caught = any(
            compare(*each, Settings(), stored=True).gate == "fail" for each in ((stored, later[-1]), (later, worse))
        )
        counts.update(suites=1, flagged=int(bool(verdicts & {"regressed", "improved"})), rows=1, caught=int(caught))
    return counts


def mixed_files(recorded, factor):
    """Base was saved without its rounds, and head has them."""
    for place, (base, head) in enumerate(recorded):
        chosen = head.rows[place % len(head.rows)]
        yield [pairs.summarised(base)], head, pairs.with_slower(head, chosen, factor), [chosen.key.benchmark]


def replays(data, recorded):
    """For each special case: what is replayed, and a function that counts."""
    vm = partial(busy_vm, data)
    yield "Shared runner", "Busy VM, 1 job, +200%", lambda: count(vm(1, 3, shared=True))
    yield "Shared runner", "Busy VM, 2 jobs, +100%", lambda: count(vm(2, 2, shared=True))
    for jobs in (1, 2):
        name = f"Seeded, 7% between {jobs} shared, +200%"
        yield "Shared runner", name, lambda jobs=jobs: count(seeded([1] * jobs, 1, 3, 0.07, 0.02, shared=True))
    yield "Lone values", "Hosted, 5 jobs, +50%", lambda: count_hosted(hosted(data, 5, 1.5))
    yield "Lone values", "Hosted, 20 jobs, +50%", lambda: count_hosted(hosted(data, 20, 1.5))
    yield "Second job", "Hosted, 20 jobs, +50%", lambda: count_hosted(hosted(data, 20, 1.5))
    yield "Suite's drift", "Busy VM, 3 jobs, +100%", lambda: count(vm(3, 2))
    yield "Suite's drift", "Seeded, 5% between 3 jobs, +30%", lambda: count(seeded([1] * 3, 1, 1.3, 0.05, 0.02))
    for rows in (1, 4):
        name = f"Seeded, +50% in {rows} of 12 rows taken back, +10%"
        yield "Stray job", name, lambda rows=rows: count(seeded([1, 1, 1, 1.5, 1, 1], 1, 1.1, rows=rows))
    yield "Stray job", "Busy VM, 10 jobs, +50%", lambda: count(vm(10, 1.5))
    yield "Newest job apart", "Seeded, a +20% just merged, +10%", lambda: count(seeded([1] * 9 + [1.2], 1.2, 1.1))
    yield "Newest job apart", "Busy VM, 10 jobs, +50%", lambda: count(vm(10, 1.5))
    yield "Floor on head's variance", "Busy VM, 3 jobs, +100%", lambda: count(vm(3, 2))
    yield "Floor on head's variance", "Busy VM, 10 jobs, +50%", lambda: count(vm(10, 1.5))
    yield "Means for medians", "Seeded, 5 skewed summaries, +10%", lambda: count(skewed(1.1))
    if recorded:
        yield "Means for medians", "Pairs, one without rounds, +100%", lambda: count(mixed_files(recorded, 2))


def main(data, folder=None):
    lines, usual = [], {}
    for case, name, counted in replays(data, pairs.recorded(folder) if folder else None):
        if name not in usual:
            usual[name] = counted()
        with ExitStack() as patches:
            for replacement in OFF[case]:
                patches.enter_context(patch.object(*replacement))
            both = usual[name], counted()
        flagged = [f"{each['flagged']} of {each['suites']}" for each in both]
        lines.append([case, name, *flagged, *(f"{each['caught'] / each['rows']:.0%}" for each in both)])
    replay.table(["Special case", "Replay", "Flagged, on", "Flagged, off", "Caught, on", "Caught, off"], *lines)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
