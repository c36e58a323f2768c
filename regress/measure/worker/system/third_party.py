"""Notes which third-party packages a suite imports, so that a fork server can import them once for all workers.

While a file loads or a case is set up, `import` statements pass through a recorder. It also notes the variables that
the suite had set by then, since libraries read some, such as `OMP_NUM_THREADS`, as they are imported.
"""

from __future__ import annotations

import builtins
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import machinery
from pathlib import Path
from types import ModuleType
from typing import Any

from ...shared.packages import package_of
from ...wire import Import
from .imports import file_of, in_tree, source_folders

#: A quicker import is not worth sharing.
_SLOW_S = 0.01


#: The top-level packages that a fork server has imported and this worker has not yet asked for, each with the package
#: whose import brought it in.
inherited: dict[str, str] = {}


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    return {name: new.get(name) for name in {*old, *new} if old.get(name) != new.get(name)}


def apply(variables: Mapping[str, str | None], environ: Any) -> None:
    for name, value in variables.items():
        if value is None:
            environ.pop(name, None)
        else:
            environ[name] = value


class Recorder:
    def __init__(self, root: Path, own_variables: Collection[str]) -> None:
        """`own_variables` are those that the worker itself sets for each case."""
        self._root, self._own_variables = root, own_variables
        self._environ = dict(os.environ)
        self._found: list[Import] = []
        self.library_variables: dict[str, str | None] = {}  #: What third-party packages set as they were imported.
        self._is_project: dict[str, bool] = {}
        self._hook: partial[ModuleType] | None = None

    def take(self) -> list[Import]:
        found, self._found = self._found, []
        return found

    @contextmanager
    def recording(self) -> Iterator[None]:
        self._start()
        try:
            yield
        finally:
            self.stop()

    def stop(self) -> None:
        hook, self._hook = self._hook, None
        if hook is not None and builtins.__import__ is hook:  # Otherwise the suite has put its own on top.
            builtins.__import__ = hook.args[0]

    def _start(self) -> None:
        builtins.__import__ = self._hook = partial(self._record_import, builtins.__import__)

    def _record_import(
        self,
        usual: Callable[..., ModuleType],
        /,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        package = package_of(name)
        is_known = name in sys.modules and package not in inherited and not fromlist
        if not self._hook or level or is_known or package in sys.stdlib_module_names or self._in_project(package):
            return usual(name, globals, locals, fromlist, level)
        is_first = package in inherited or package not in sys.modules
        before, start = dict(os.environ), time.perf_counter()
        self.stop()  # What the library itself imports comes with it.
        try:
            module = usual(name, globals, locals, fromlist, level)
        finally:
            self._start()
        seconds, file = time.perf_counter() - start, file_of(package)
        self.library_variables |= changes(before, os.environ)
        if file and not in_tree(Path(file), self._root) and (seconds > _SLOW_S or package in inherited):
            variables = {k: v for k, v in changes(self._environ, before).items() if self._is_set_by_suite(k)}
            names = list(fromlist or ())
            self._found.append(
                Import(name=name, fromlist=names, file=file, variables=variables, seconds=seconds, is_first=is_first)
            )
            apply(changes(before, os.environ), self._environ)
        for each in [each for each, bringer in inherited.items() if package in (each, bringer)]:
            del inherited[each]
        return module

    def _is_set_by_suite(self, variable: str) -> bool:
        return variable not in self._own_variables and not variable.startswith("PYTEST_")  # pytest's own name the test.

    def _in_project(self, package: str) -> bool:
        """An installed copy of the project counts, and so does a module that was found within its tree."""
        if package not in self._is_project:
            own = machinery.PathFinder.find_spec(package, list(map(str, source_folders(self._root))))
            near = [entry for entry in sys.path if in_tree(Path(entry).resolve(), self._root)]
            specs = (own, machinery.PathFinder.find_spec(package, near))
            self._is_project[package] = package == "regress" or any(spec and spec.origin for spec in specs)
        return self._is_project[package]
