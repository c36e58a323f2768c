"""The files of a project, as a fresh checkout would have them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from regress.git import Git
from regress.model.errors import RegressError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Tree:
    """Every path here is relative to `root`."""

    def __init__(self, root: Path, git: Git | None) -> None:
        self.root, self.git = root, git

    @cached_property
    def files(self) -> list[Path]:
        """Those that git tracks or would add, apart from Python environments. A submodule is one entry."""
        if self.git:
            found = list(map(Path, self.git.files("--cached", "--others", "--exclude-standard")))
        else:
            found = [path.relative_to(self.root) for path in self.root.rglob("*") if path.is_file()]
        environments = {path.parent for path in found if path.name == "pyvenv.cfg"}
        return sorted({path for path in found if environments.isdisjoint(path.parents)})

    def matching(self, *patterns: str) -> Iterator[Path]:
        return (path for path in self.files if any(map(path.match, patterns)))

    def has(self, path: Path | str) -> bool:
        return (self.root / path).is_file()

    def text(self, path: Path | str) -> str:
        """Empty if there is no such file."""
        data = (self.root / path).read_bytes() if self.has(path) else b""
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", errors="replace")

    def toml(self, path: Path | str) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text(path))
        except ValueError as error:
            raise RegressError(f"{path}: not valid TOML: {error}. Correct the file.") from None


def table(document: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}
