"""Replays recorded noise through regress's judge and other tools' rules: python -m evaluation.replay DATA"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median

from evaluation.replay_data import hosted_jobs, lockstep_trials, paired_row, plain_row, rarely_slow, slowed, table
from evaluation.replay_rules import RULES
from evaluation.replay_stopping import check
from regress.judge.compare import compare
from regress.judge.methods.sequential import analysis_sizes
from regress.model.run import Run
from regress.model.settings import Rule, Settings

TRIALS = 5
STORED_JOBS = 10
WINDOW = 20
FINE = Settings(rules=(Rule(threshold=0.01),))


def windows(data, stride=1):
    """The recording as a ring, from each start: (stored jobs' trials, the next trials, the 4 kernels to slow down)."""
    for trials in lockstep_trials(data):
        ring, kernels = trials * 3, sorted(trials[0])
        for start in range(len(trials), 2 * len(trials), stride):
            stored = [ring[at : at + TRIALS] for at in range(start - STORED_JOBS * TRIALS, start, TRIALS)]
            yield stored, ring[start : start + analysis_sizes(TRIALS)[-1]], kernels[start % 3 :: 3]


def lockstep(stored, trials, changes, settings):
    rows = {kernel: paired_row(kernel, trials, change).pairs for kernel, change in changes.items()}
    series = {kernel: zip(pairs.log_ratios, pairs.log_total_ratios, strict=True) for kernel, pairs in rows.items()}
    report, _ = check({kernel: lambda seed, each=each: next(each) for kernel, each in series.items()}, settings)
    return {result.key.benchmark: (result.verdict, result.n_head) for result in report.results}


def against_store(stored, trials, changes, settings):
    jobs = [Run(tuple(plain_row(kernel, job, 0) for kernel in changes)) for job in stored]
    head = Run(tuple(plain_row(kernel, trials[:TRIALS], 1, change) for kernel, change in changes.items()))
    return {result.key.benchmark: (result.verdict, TRIALS) for result in compare(jobs, head, settings).results}


def by_rule(rule):
    def judge(stored, trials, changes, _):
        found = {}
        for kernel, change in changes.items():
            earlier = [median(plain_row(kernel, job, 0).values) for job in stored]
            alert = rule(earlier, median(plain_row(kernel, trials[:TRIALS], 1, change).values))
            found[kernel] = "regressed" if alert else "unchanged", TRIALS
        return found

    return judge


def tally(cases, judge, change=None, settings=Settings()):  # noqa: B008
    """Counts the verdicts of the changed rows, or without a change of all rows and of whole suites."""
    counts = Counter()
    for stored, trials, chosen in cases:
        changes = {kernel: change if change and kernel in chosen else list for kernel in trials[0]}
        found = judge(stored, trials, changes, settings)
        rows = [found[kernel] for kernel in (chosen if change else changes)]
        verdicts = [verdict for verdict, _ in rows]
        counts.update(verdicts, rows=len(rows), trials=sum(n for _, n in rows), suites=1)
        counts["flagged"] += "regressed" in verdicts or "improved" in verdicts
    return counts


def hosted(data, factor=1.0, rules=RULES):
    """For each tool, the jobs flagged. With a factor: the series in which a lasting slowdown is flagged in two jobs."""
    counts = Counter()
    for jobs in hosted_jobs(data).values():
        for at in range(TRIALS, len(jobs) - (factor != 1)):
            flags = _flags(jobs[:at], worse(jobs[at], factor), rules)
            if factor != 1:
                second = _flags([*jobs[:at], worse(jobs[at], factor)], worse(jobs[at + 1], factor), rules)
                flags = {tool: flags[tool] or second[tool] for tool in flags}
            counts.update({tool: int(flag) for tool, flag in flags.items()}, jobs=1)
    return counts


def worse(job, factor):
    first, *rest = job.rows
    value = first.values[0] * factor ** (1 if first.better == "lower" else -1)
    return replace(job, rows=(replace(first, values=(value,)), *rest))


def _flags(earlier, head, rules):
    flags = {"regress": compare(earlier[-WINDOW:], head, Settings(), stored=True).gate != "pass"}
    costs = [
        ([_cost(old) for job in earlier[-64:] for old in job.rows if old.key == row.key], _cost(row))
        for row in head.rows
        if rules and row.better and row.values[0]
    ]
    return flags | {tool: any(rule(old, new) for old, new in costs if old) for tool, rule in rules.items()}


def _cost(row):
    return row.values[0] if row.better == "lower" else 1 / row.values[0]


def share(counts, name, whole):
    return f"{counts[name] / counts[whole]:.1%} ({counts[name]:,})"


def main(data):
    cases = list(windows(data))
    print(f"{len(cases)} suites of 12 kernels, {4 * len(cases)} slowed rows a column\n")
    rows = []
    judges = {"regress, lockstep": lockstep, "regress, stored": against_store}
    for name, judge in (judges | {tool: by_rule(rule) for tool, rule in RULES.items()}).items():
        caught = [share(tally(cases, judge, slowed(size)), "regressed", "rows") for size in (1.05, 1.2)]
        rows.append([name, share(tally(cases, judge), "flagged", "suites"), *caught])
    table(["Rule", "Unchanged suites flagged", "+5% caught", "+20% caught"], *rows)
    rows = []
    for name, change, settings in (
        ("None", None, Settings()),
        ("+5%", slowed(1.05), Settings()),
        ("+20% in total, from one block in 20", rarely_slow, Settings()),
        ("None, `--threshold 1%`", None, FINE),
        ("+2%, `--threshold 1%`", slowed(1.02), FINE),
    ):
        counts = tally(cases, lockstep, change, settings)
        verdicts = [share(counts, each, "rows") for each in ("regressed", "improved", "unchanged", "inconclusive")]
        rows.append([name, *verdicts, f"{counts['trials'] / counts['rows']:.1f}"])
    table(["Change", "`regressed`", "`improved`", "`unchanged`", "`inconclusive`", "Trials a row"], *rows)
    columns = [hosted(data, factor) for factor in (1.0, 1.5, 2.0)]
    print(f"{columns[0]['jobs']:,} hosted-runner jobs, {columns[1]['jobs']:,} slowdowns a column\n")
    rows = [[tool, *(share(counts, tool, "jobs") for counts in columns)] for tool in ("regress", *RULES)]
    table(["Rule", "Jobs flagged", "+50% caught", "+100% caught"], *rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
