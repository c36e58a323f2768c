"""One round of each experiment. A round gives a line for each tool that ran."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from evaluation.live import tools
from evaluation.live.repository import CASES, Repository

Line = dict[str, object]
Experiment = Callable[[Repository, int], Iterator[Line]]

#: Of its default 20. Each imports torch, so that 20 would take a quarter of an hour a round.
PYPERF_PROCESSES = 3

#: The second takes about 15% longer to compile; the summary gives the measured size.
LAYERS = (6, 10)


def unchanged(repository: Repository, index: int) -> Iterator[Line]:
    _change(repository, (), 20, (20, 20))
    yield _timed("regress", partial(tools.regress, repository), ())


def slower(repository: Repository, index: int) -> Iterator[Line]:
    """+5% in half of the cases."""
    slowed = _chosen(index, 6)
    _change(repository, slowed, 20, (21, 21))
    yield _timed("regress", partial(tools.regress, repository), slowed)


def small(repository: Repository, index: int) -> Iterator[Line]:
    """+2% in half of the cases, at a threshold of 1%."""
    slowed = _chosen(index, 6)
    _change(repository, slowed, 50, (51, 51))
    yield _timed("regress", partial(tools.regress, repository, "--threshold", "1%"), slowed)


def rare(repository: Repository, index: int) -> Iterator[Line]:
    """One call in fifty does eleven times the work, which is +20% overall."""
    _change(repository, CASES, 20, (20, 220))
    yield _timed("regress", partial(tools.regress, repository), CASES)


def peers(repository: Repository, index: int) -> Iterator[Line]:
    """+5% in a third of the cases, before every tool. Each round begins with another tool."""
    slowed = _chosen(index, 4)
    _change(repository, slowed, 20, (21, 21))
    if not (repository.root / "asv.conf.json").exists():
        tools.prepare_asv(repository)
    runs = [
        ("regress", tools.regress),
        ("asv", tools.asv),
        ("pytest-benchmark", tools.pytest_benchmark),
        ("pyperf", partial(tools.pyperf, processes=PYPERF_PROCESSES)),
    ]
    for name, run in runs[index % 4 :] + runs[: index % 4]:
        yield _timed(name, partial(run, repository), slowed)


def compile_time(repository: Repository, index: int, *, grows: bool) -> Iterator[Line]:
    repository.commit({}, LAYERS[0])
    repository.commit({}, LAYERS[grows])
    flags = ("others/compile_suite.py", "--measure-compile-time")
    run = partial(tools.regress, repository, *flags, metric="compile_time")
    yield _timed("regress", run, ["network"] if grows else [])


EXPERIMENTS: dict[str, Experiment] = {
    "peers": peers,
    "slower": slower,
    "unchanged": unchanged,
    "rare": rare,
    "small": small,
    "compile-slower": partial(compile_time, grows=True),
    "compile-unchanged": partial(compile_time, grows=False),
}


def _chosen(index: int, count: int) -> list[str]:
    """Rounds alternate between idle and loaded, so every two share their cases. In turn, all cases are slowed."""
    cycle, place = divmod(index // 2, len(CASES) // count)
    return random.Random(cycle).sample(CASES, len(CASES))[place * count : (place + 1) * count]


def _change(repository: Repository, slowed: Sequence[str], before: int, after: tuple[int, int]) -> None:
    repository.commit(dict.fromkeys(CASES, (before, before)))
    repository.commit({name: after if name in slowed else (before, before) for name in CASES})


def _timed(tool: str, run: Callable[[], tools.Rows], slowed: Sequence[str]) -> Line:
    start = time.perf_counter()
    rows = run()
    return {"tool": tool, "seconds": time.perf_counter() - start, "slowed": list(slowed), "rows": rows}
