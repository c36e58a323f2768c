"""What all ways of watching a case have in common."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ...wire import Frame, Stack
from ..suites.kind import Project
from ..system.imports import in_tree

_WORKER = f"{Path(__file__).parents[1]}{os.sep}"


class Sources:
    """Tells the project's code from libraries', and names both alike on either side."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folders = sorted((Path(entry) for entry in sys.path if entry), key=lambda path: -len(path.parts))
        #: By the file name of a code object: the name to show, and whether it is the project's.
        self.known: dict[str, tuple[str, bool]] = {}

    def place(self, filename: str) -> tuple[str, bool]:
        if filename not in self.known:
            self.known[filename] = self._place(filename)
        return self.known[filename]

    def frame(self, code: CodeType, line: int | None) -> Frame:
        file, is_own = self.place(code.co_filename)
        return getattr(code, "co_qualname", code.co_name), file, line or code.co_firstlineno, not is_own

    def innermost(self, frame: FrameType | None) -> Frame | None:
        """The project's line that led to `frame`."""
        while frame is not None and not self.place(frame.f_code.co_filename)[1]:
            frame = frame.f_back
        return None if frame is None else self.frame(frame.f_code, frame.f_lineno)

    def _place(self, filename: str) -> tuple[str, bool]:
        path, root = Path(os.path.normpath(filename)), self._project.root
        if in_tree(path, root) and not is_worker(filename):
            return str(path.relative_to(root)), True
        if path in self._project.suite_files:
            return str(path), True
        folder = next((folder for folder in self._folders if folder in path.parents), path.parent)
        return str(path.relative_to(folder)), False


def is_worker(filename: str) -> bool:
    return filename.startswith(_WORKER)


class Profiler:
    """Watches blocks of calls, and gives for each the seconds that were spent in each stack."""

    def __init__(self, sources: Sources, clock: Callable[[], float] = time.perf_counter) -> None:
        self.sources, self.clock = sources, clock
        self.is_paused = False  #: What runs now is not timed.

    def watch(self) -> AbstractContextManager[None]:
        raise NotImplementedError

    def take(self) -> Iterator[tuple[Stack, float]]:
        """What the last block spent. A stack may come several times."""
        raise NotImplementedError

    def resume(self) -> None:
        self.is_paused = False


def hide_from_dynamo(*functions: Callable[..., Any]) -> None:
    """Within a compiled function, Dynamo would try to compile whatever Python calls, even a signal's handler."""
    if skip := getattr(sys.modules.get("torch._dynamo.eval_frame"), "skip_code", None):
        for function in functions:
            skip(function.__code__)
