"""What a fork inherits from the start of its fork server, and cannot take on from its own side."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from packaging.utils import canonicalize_name

from regress.measure.shared.packages import INSTALLED
from regress.measure.trees.build import BELOW
from regress.measure.wire import Interpreter

#: The loader and Python read these only as a process starts.
_READ_AT_START: Final = re.compile(r"LD_.*|PYTHON(?!PATH$|HASHSEED$).*")


def startup_of(interpreter: Interpreter) -> Hashable:
    """Two sides may be forks of one server only if this is equal.

    The names of their packages are part of it, since a library may look for another as it is imported.
    """
    infos = (info for folder in interpreter["path"] for info in Path(folder).glob("*.dist-info"))
    packages = frozenset(canonicalize_name(info.name.partition("-")[0]) for info in infos)
    variables = frozenset(each for each in interpreter["environ"].items() if _READ_AT_START.fullmatch(each[0]))
    return interpreter["installation"], packages, variables, frozenset(_hooks(interpreter))


def _hooks(interpreter: Interpreter) -> Iterator[Path | bytes]:
    """The code that ran as it started, but for the finders of editable installs, which a fork swaps for its own."""
    paths = [file for folder in interpreter["path"] for file in Path(folder).glob("*.pth") if file.name != BELOW]
    for file in (*paths, *map(Path, interpreter["modules"])):
        with suppress(OSError):
            if "editable" in file.name:
                continue
            if file.suffix == ".pth":
                yield from (line for line in file.read_bytes().splitlines() if line.startswith(b"import"))
            else:
                yield file.read_bytes() if INSTALLED.intersection(file.parts) else file
