"""The files that git tracks in one tree, and what they say of each other."""

from __future__ import annotations

import filecmp
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Final

from regress.git import Git
from regress.measure.shared.packages import INSTALLED, is_environment
from regress.measure.trees.names import may_be_built_from

#: A module under one of these folders may share its name with a library, and is not what the project ships.
_NOT_SHIPPED: Final = frozenset([
    "3rdparty", "benchmark", "benchmarks", "doc", "docs", "example", "examples", "extern", "external", "stubs",
    "test", "tests", "third_party", "thirdparty", "vendor", "_vendor",
])  # fmt: skip


class Sources:
    """Names are paths from the tree's root. Outside git there are none."""

    def __init__(self, root: Path, git: Git | None) -> None:
        self.root, self._git = root, git
        self._own = git.files() if git else []
        self._inner = list(_in_submodules(git)) if git else []
        self.names = frozenset([*self._own, *self._inner])
        self._found: dict[tuple[str, ...], list[str]] = {}
        self._differing: dict[Sources, list[str]] = {}

    @cached_property
    def modules(self) -> Mapping[str, str]:
        """Python files, by the names under which they could be imported."""
        return dict(_modules(self._own))

    @cached_property
    def submodules_modules(self) -> Mapping[str, str]:
        return dict(_modules(self._inner))

    @cached_property
    def cloned_ns(self) -> int:
        """When the repository came to this machine."""
        return min(path.lstat().st_mtime_ns for path in self._git.common_folder().iterdir()) if self._git else 0

    def place_of(self, file: Path) -> str | None:
        """The name of a real path within the tree. An environment that lies in the tree is not a part of it."""
        if not file.is_relative_to(self.root):
            return None
        place = file.relative_to(self.root)
        if str(place) in self.names:
            return str(place)
        folders = (self.root / folder for folder in place.parents[:-1])
        is_installed = any(is_environment(folder) or (folder / "bin/python3").exists() for folder in folders)
        return None if is_installed or INSTALLED.intersection(place.parts) else str(place)

    def tracks(self, file: Path) -> bool:
        return file.is_relative_to(self.root) and str(file.relative_to(self.root)) in self.names

    def differing(self, other: Sources) -> list[str]:
        """The tracked files that differ between the two trees, by content."""
        if other not in self._differing:
            files = ((name, self.root / name, other.root / name) for name in sorted(self.names | other.names))
            self._differing[other] = [
                name for name, ours, theirs in files if (ours.is_file() or theirs.is_file()) and not same(ours, theirs)
            ]
        return self._differing[other]

    def recipes(self, word: str) -> list[str]:
        """The files that may be a part of the build, and have this word in them."""
        return list(filter(may_be_built_from, self._grep("-w", "-F", "-e", word)))

    def is_imported(self, name: str) -> bool:
        """Whether this Python file is a module of the project, as against a script that something runs."""
        path = PurePosixPath(name)
        if any(str(folder / "__init__.py") in self.names for folder in path.parents):
            return True
        statement = rf"^\s*(import|from)\s(.*\W)?{re.escape(path.stem)}(\W|$)"
        return name != "setup.py" and bool(self._grep("-E", "-e", statement, "--", "*.py"))

    def _grep(self, *words: str) -> list[str]:
        if words not in self._found:
            listed = self._git.answer("grep", "-l", "-z", "-I", *words) if self._git else None
            self._found[words] = [name for name in (listed or "").split("\0") if name]
        return self._found[words]


def same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _in_submodules(git: Git) -> Iterator[str]:
    for path, inner in git.submodules().items():
        if inner:
            yield from (f"{path}/{name}" for name in [*inner.files(), *_in_submodules(inner)])


def _modules(tracked: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names under which each Python file could be imported. Any folder above its package may be a namespace."""
    packages = {PurePosixPath(path).parent for path in tracked if path.endswith("/__init__.py")}
    for path in map(PurePosixPath, tracked):
        if path.suffix != ".py":
            continue
        top = path.parent
        while top in packages:
            top = top.parent
        parts = [part for part in path.relative_to(top).with_suffix("").parts if part != "__init__"]
        if parts and not _NOT_SHIPPED.intersection((*top.parts, parts[0])):
            for start in range(len(top.parts) + 1):
                yield ".".join([*top.parts[start:], *parts]), str(path)
