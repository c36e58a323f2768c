"""Made-up histories with known steps, and their sites."""

import hashlib
import random
from datetime import datetime, timedelta

from regress.judge.history.series import timeline_of
from regress.judge.history.trends import trends_of
from regress.model.context import Environment, Origin
from regress.model.notes import Note
from regress.model.settings import Settings
from regress.model.trends import CommitLog
from regress.report.dashboard import site
from tests.support import row, run

COMMITS = 90
H100, CPU = Environment({"gpu": "NVIDIA H100", "cpu": "AMD EPYC 9654"}), Environment({"cpu": "AMD EPYC 7763"})
#: The commit, the factor, and the benchmark and metric that it changes on the H100.
CHANGES = [
    (80, 1.136, "layer_norm", "latency"),
    (80, 1.25, "layer_norm", "compile_time"),
    (66, 1.06, "attention", "latency"),
    (55, 0.82, "softmax", "latency"),
    (20, 1.1, "gelu", "latency"),
    (30, 1 / 1.1, "gelu", "latency"),
]


def sha(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def level(number, name, metric, rows, environment):
    value = 1.9 if metric == "compile_time" else (6 + len(name)) * rows * (6e-9 if environment is H100 else 1e-7)
    for at, factor, *target in CHANGES if environment is H100 else ():
        value *= factor if number >= at and target == [name, metric] else 1
    return value * (
        1 + 0.0008 * number if (name, metric, rows, environment) == ("matmul", "latency", 4096, H100) else 1
    )


def jobs(names=("layer_norm", "attention", "softmax", "gelu", "matmul")):
    noise = random.Random(1)

    def measured(number, name, metric, rows, environment):
        fields = {"metric": metric, "params": {"rows": rows}, "environment": environment}
        if name == "attention" and environment is CPU and rows == 4096:
            return row(name, (), refusal=Note("declined", "No kernel for this size."), **fields)
        if name == "softmax" and number == 70:
            return row(name, (), refusal=Note("crashed", "Segmentation fault"), **fields)
        spread = 0.02 if metric == "compile_time" else 0.005
        centre = level(number, name, metric, rows, environment) * noise.gauss(1, spread / 2)
        return row(name, [centre * noise.gauss(1, spread) for _ in range(5)], **fields)

    cases = [(name, metric, rows) for name in names for metric in ("latency", "compile_time") for rows in (256, 4096)]
    return [
        run(*(measured(number, *case, environment) for case in cases), origin=origin(number))
        for number in range(COMMITS)
        for environment in (H100, CPU)
    ]


def origin(number):
    created = datetime(2026, 1, 1) + timedelta(hours=9 * number)
    return Origin(sha(number), "main", "example/kernels", created=f"{created.isoformat()}Z")


def job(number, machine="A", noise=0.002, *, extra=(), problems=(), selection=(), **levels):
    """The job of one commit on one processor. A level is a number, or the Note that refuses the row."""
    fields, scatter = {"environment": Environment({"cpu": machine})}, random.Random(f"{number} {machine}")

    def measured(name, level):
        if isinstance(level, Note):
            return row(name, (), refusal=level, **fields)
        centre = level * scatter.gauss(1, noise)
        return row(name, [centre * each for each in (1, 1.001, 0.999, 1.002, 0.998)], **fields)

    rows = [measured(name, level) for name, level in levels.items() if level is not None]
    return run(*rows, *extra, origin=origin(number), problems=problems, selection=selection)


def site_of(runs, **log):
    timeline, log = timeline_of(runs, Settings()), CommitLog(**log)
    return site.build(timeline, trends_of(timeline, Settings(), log), log, "https://github.com", None)
