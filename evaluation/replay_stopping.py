"""False alarms, coverage, power and cost of a whole check's judging: python -m evaluation.replay_stopping DATA [SHARE]

Trials are simulated or replayed. The stopping rule, the judge and the gate are the real ones, at default settings.
It takes about five minutes. SHARE scales the numbers of suites.
"""

import sys
from collections import Counter
from functools import cache, partial
from itertools import count
from math import exp, log
from pathlib import Path
from random import Random

from evaluation.replay_data import key, lockstep_trials, paired_row, table
from regress.judge.compare import compare
from regress.judge.planning import next_batches
from regress.measure.workers.launcher import FORK_SERVERS
from regress.model.run import REQUIRED_N, Pairs, Row, Run
from regress.model.settings import Settings


def check(trials, settings=Settings()):  # noqa: B008
    """The report, and the fork servers that were started anew, of a suite whose imports are slow.

    `trials` has a function for each row's name, from a hash seed to a trial's log ratios of medians and of totals.
    As in a real check, the first trial has a seed of its own, and the others take turns among fork servers.
    """
    seeds = count()
    first, servers, started = next(seeds), [next(seeds) for _ in range(FORK_SERVERS)], 0
    taken, rows = {name: [] for name in trials}, {}
    base = {name: Row(key(name), values=(1.0,) * REQUIRED_N) for name in trials}
    due = dict.fromkeys(trials, REQUIRED_N)
    while due:
        for name, more in due.items():
            for turn in range(more):
                seed = servers[turn % len(servers)] if taken[name] else first
                taken[name].append((*trials[name](seed), seed))
            ratios, totals, used = zip(*taken[name], strict=True)
            rows[name] = Row(key(name), pairs=Pairs(tuple(map(exp, ratios)), ratios, totals, used))
        waiting = Run(tuple(rows[name] for name in due), base=Run(tuple(base[name] for name in due)))
        batches = next_batches(waiting, settings, len(trials))
        due = {each.benchmark: batch.trials for each, batch in batches.items()}
        if new := max((min(batch) for batch in batches.values()), default=0):
            servers, started = [next(seeds) for _ in range(new)], started + new
    return compare([], Run(tuple(rows.values()), base=Run(tuple(base.values()))), settings), started


def normal(deviation, random, _place):
    return lambda seed: (random.gauss(0, deviation),) * 2


def two_speeds(random, _place):
    """Each side's process is fast or 8% slower, half and half."""
    return lambda seed: (log(1.08) * (random.getrandbits(1) - random.getrandbits(1)) + random.gauss(0, 0.003),) * 2


def by_seed(between, within, random, _place):
    """A change that is neutral over hash seeds, as a rename is where a pass iterates over a set of names."""
    level = cache(lambda seed: random.gauss(0, between))
    return lambda seed: (level(seed) + random.gauss(0, within),) * 2


def one_in_five(random, _place):
    """One of head's processes in five takes twice as long."""
    return lambda seed: (log(2) * (random.random() < 0.2) + random.gauss(0, 0.01),) * 2


def recorded(data):
    """A row replays one kernel's trials in their order, from any start and with the sides either way round."""
    rows = [paired_row(kernel, trials, list) for trials in lockstep_trials(data) for kernel in sorted(trials[0])]
    series = [list(zip(row.pairs.log_ratios, row.pairs.log_total_ratios, strict=True)) for row in rows]
    kernels = len(series) // 2

    def noise(random, place):
        ring = series[place % kernels + kernels * random.getrandbits(1)]
        at = count(random.randrange(len(ring)))
        return lambda seed: ring[next(at) % len(ring)]

    return noise


def tally(noise, suites, rows=12, slowed=0, change=0.0):
    """Counts over the slowed rows, or over all if none is. Trials and servers are of whole suites."""
    random, counts = Random(f"{rows} {slowed} {change}"), Counter(suites=suites)
    for _ in range(suites):
        chosen = random.sample(range(rows), slowed)
        shifts = [log(1 + change) * (place in chosen) for place in range(rows)]
        trials = {str(place): partial(_moved, noise(random, place), shifts[place]) for place in range(rows)}
        report, started = check(trials)
        counts.update(failed=report.gate != "pass", servers=started, trials=sum(each.n_head for each in report.results))
        for result in (each for each in report.results if not slowed or int(each.key.benchmark) in chosen):
            low, high = result.interval
            counts.update([result.verdict], rows=1, covered=low <= change <= high, lost=result.lost)
    return counts


def _moved(trial, shift, seed):
    ratio, total = trial(seed)
    return ratio + shift, total + shift


def percent(counts, name, whole="rows"):
    return f"{100 * counts[name] / counts[whole]:.1f}"


def verdicts(counts):
    return " / ".join(percent(counts, each) for each in ("unchanged", "inconclusive", "regressed"))


def cost(counts):
    return f"{counts['trials'] / counts['suites'] / 12:.1f}, {counts['servers'] / counts['suites']:.1f}"


def main(data, share=1.0):
    def some(suites):
        return max(1, round(share * suites))

    normals = {f"Normal, {size:.0%}": partial(normal, size) for size in (0.01, 0.03, 0.08)}
    # The most suites go to the noise that is loud enough to pass the threshold.
    noises = {"Recorded": recorded(data), **normals, "Two speeds": two_speeds}
    sizes = dict.fromkeys(noises, (1000, 400)) | dict.fromkeys(("Normal, 8%", "Two speeds"), (2500, 800))
    noises |= {"Seeds 7%, trials 1%": partial(by_seed, 0.07, 0.01), "Seeds 2%, trials 2%": partial(by_seed, 0.02, 0.02)}
    lines = []
    for name, noise in noises.items():
        small, large = sizes.get(name, (400, 50))
        same = [tally(noise, some(small)), tally(noise, some(large), rows=100)]
        slower = [tally(noise, some(200), slowed=6, change=change) for change in (0.05, 0.1)]
        failed = [f"{each['failed']} of {each['suites']:,}" for each in same]
        covered = " / ".join(percent(each, "covered") for each in (*same, *slower))
        lines.append([name, *failed, covered, percent(slower[0], "regressed"), cost(same[0]), cost(slower[0])])
    titles = ["Noise", "Unchanged suites of 12 that fail", "Of 100", "Covered: unchanged of 12 / of 100 / +5% / +10%"]
    table([*titles, "+5% caught", "Trials a row, new servers: unchanged", "With 6 of 12 at +5%"], *lines)
    lines = [
        [f"{change:+.0%}", *(verdicts(tally(noise, some(300), slowed=4, change=change)) for noise in normals.values())]
        for change in (0.02, 0.03, 0.05, 0.1)
    ]
    table(["Unchanged / inconclusive / regressed", *normals], *lines)
    counts = tally(one_in_five, some(100))
    print(f"One process in five twice as slow: {verdicts(counts)}. {percent(counts, 'lost')}% of rows give exit 3.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(float, sys.argv[2:]))
