"""The processes that one process starts from now on, by Linux's `/proc`. Elsewhere there are none."""

from __future__ import annotations

import resource

from . import proc


class Descendants:
    """Cheap enough to ask every millisecond, since only new processes are looked at."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._others = set(proc.ids())
        self._own: set[int] = set()
        self._last_runnable = ""  #: The folder of the thread that was last seen runnable.

    def children(self) -> list[int]:
        return [pid for pid in self._find() if _parent(pid) == self._root]

    def all_wait(self) -> bool:
        """Whether there are some, and none runs or is ready to: they wait for a timer, a disk or something outside."""
        if self._last_runnable and _is_runnable(self._last_runnable):
            return False
        # This checks twice, since one process may wake another that has already been checked.
        return self._none_runs() and self._none_runs()

    def runnable(self) -> int:
        """How many of their threads run or are ready to."""
        return sum(_is_runnable(task) for pid in self._find() for task in proc.tasks(pid))

    def _none_runs(self) -> bool:
        tasks = [task for pid in self._find() for task in proc.tasks(pid)]
        self._last_runnable = next(filter(_is_runnable, tasks), "")
        return not self._last_runnable and any(proc.stat(task)[0] not in "ZX" for task in tasks)

    def _find(self) -> set[int]:
        now = set(proc.ids())
        self._own &= now
        self._others &= now
        parents = {pid: _parent(pid) for pid in now - self._own - self._others}
        while new := {pid for pid in parents.keys() - self._own if parents[pid] in (self._root, *self._own)}:
            self._own |= new
        self._others |= {pid for pid in parents.keys() - self._own if parents[pid] in self._others}
        return self._own


def children_cpu_s() -> float:
    """The processor time of all of this process's descendants that have ended and been waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _parent(pid: int) -> int:
    return int(proc.stat(pid)[1])


def _is_runnable(task: str) -> bool:
    return proc.stat(task)[0] == "R"
