"""One round of each experiment. A round gives a line for each tool that ran."""

from __future__ import annotations

import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from evaluation.live import tools
from evaluation.live.repository import CASES, NEW_CASES, Repository

Line = dict[str, object]
Experiment = Callable[[Repository, int], Iterator[Line]]

#: Of its default 20. Each imports torch, so that 20 would take a quarter of an hour a round.
PYPERF_PROCESSES = 3

#: The second takes about 15% longer to compile; the summary gives the measured size.
LAYERS = (6, 10)


def unchanged(repository: Repository, index: int) -> Iterator[Line]:
    _change(repository, index, (), 20, (20, 20))
    yield _timed("regress", partial(tools.regress, repository), ())


def slower(repository: Repository, index: int, *, repetitions: int, flags: Sequence[str] = ()) -> Iterator[Line]:
    """One repetition more, in half of the cases."""
    slowed = _chosen(index, 6)
    _change(repository, index, slowed, repetitions, (repetitions + 1, repetitions + 1))
    yield _timed("regress", partial(tools.regress, repository, *flags), slowed)


def reached(repository: Repository, index: int, *, repetitions: int, threshold: str, more: int = 1) -> Iterator[Line]:
    """The change edits the kernels of 4 cases of 12, which then do `more` repetitions. Only those are timed."""
    edited = _chosen(index, 4)
    repository.commit(dict.fromkeys(_cases(index), (repetitions, repetitions)))
    repository.edit_kernels(edited, more)
    run = partial(tools.regress, repository, "--threshold", threshold, times_all=False)
    yield _timed("regress", run, edited if more else ())


def release(repository: Repository, index: int, *, count: int) -> Iterator[Line]:
    """+5% in `count` cases, checked by this regress and by the one under RELEASE_PYTHON, in either order."""
    slowed = _chosen(index, count) if count else []
    _change(repository, index, slowed, 20, (21, 21))
    runs = [("regress", sys.executable), ("release", os.environ["RELEASE_PYTHON"])]
    for name, python in runs[:: 1 if index % 4 in (0, 3) else -1]:
        yield _timed(name, partial(tools.regress, repository, python=python, times_all=name == "regress"), slowed)


def rare(repository: Repository, index: int) -> Iterator[Line]:
    """One call in fifty does eleven times the work, which is +20% overall."""
    _change(repository, index, _cases(index), 20, (20, 220))
    yield _timed("regress", partial(tools.regress, repository), _cases(index))


def peers(repository: Repository, index: int, *, names: Sequence[str]) -> Iterator[Line]:
    """+5% in a third of the cases, before each of the tools `names`. Each round begins with another tool."""
    slowed = _chosen(index, 4)
    _change(repository, index, slowed, 20, (21, 21))
    if not (repository.root / "asv.conf.json").exists():
        tools.prepare_asv(repository)
    runs = [
        ("regress", lambda each: tools.regress(each, "benchmarks")),  # Else it would run asv's copy of the suite too.
        ("asv", tools.asv),
        ("pytest-benchmark", tools.pytest_benchmark),
        ("pyperf", partial(tools.pyperf, processes=PYPERF_PROCESSES)),
    ]
    for name, run in runs[index % 4 :] + runs[: index % 4]:
        if name in names:
            yield _timed(name, partial(run, repository), slowed)


def compile_time(repository: Repository, index: int, *, grows: bool) -> Iterator[Line]:
    repository.commit({}, LAYERS[0])
    repository.commit({}, LAYERS[grows])
    flags = ("others/compile_suite.py", "--measure-compile-time")
    run = partial(tools.regress, repository, *flags, metric="compile_time")
    yield _timed("regress", run, ["network"] if grows else [])


def compile_shapes(repository: Repository, index: int) -> Iterator[Line]:
    """Four shapes, unchanged. The summary sets the check's time beside that of its cold compiles."""
    repository.commit({}, LAYERS[0])
    repository.commit({}, LAYERS[0])
    flags = ("others/shapes_suite.py", "--measure-compile-time")
    yield _timed("regress", partial(tools.regress, repository, *flags, metric="compile_time"), ())


EXPERIMENTS: dict[str, Experiment] = {
    "asv": partial(peers, names=("regress", "asv")),
    "peers": partial(peers, names=("regress", "pytest-benchmark", "pyperf")),
    "slower": partial(slower, repetitions=20),
    "unchanged": unchanged,
    "release-slower": partial(release, count=6),
    "release-unchanged": partial(release, count=0),
    "rare": rare,
    "small": partial(slower, repetitions=50, flags=("--threshold", "1%")),
    "tiny": partial(slower, repetitions=100, flags=("--threshold", "0.5%")),
    "reached-small": partial(reached, repetitions=50, threshold="1%"),
    "reached-tiny": partial(reached, repetitions=100, threshold="0.5%"),
    "reached-unchanged": partial(reached, repetitions=100, threshold="0.5%", more=0),
    "compile-shapes": compile_shapes,
    "compile-slower": partial(compile_time, grows=True),
    "compile-unchanged": partial(compile_time, grows=False),
}


def _cases(index: int) -> Sequence[str]:
    """Rounds alternate between idle and loaded, so every two share their cases: the new ones, then the old."""
    return (NEW_CASES, CASES)[index // 2 % 2]


def _chosen(index: int, count: int) -> list[str]:
    """In turn, all cases are slowed."""
    cases = _cases(index)
    cycle, place = divmod(index // 4, len(cases) // count)
    return random.Random(cycle).sample(cases, len(cases))[place * count : (place + 1) * count]


def _change(repository: Repository, index: int, slowed: Sequence[str], before: int, after: tuple[int, int]) -> None:
    repository.commit(dict.fromkeys(_cases(index), (before, before)))
    repository.edit_around_the_kernels(index)
    repository.commit({name: after if name in slowed else (before, before) for name in _cases(index)})


def _timed(tool: str, run: Callable[[], tools.Rows], slowed: Sequence[str]) -> Line:
    start = time.perf_counter()
    rows = run()
    return {"tool": tool, "seconds": time.perf_counter() - start, "slowed": list(slowed), "rows": rows}
