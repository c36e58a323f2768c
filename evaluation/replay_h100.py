"""Two KernelBench timings of the same code on one H100: python -m evaluation.replay_h100 DATA"""

import sys
from dataclasses import replace
from pathlib import Path
from random import Random

from evaluation.replay import table
from regress import compare, load

AT_A_TIME = 5


def timings(data):
    hosts = "history/H100_PCIe_LambdaLabs@181539e", "H100_PCIe_LambdaLabs"
    return [load(data / "kernelbench" / host / "baseline_time_torch.json") for host in hosts]


def slower(row, factor):
    summary = row.summary and replace(row.summary, mean=row.summary.mean * factor, std=row.summary.std * factor)
    return replace(row, values=tuple(value * factor for value in row.values), summary=summary)


def differing(base, head):
    return sum(result.verdict in ("regressed", "improved") for result in compare(base, head).results)


def caught(base, head, factor):
    """Each row is slowed once, a few at a time."""
    keys, count = Random(0).sample([row.key for row in head.rows], len(head.rows)), 0
    for start in range(0, len(keys), AT_A_TIME):
        chosen = keys[start : start + AT_A_TIME]
        rows = tuple(slower(row, factor) if row.key in chosen else row for row in head.rows)
        results = compare(base, replace(head, rows=rows)).results
        count += sum(result.verdict == "regressed" and result.key in chosen for result in results)
    return count


def main(data):
    before, after = timings(data)
    print(f"{len(after.rows)} rows\n")
    rows = [
        [name, str(differing(*sides)), *(str(caught(*sides, factor)) for factor in (1.05, 1.1))]
        for name, sides in (("Earlier", (before, after)), ("Later", (after, before)))
    ]
    table(["Base", "Rows that differ", "+5% caught", "+10% caught"], *rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
