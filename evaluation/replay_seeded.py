"""False alarms and power of the stored comparison on seeded normal noise: python -m evaluation.replay_seeded"""

from math import exp
from random import Random

from evaluation.replay import TRIALS, table
from evaluation.replay_data import key
from regress.judge.compare import compare
from regress.model.run import Row, Run
from regress.model.settings import Settings

ROWS = 12
SLOWED = 4


def job(random, between, within, factor=1.0, slowed=SLOWED):
    rows = []
    for index in range(ROWS):
        level = random.gauss(0, between)
        scale = factor if index < slowed else 1.0
        values = tuple(scale * exp(random.gauss(level, within)) for _ in range(TRIALS))
        rows.append(Row(key(f"k{index}"), values=values))
    return Run(tuple(rows))


def rates(jobs, between, within, factor, suites, settings=Settings()):  # noqa: B008
    """The share of unchanged suites called regressed, and that of slowed rows caught."""
    random, alarms, caught = Random(jobs), 0, 0
    for _ in range(suites):
        base = [job(random, between, within) for _ in range(jobs)]
        alarms += compare(base, job(random, between, within), settings).outcome == "regressed"
        results = compare(base, job(random, between, within, factor), settings).results
        caught += sum(result.verdict == "regressed" for result in results[:SLOWED])
    return alarms / suites, caught / (SLOWED * suites)


def main():
    counts = (1, 2, 3, 5, 10, 20)
    rows = []
    for between, within, factor in ((0.003, 0.005, 1.05), (0.007, 0.01, 1.07), (0.015, 0.01, 1.1), (0.05, 0.02, 1.3)):
        found = [rates(jobs, between, within, factor, 500) for jobs in counts]
        rows.append([f"{between:.1%}, {within:.1%}, {factor - 1:+.0%}", *(f"{a:.1%} / {c:.0%}" for a, c in found)])
    table(["Jobs, trials, slowdown", *(f"{jobs} stored" for jobs in counts)], *rows)


if __name__ == "__main__":
    main()
