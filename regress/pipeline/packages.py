"""Names the upgrade that made a row worse, by giving base head's packages, half of them at a time.

Both sides of each step run base's code, so only the packages differ. Nothing here can change a verdict.
"""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import log1p
from typing import Final

from regress.judge.compare import compare
from regress.measure import JobSpec, Testbed
from regress.model.causes import Cause, Explanation
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import UPGRADED, Note
from regress.model.report import Result
from regress.model.run import Row, Run
from regress.pipeline.request import INTERRUPTED, CheckRequest
from regress.pipeline.targets import run_job
from regress.reaper import OutOfTime
from regress.report.summary import worst_first

#: No more rows than this are followed, and no step is begun after so many seconds.
MOST_ROWS: Final = 10
LONGEST_S: Final = 300.0

#: Packages that account for this share of a change leave no need to try the others.
_ENOUGH: Final = 0.8
#: A search that ends early names its suspects together, if they are no more than these.
_MOST_TOGETHER: Final = 3

_Rows = Mapping[Key, Result]


def name_packages(run: Run, request: CheckRequest, testbed: Testbed) -> Run:
    """`run`, with packages as the causes of the rows that they made worse."""
    if run.base is None or INTERRUPTED in run.problems:
        return run
    search = _Search(request, testbed, run.base.origin.commit)
    with suppress(OutOfTime, KeyboardInterrupt, RegressError, OSError):  # What was found by then stands.
        search.run(run)
    return replace(run, rows=tuple(_with_causes(row, search.causes(row.key)) for row in run.rows))


def upgrade_note(requirements: Sequence[str], run: Run, testbed: Testbed) -> Note:
    changes = [f"{name} {_releases(*releases)}" for name, releases in testbed.upgrades().items()]
    effect = f"The sides differ in {', '.join(changes)}." if changes else "No package differs between the sides."
    return Note(UPGRADED, f"Head has --upgrade {', '.join(requirements)}.{f' {effect}' if run.base else ''}")


class _Search:
    def __init__(self, request: CheckRequest, testbed: Testbed, base: str | None) -> None:
        root, cwd = testbed.root, testbed.cwd
        paths = [(cwd / name).resolve() for name in request.options.suite]
        suite = tuple(os.path.relpath(path, cwd) if path.is_relative_to(root) else str(path) for path in paths)
        options = replace(request.options, suite=suite, mode="paired", shard=None)
        self._request = replace(request, options=options, origin=replace(request.origin, shard=None), to_store=False)
        self._testbed, self._base, self._deadline = testbed, base, time.monotonic() + LONGEST_S
        self._upgrades: Mapping[str, tuple[str | None, str]] = {}
        #: For each row, the smallest sets of packages that are known to make it worse, and by how much.
        self._found: dict[Key, dict[tuple[str, ...], Result]] = {}

    def run(self, run: Run) -> None:
        self._upgrades = self._testbed.upgrades()
        if self._upgrades and (rows := list(self._worse(run))[:MOST_ROWS]):
            names = tuple(self._upgrades)
            self._narrow(names, self._try(names, rows))

    def causes(self, key: Key) -> list[Cause]:
        causes = []
        for names, result in sorted(self._found.get(key, {}).items(), key=lambda each: -_size(each[1])):
            if len(names) > _MOST_TOGETHER:
                continue
            for name in names:
                others = " and ".join(other for other in names if other != name)
                detail = _releases(*self._upgrades[name]) + (f", together with {others}" if others else "")
                change, interval = (result.change, result.interval) if name == names[0] else (None, None)
                causes.append(Cause(name, "package", change=change, interval=interval, detail=detail))
        return causes

    def _narrow(self, names: tuple[str, ...], rows: _Rows) -> None:
        """These packages together make `rows` worse."""
        if len(names) == 1 or not rows:
            return
        first, second = names[: len(names) // 2], names[len(names) // 2 :]
        by_first = self._try(first, list(rows))
        left = [key for key in rows if key not in by_first or _size(by_first[key]) < _ENOUGH * _size(rows[key])]
        by_second = self._try(second, left)
        self._narrow(first, by_first)
        self._narrow(second, by_second)
        if len(names) > 2:
            self._leave_out(names, [key for key in left if key not in by_first and key not in by_second])

    def _leave_out(self, names: tuple[str, ...], keys: Sequence[Key]) -> None:
        """Neither half is enough, as when two packages work only in matching releases. Drop one at a time."""
        needed = names
        for name in names:
            fewer = tuple(other for other in needed if other != name)
            if keys and fewer and len(self._try(fewer, keys)) == len(keys):
                needed = fewer

    def _try(self, names: tuple[str, ...], keys: Sequence[Key]) -> _Rows:
        """Those of the rows `keys` that these packages make worse."""
        if not keys:
            return {}
        if time.monotonic() > self._deadline:
            raise OutOfTime
        request = self._request
        request.progress.say(f"Trying base with head's {', '.join(names)}")
        spec = JobSpec(request.options, self._base, only={key.case for key in keys}, swap=names)
        try:
            run = run_job(request, self._testbed, spec, lambda run: (), explains=False)
        except RegressError:  # These releases do not work without the others.
            return {}
        if INTERRUPTED in run.problems:
            raise KeyboardInterrupt
        worse = {key: result for key, result in self._worse(run).items() if key in keys}
        for key, result in worse.items():
            known = self._found.get(key, {}).items()
            self._found[key] = {other: each for other, each in known if not set(names) < set(other)} | {names: result}
        return worse

    def _worse(self, run: Run) -> _Rows:
        results = compare((), run, self._request.settings, stored=True).results
        worse = worst_first(result for result in results if result.verdict in ("regressed", "accepted"))
        return {result.key: result for result in worse}


def _with_causes(row: Row, causes: Sequence[Cause]) -> Row:
    """A profile would count a package's time again, so of its causes only the project's edited lines stay."""
    if not causes:
        return row
    before = row.explanation or Explanation()
    explanation = replace(before, causes=(*causes, *(each for each in before.causes if each.edited)), why_none=None)
    own_suites = row.own_suites and replace(row.own_suites, explanation=explanation)
    return replace(row, explanation=explanation, own_suites=own_suites)


def _releases(old: str | None, new: str) -> str:
    return f"{old} → {new}" if old else f"{new} (new)"


def _size(result: Result) -> float:
    return abs(log1p(max(result.change or 0.0, -0.999)))
