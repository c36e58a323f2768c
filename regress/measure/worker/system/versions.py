"""Versions of what a suite has loaded."""

from __future__ import annotations

import platform
import sys

from ...shared.packages import INSTALLED
from ..compilers import known
from . import imports


def versions(*, everything: bool) -> dict[str, str]:
    # These count wherever they were imported from, and also when only a case imports them.
    always = ("numpy", *known.COMPILERS)
    found = {"python": platform.python_version()}
    names = list(sys.modules) if everything else always
    for name in names:
        if "." in name or name.startswith("_"):
            continue
        members = imports.members(name)
        installed = any(folder in str(members.get("__file__")) for folder in INSTALLED)
        if isinstance(members.get("__version__"), str) and (installed or name in always):
            found[name] = str(members["__version__"])
    return found
