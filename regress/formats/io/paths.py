"""From what people type, files, folders and globs, to files."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from regress.formats.io import limits
from regress.model.errors import RegressError


class File(NamedTuple):
    path: Path
    name: str  #: As the user would write it.
    suite: str = ""  #: From `data.js#NAME`.


def expand(given: str, root: Path) -> tuple[list[File], bool]:
    """The files that one argument stands for, in order of name, and whether it named a single file outright."""
    given = os.path.expanduser(given)  # noqa: PTH111 - Path would drop a leading `./` and a trailing slash.
    path = root / given
    if given and os.path.exists(path) and not path.is_dir():  # noqa: PTH110 - Path.exists raises on a long name.
        return [File(path, given)], True
    file, _, suite = given.partition("#")
    if suite and os.path.isfile(root / file):  # noqa: PTH113
        return [File(root / file, file, suite)], True
    if given and os.path.isdir(path):  # noqa: PTH112
        names: Iterable[str] = [given]
    elif glob.has_magic(given):
        names = glob.iglob(given, root_dir=root, recursive=True)  # noqa: PTH207 - Path.glob takes no absolute pattern.
    else:
        raise RegressError(f"{given or repr(given)}: no such file or folder. Check the path.")
    found = list(islice((file for name in names for file in _files(name, root)), limits.MAX_FILES + 1))
    if len(found) > limits.MAX_FILES:
        raise RegressError(f"{given}: holds more than the limit of {limits.MAX_FILES:,} files. Name fewer.")
    if not found:
        raise RegressError(
            f"{given}: holds or matches no file. Check the path, and that the step that writes there ran."
        )
    return sorted(found), False


def _files(name: str, root: Path) -> Iterator[File]:
    """Hidden files and folders are passed over, and so are pipes, which would block."""
    top = root / name
    if top.is_file():
        yield File(top, name)
    for folder, folders, files in os.walk(top):
        folders[:] = [inner for inner in folders if not inner.startswith(".")]
        for path in (Path(folder, file) for file in files if not file.startswith(".")):
            if path.is_file():
                yield File(path, str(name / path.relative_to(top)))
