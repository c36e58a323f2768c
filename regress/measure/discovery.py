"""Find suite files, and choose among their cases."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from regress.model.context import Shard
from regress.model.key import Key

DEFAULT_SUITE: Final = "benchmarks"
NOT_SUITES: Final = frozenset({"conftest.py", "setup.py"})


@dataclass(frozen=True)
class DiscoveredCase:
    """A case of one side. Its key has the metric `latency`."""

    key: Key
    file: Path
    source: str | None


def suite_files(paths: Sequence[Path]) -> list[Path]:
    files = (file for path in paths for file in (_walk(path) if path.is_dir() else [path]) if file.is_file())
    return list(dict.fromkeys(file.resolve() for file in files))


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if name[0] not in "._" and not Path(parent, name, "pyvenv.cfg").exists()
        )
        yield from (
            Path(parent, name)
            for name in sorted(names)
            if name.endswith(".py") and name[0] not in "._" and name not in NOT_SUITES
        )


def suite_name(file: Path, root: Path) -> str:
    """The same wherever the project is checked out, and whether the file or its folder was named."""
    return file.relative_to(root).with_suffix("").as_posix() if file.is_relative_to(root) else file.stem


def share(keys: Iterable[Key], shard: Shard | None) -> list[Key]:
    """Deal the sorted cases out in turn, so that each shard gets some of every benchmark's sizes."""
    return sorted(keys) if shard is None else sorted(keys)[shard.index - 1 :: shard.count]
