"""See which files any process opens, through Linux's inotify."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from regress.measure.shared.packages import is_environment

_OPEN, _MOVED_TO, _CREATE, _OVERFLOW, _IS_FOLDER = 0x20, 0x80, 0x100, 0x4000, 0x4000_0000
_EVENT: Final = struct.Struct("iIII")


class Opened(NamedTuple):
    files: set[Path]
    folders: set[Path]
    created: set[Path]  #: Files that came to be before anything opened them.


class Watch:
    def __init__(self, folders: Iterable[Path]) -> None:
        """Watch what lies directly in these folders, and in those that are made within them later."""
        self._folders: dict[int, Path] = {}
        self._library = ctypes.CDLL(None)
        self._fd: int = self._library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._is_whole = self._fd >= 0
        self._add(folders)
        self.take()
        if first := next(iter(self._folders.values()), None):  # Some file systems accept a watch, and tell nothing.
            with suppress(OSError):
                os.close(os.open(first, os.O_RDONLY))
            self._is_whole = (seen := self.take()) is not None and first in seen.folders

    def take(self) -> Opened | None:
        """What was opened since the last call. None if that is not fully known."""
        opened, overflowed = Opened(set(), set(), set()), False
        for descriptor, mask, name in list(self._events()):
            overflowed |= bool(mask & _OVERFLOW)
            if descriptor not in self._folders:
                continue
            path = self._folders[descriptor] / name
            if mask & _OPEN:
                (opened.folders if mask & _IS_FOLDER else opened.files).add(path)
            elif mask & _IS_FOLDER:
                self._add(folders := list(folders_in(path)))
                opened.created.update(file for folder in folders for file in folder.glob("*"))
            elif path not in opened.files:
                opened.created.add(path)
        return opened if self._is_whole and not overflowed else None

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)

    def _add(self, folders: Iterable[Path]) -> None:
        for folder in folders:
            if not self._is_whole:
                return
            descriptor = self._library.inotify_add_watch(self._fd, bytes(folder), _OPEN | _CREATE | _MOVED_TO)
            if descriptor >= 0:
                self._folders[descriptor] = folder
            elif folder.is_dir() and os.access(folder, os.R_OK):  # The user's limit of watches is reached.
                self._is_whole = False

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while self._fd >= 0:
                data, start = os.read(self._fd, 1 << 16), 0
                while start < len(data):
                    descriptor, mask, _, size = _EVENT.unpack_from(data, start)
                    start += _EVENT.size + size
                    yield descriptor, mask, os.fsdecode(data[start - size : start].rstrip(b"\0"))


def folders_in(root: Path, without: Path | None = None) -> Iterator[Path]:
    """The folders of a tree, but for git's own and Python's environments."""
    for folder, inner, _ in os.walk(root):
        yield Path(folder)
        paths = (Path(folder, name) for name in inner if name != ".git")
        inner[:] = [path.name for path in paths if path != without and not is_environment(path)]
