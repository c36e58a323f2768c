"""Versions of what a suite has loaded, from the installed metadata."""

from __future__ import annotations

import platform
import sys
from pathlib import Path

from ...shared.packages import version_of
from ..compilers import known
from . import imports


def versions(*, everything: bool) -> dict[str, str]:
    # These count wherever they were imported from, and also when only a case imports them.
    always = ("numpy", *known.COMPILERS)
    found = {"python": platform.python_version()}
    names = list(sys.modules) if everything else always
    for name in names:
        if "." in name or name.startswith("_") or name in sys.stdlib_module_names:
            continue
        file = imports.file_of(name)
        version: object = version_of(name, Path(file)) if file else None
        if version is None and name in always:  # One that runs from its source folder has no metadata.
            version = imports.members(name).get("__version__")
        if isinstance(version, str) and version:
            found[name] = version
    return found
