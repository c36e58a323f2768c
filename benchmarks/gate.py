"""What regress itself does between a suite's trials and the comment."""

import random

import regress
from regress.formats.native import report as report_json
from regress.formats.native import run as native
from regress.judge.compare import compare
from regress.model.key import Key
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.report.comment import markdown

ROWS = 200


def made_up(seed):
    rng = random.Random(seed)
    keys = [Key.of("suite", "kernel", {"size": str(size)}) for size in range(ROWS)]
    return Run(tuple(Row(key, values=tuple(rng.lognormvariate(-7, 0.01) for _ in range(5))) for key in keys))


@regress.benchmark
def read_run():
    data = native.dumps(made_up(0))
    return lambda: native.loads(data, "run.json")


@regress.benchmark(jobs=[1, 10])
def judge(jobs):
    head, *history = map(made_up, range(jobs + 1))
    return lambda: compare(history, head, Settings(), stored=True)


@regress.benchmark(to=["comment", "json"])
def write_report(to):
    report = compare([made_up(0)], made_up(1), Settings())
    write = markdown.render if to == "comment" else report_json.dumps
    return lambda: write(report)
