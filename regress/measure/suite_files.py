"""The files of the suite that was asked for."""

from __future__ import annotations

from pathlib import Path

from regress.measure import discovery
from regress.measure.checkouts.checkout import Checkout
from regress.measure.processes.worker import Worker
from regress.model.errors import RegressError
from regress.model.key import k_patterns
from regress.model.options import Options
from regress.reaper import Reaper


class SuiteFiles:
    def __init__(self, cwd: Path, root: Path, options: Options, reaper: Reaper) -> None:
        self._cwd, self._root, self._options, self.reaper = cwd, root, options, reaper

    def check_suite(self) -> None:
        """Fail early, before any build."""
        for name in self._options.suite:
            path = self._cwd / name
            if not path.exists():
                raise RegressError(f"{name}: there is no such suite. Name a Python file, or a folder of them.")
            if path.is_file() and path.suffix != ".py":
                raise RegressError(f"{name} is not a Python file. To judge a file of results, use --results.")
        if not self._options.suite and not (self._cwd / discovery.DEFAULT_SUITE).is_dir():
            raise RegressError(
                f"There is no {discovery.DEFAULT_SUITE}/ folder in {self._cwd}. Name a suite, or run 'regress init'."
            )

    def selection(self) -> tuple[str, ...]:
        """Patterns for the cases that were asked for, if those may not be all."""
        k = k_patterns(self._options.k)
        paths = [(self._cwd / name).resolve() for name in self._options.suite]
        if not paths or not all(self._root in path.parents for path in paths):
            return k
        suites = [
            f"{p.relative_to(self._root)}/*" if p.is_dir() else discovery.suite_name(p, self._root) for p in paths
        ]
        if any("::" in pattern for pattern in self._options.k):
            return k
        return tuple(f"{suite}::*{pattern}*" for suite in suites for pattern in self._options.k or [""])

    def side(self, tree: Checkout) -> Worker:
        """Each side runs its own commit's suite. One outside the project is the same for both."""
        paths = [(self._cwd / name).resolve() for name in self._options.suite or [discovery.DEFAULT_SUITE]]
        own = [tree.root / path.relative_to(self._root) if path.is_relative_to(self._root) else path for path in paths]
        return Worker(tree, discovery.suite_files(own), self.reaper, self._options.timeout)
