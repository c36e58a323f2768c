"""Keep the project's files that a script writes over, such as its saved results, so that they can be put back.

The script writes real files, and so behaves as it does under `python script.py`. Python's audit events announce each
write, move and removal beforehand, whichever function makes it. The worker may be killed at any time, so it is the
parent that calls `backups.restore` when the job ends.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ...shared.backups import CREATED, ORIGINALS
from ..system.imports import in_tree
from .kind import Project

#: For each event, the positions of the paths that it changes.
_CHANGES = {
    "open": (0,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.truncate": (0,),
    "shutil.rmtree": (0,),
    "sqlite3.connect": (0,),
}

_listeners: list[Callable[[Path], None] | None] = [None]


@contextmanager
def kept(project: Project, is_result: Callable[[], bool]) -> Iterator[None]:
    """A new file is removed again only if `is_result()` as it is made. Others, such as downloads, are of use."""

    def keep(file: Path) -> None:
        if not in_tree(file, project.root) or file.is_relative_to(project.scratch) or file.suffix == ".pyc":
            return
        original, created = (project.scratch / name / file.relative_to(project.root) for name in (ORIGINALS, CREATED))
        if original.exists() or created.exists():
            return
        if file.is_file():
            original.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copy2(file, project.scratch / "partial-original")).rename(original)
        elif is_result() and not file.exists():
            created.parent.mkdir(parents=True, exist_ok=True)
            created.touch()

    _listen()
    with _listener(keep):
        yield


def unwatched() -> AbstractContextManager[None]:
    """What a timed function writes is part of its work."""
    return _listener(None)


@contextmanager
def _listener(listener: Callable[[Path], None] | None) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _CHANGES and (listener := _listeners[-1]):
        for path in changed_paths(event, arguments):
            files = list(path.rglob("*")) if path.is_dir() and event in ("shutil.rmtree", "os.rename") else [path]
            for file in files:
                listener(file)


def changed_paths(event: str, arguments: tuple[Any, ...]) -> list[Path]:
    """The files and folders that an audit event is about to change."""
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return []
    names = (arguments[index] for index in _CHANGES.get(event, ()))
    return [Path(os.path.realpath(os.fsdecode(name))) for name in names if not isinstance(name, int)]
