"""Versions of what a suite has loaded."""

from __future__ import annotations

import platform
import sys
import types

from .. import compilers
from .imports import INSTALLED


def versions(*, everything: bool) -> dict[str, str]:
    # These count wherever they were imported from, and also when only a case imports them.
    always = ("numpy", *compilers.COMPILERS)
    found = {"python": platform.python_version()}
    for name in list(sys.modules) if everything else always:
        module = sys.modules.get(name)
        if "." in name or name.startswith("_") or not isinstance(module, types.ModuleType):
            continue
        members = object.__getattribute__(module, "__dict__")
        installed = any(folder in str(members.get("__file__")) for folder in INSTALLED)
        if isinstance(members.get("__version__"), str) and (installed or name in always):
            found[name] = str(members["__version__"])
    return found
