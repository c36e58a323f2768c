"""Recorded noise and histories, as runs that the judge can read."""

import csv
import gzip
import json
from math import log
from statistics import fmean, median

from regress.model.context import Origin
from regress.model.key import Key
from regress.model.run import Pairs, Row, Run
from regress.model.units import direction, to_base


def lockstep_trials(data):
    """Trials of {kernel: (base blocks, head blocks)} in time order, and the same with the sides swapped."""
    with gzip.open(data / "noise/lockstep_aa.jsonl.gz") as lines:
        trials = [json.loads(line) for line in lines]
    return trials, [{kernel: sides[::-1] for kernel, sides in trial.items()} for trial in trials]


def key(name):
    return Key.of("replay", name)


def slowed(factor):
    return lambda blocks: [block * factor for block in blocks]


def rarely_slow(blocks):
    """One block in twenty takes long enough to add a fifth to the total."""
    return [blocks[0] + 0.2 * sum(blocks), *blocks[1:]]


def paired_row(kernel, trials, change):
    sides = [(trial[kernel][0], change(trial[kernel][1])) for trial in trials]
    pairs = Pairs(
        tuple(median(head) for _, head in sides),
        tuple(median(log(new / old) for old, new in zip(base, head, strict=True)) for base, head in sides),
        tuple(log(sum(head) / sum(base)) for base, head in sides),
    )
    return Row(key(kernel), pairs=pairs)


def plain_row(kernel, trials, side, change=list):
    blocks = [change(trial[kernel][side]) for trial in trials]
    return Row(key(kernel), values=tuple(map(median, blocks)), totals=tuple(map(fmean, blocks)))


def hosted_jobs(data):
    """For each suite, its jobs of lone values in time order."""
    suites = {}
    with (data / "history/gha_hosted_runner_history.csv").open(newline="") as file:
        for line in csv.DictReader(file):
            unit, factor = to_base(line["unit"].split()[0])
            value = float(line["value"]) * factor
            row = Row(key(line["name"]), unit, direction(unit, ""), "job", (value,))
            job = suites.setdefault(line["suite"], {}).setdefault((int(line["run_epoch_ms"]), line["commit"]), {})
            job.setdefault(row.key, row)
    return {
        suite: [Run(tuple(rows.values()), Origin(commit)) for (_, commit), rows in sorted(jobs.items())]
        for suite, jobs in suites.items()
    }


def table(*rows):
    lines = [rows[0], ["---", *["--:"] * (len(rows[0]) - 1)], *rows[1:]]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
