"""Runs with chosen levels, and the verdicts on them."""

from math import log

from regress.judge.compare import compare
from regress.model.run import Pairs, Run
from regress.model.settings import Rule, Settings
from tests.support import row, run

WOBBLE = (1.0, 1.001, 0.999, 1.002, 0.998)


def at(level, name="kernel", **fields):
    """A row of five quiet trials."""
    return row(name, [level * each for each in WOBBLE], **fields)


def lone(value, name="kernel", **fields):
    return row(name, [value], evidence="job", **fields)


def jobs(*levels, build=at, **fields):
    return [run(build(level), **fields) for level in levels]


def paired(ratios, totals=None, name="kernel", values=(), **fields):
    logs = tuple(map(log, ratios))
    return row(name, values, pairs=Pairs(tuple(ratios), logs, tuple(map(log, totals or ratios))), **fields)


def around(level, spread=1.0, n=5):
    """`n` ratios at a level, which deviate by about 0.15% times `spread`."""
    return [level * WOBBLE[index % 5] ** spread for index in range(n)]


def lockstep(*rows, base=None):
    twins = base or [at(1, each.key.benchmark, environment=each.environment) for each in rows]
    return run(*rows, base=run(*twins))


def with_limits(**limits):
    return Settings(rules=(Rule(**limits),))


def judge(base, head, settings=None, **options):
    """`base` is a row, a run or stored jobs, and `head` a row or a run."""
    if isinstance(base, list):
        options.setdefault("stored", True)
    else:
        base = [base if isinstance(base, Run) else run(base)]
    return compare(base, head if isinstance(head, Run) else run(head), settings or Settings(), **options)


def only(base, head, settings=None):
    [result] = judge(base, head, settings).results
    return result


def codes(result):
    return {note.code for note in result.caveats}
