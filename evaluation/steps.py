"""Sets regress's steps beside Apache Otava's and ruptures': python -m evaluation.steps DATA

Run it in an environment with `apache-otava` and `ruptures`; regress's detector needs only the standard library.
"""

import csv
import sys
import time
import warnings
from collections import Counter
from itertools import groupby, pairwise
from math import exp, log, log1p
from pathlib import Path
from random import Random
from statistics import fmean, median

from evaluation.replay import table
from evaluation.replay_data import hosted_jobs
from regress.judge.history.steps import find_steps

LENGTH = 100
SHORT = 20
THRESHOLD = 0.02
COUNTS = ("found", "in range", "false", "false commit")
SIZES = (0.03, 0.05, 0.10, 0.25, 0.50)


def ours(values):
    """Each detector gives the first and the last place where each step may be. Only regress's ever differ."""
    return [(step.places.first, step.places.last) for step in find_steps(values, THRESHOLD)]


def likeliest(values):
    return [(step.place, step.place) for step in find_steps(values, THRESHOLD)]


def otava(magnitude):
    def detect(values):
        from otava.analysis import compute_change_points

        return [(point.index, point.index) for point in compute_change_points(values, min_magnitude=magnitude)[0]]

    return detect


def pelt(values):
    """On logarithms, with the penalty of the Bayesian information criterion and the same least size."""
    import numpy
    import ruptures

    logs = numpy.log(values)
    penalty = 3 * log(len(logs)) * max(numpy.diff(logs).var() / 2, 1e-12)
    places = [0, *ruptures.KernelCPD(kernel="linear", min_size=2).fit(logs).predict(pen=penalty)]
    levels = [logs[start:stop].mean() for start, stop in pairwise(places)]
    return [(at, at) for at, (a, b) in zip(places[1:], pairwise(levels), strict=False) if abs(b - a) > log1p(THRESHOLD)]


DETECTORS = {
    "regress": ours,
    "regress, held to one commit": likeliest,
    "Otava": otava(0.0),
    "Otava, from 2%": otava(THRESHOLD),
    "ruptures (PELT)": pelt,
}


def real_series(data):
    found = {}
    for suite, jobs in hosted_jobs(data).items():
        for row in (row for job in jobs for row in job.rows):
            found.setdefault((suite, row.key), []).append(row.values[0])
    with (data / "history/mongodb_series.csv").open(newline="") as file:
        for line in csv.DictReader(file):
            found.setdefault(line["series"], []).append(abs(float(line["value"])))
    with (data / "history/perfherder_series.csv").open(newline="") as file:
        lines = sorted(
            (line["series"], int(line["push_epoch_s"]), float(line["value"])) for line in csv.DictReader(file)
        )
    for (name, _), push in groupby(lines, key=lambda line: line[:2]):
        found.setdefault(name, []).append(median(value for _, _, value in push))
    return [values for values in found.values() if min(values) > 0]


def stretches(data):
    return [
        values[at : at + LENGTH] for values in real_series(data) for at in range(0, len(values) - LENGTH + 1, LENGTH)
    ]


def stepless(values, random):
    """A stretch's own noise, outliers included: its distances from a running median, shuffled."""
    logs = list(map(log, values))
    noise = [value - median(logs[max(0, at - 7) : at] + logs[at + 1 : at + 8]) for at, value in enumerate(logs)]
    random.shuffle(noise)
    return [exp(fmean(logs) + each) for each in noise]


def with_steps(values, random):
    places = [random.randrange(10, 45), random.randrange(55, 95)]
    for place in places:
        factor = (1 + random.choice(SIZES)) ** random.choice((1, -1))
        values = [*values[:place], *(value * factor for value in values[place:])]
    return values, places


def cases(data, shuffled, rounds, seed=0):
    random = Random(seed)
    return [
        with_steps(stepless(values, random) if shuffled else values, random)
        for values in stretches(data)
        for _ in range(rounds)
    ]


def short_cases(data, rounds, seed=0):
    """As long as a baseline's window, as recorded, with one step each."""
    random, found = Random(seed), []
    for values in stretches(data):
        for start in range(0, rounds * SHORT, SHORT):
            place, factor = random.randrange(3, SHORT - 2), (1 + random.choice(SIZES)) ** random.choice((1, -1))
            part = values[start : start + SHORT]
            found.append(([*part[:place], *(value * factor for value in part[place:])], [place]))
    return found


def score(detect, series):
    counts, start = Counter(), time.process_time()
    for values, places in series:
        reported = detect(values)
        for first, last in reported:
            is_right = any(first <= place <= last for place in places)
            counts["false" if not is_right else "found" if first == last else "in range"] += 1
            counts["false commit"] += not is_right and first == last
    counts["seconds"] = time.process_time() - start
    return counts


def main(data):
    warnings.simplefilter("ignore")  # SciPy warns Otava of constant stretches.
    sets = {
        "Shuffled noise": cases(data, shuffled=True, rounds=5),
        "As recorded": cases(data, shuffled=False, rounds=5),
        "As recorded, short": short_cases(data, rounds=5),
    }
    for title, series in sets.items():
        for detect in DETECTORS.values():
            detect(series[0][0])  # Imports are not timed.
        scores = {name: score(detect, series) for name, detect in DETECTORS.items()}
        print(f"{title}: {len(series)} series, {sum(len(places) for _, places in series)} steps\n")
        ours_s = scores["regress"]["seconds"]
        rows = [
            [name, *(str(c[each]) for each in COUNTS), f"{c['seconds'] / ours_s:.1f}×"] for name, c in scores.items()
        ]
        table(["Detector", "Exact commit", "In a range", "False", "Of those, one commit", "Time"], *rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
