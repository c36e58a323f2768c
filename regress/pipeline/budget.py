"""Spends a job's `--budget` on whole cases, those nearest to the change first."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Final

from regress.git import interruptible
from regress.model.footprint import Reach
from regress.model.key import CaseId
from regress.model.notes import BUDGET_SPENT, Note
from regress.model.run import Run
from regress.pipeline.request import CheckRequest
from regress.reaper import OutOfTime

#: The cases of a group share their workers' start-up, but are all left unfinished if the time runs out. So a group is
#: planned to take this share of the time that is left. Later cases may be slower, so groups grow only by this factor.
_SHARE: Final = 0.5
_GROWTH: Final = 4


def nearest_first(cases: Sequence[CaseId], reached: Mapping[CaseId, Reach]) -> list[CaseId]:
    """Among cases that are equally near, every benchmark has one before any has a second."""
    seen, places = Counter[tuple[int, str, str]](), {}
    for case in sorted(cases):
        distance = reached[case].distance if case in reached else 0
        seen[distance, case.suite, case.benchmark] += 1
        places[case] = distance, seen[distance, case.suite, case.benchmark]
    return sorted(places, key=places.__getitem__)


def groups(cases: Sequence[CaseId], time_left: Callable[[], float | None]) -> Iterator[Sequence[CaseId]]:
    """Finish each group before asking for the next. There is always a first one, and without a budget no other."""
    done, size = 0, len(cases) if time_left() is None else 1
    while True:
        before_s = time_left()
        yield cases[done : done + size]
        done, left_s = done + size, time_left()
        if done >= len(cases) or before_s is None or left_s is None:
            return
        case_s = max(before_s - left_s, time.get_clock_info("monotonic").resolution) / size
        size = max(1, min(_GROWTH * size, int(_SHARE * left_s / case_s)))


def bounding_git(request: CheckRequest) -> AbstractContextManager[None]:
    """Within the block, a fetch or a checkout ends with `OutOfTime` when the budget does."""

    def check_time() -> None:
        if (request.time_left() or 0) < 0:
            raise OutOfTime

    return nullcontext() if request.options.budget is None else interruptible(check_time)


def spent_note(request: CheckRequest) -> Note:
    return Note(
        BUDGET_SPENT, f"The budget of {request.options.budget:g} s ran out. Raise --budget to decide more rows."
    )


def unstarted_run(request: CheckRequest) -> Run:
    problem = Note("no_cases", "The job ended before its cases were listed.")
    return Run((), request.origin, problems=(problem,), caveats=(spent_note(request),))
