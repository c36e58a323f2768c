"""Runs in a folder: as it is on disk, or as a commit has it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from regress.formats.io.files import write_atomic
from regress.git import Git
from regress.model.errors import RegressError


@dataclass(frozen=True)
class Folder:
    root: Path
    name: str

    def paths(self) -> list[str]:
        if not os.path.lexists(self.root):
            return []
        if not self.root.is_dir():
            raise RegressError(f"{self.name} is not a folder. Give --baselines a folder, or git:BRANCH.")
        found: list[str] = []
        skip = len(str(self.root)) + 1
        for folder, below, names in os.walk(self.root, onerror=_fail_unless_gone):
            below[:] = [name for name in below if not name.startswith(".")]
            found += (f"{folder}/{name}"[skip:].replace(os.sep, "/") for name in names)
        return found

    def place(self, path: str) -> str:
        return f"{self.name}/{path}"

    def read(self, paths: Sequence[str]) -> list[bytes]:
        return [(self.root / path).read_bytes() for path in paths]

    def change(self, add: Mapping[str, bytes], remove: Sequence[str]) -> None:
        for path, data in add.items():
            write_atomic(self.root / path, data)
        for path in remove:
            (self.root / path).unlink(missing_ok=True)
            for parent in list(Path(path).parents)[:-1]:
                with contextlib.suppress(OSError):  # It still holds other runs.
                    (self.root / parent).rmdir()


@dataclass(frozen=True)
class CommittedFolder:
    """What `commit` has in the folder, and the untracked files beside that: nothing that a later commit wrote."""

    folder: Folder
    git: Git
    commit: str
    prefix: str  #: The folder's path from the repository's root.

    @property
    def name(self) -> str:
        return self.folder.name

    def paths(self) -> list[str]:
        untracked = self.git.files("--others", "--", self.prefix)
        return sorted({*self._blobs, *(path.removeprefix(f"{self.prefix}/") for path in untracked)})

    def place(self, path: str) -> str:
        return self.folder.place(path) + (f" at {self.commit[:7]}" if path in self._blobs else "")

    def read(self, paths: Sequence[str]) -> list[bytes]:
        committed = iter(self.git.blobs([self._blobs[path] for path in paths if path in self._blobs]))
        return [next(committed) if path in self._blobs else self.folder.read([path])[0] for path in paths]

    def change(self, add: Mapping[str, bytes], remove: Sequence[str]) -> None:
        self.folder.change(add, remove)

    @cached_property
    def _blobs(self) -> dict[str, str]:
        if self.git.answer("ls-tree", "--full-tree", self.commit, "--", self.prefix) and not self._is_tree():
            raise RegressError(
                f"{self.name} is a file, a link or a submodule at {self.commit[:7]}, so the baselines of that commit "
                "cannot be read. Give --baselines a plain folder, or git:BRANCH."
            )
        return self.git.tree(self.commit, self.prefix)

    def _is_tree(self) -> bool:
        return self.git.answer("cat-file", "-t", f"{self.commit}:{self.prefix}") == "tree"


def _fail_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):  # Another process pruned it.
        raise error
