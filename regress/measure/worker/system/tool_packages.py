"""Import packages from regress's own installation, so that the user's interpreter need not have them."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib import machinery
from types import ModuleType

from ...shared.packages import package_of

#: regress's own `sys.path`. Nothing on it can be imported until `borrow` asks for it.
search_path: list[str] = []


def borrow(name: str) -> ModuleType:
    """Import a module from regress's copy of its package, in place of any other version."""
    package = package_of(name)
    spec = machinery.PathFinder.find_spec(package, search_path)
    if spec and spec.loader and getattr(sys.modules.get(package), "__file__", None) != spec.origin:
        _forget(package)
        sys.modules[package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
    return importlib.import_module(name)


def borrow_privately(package: str) -> ModuleType:
    """The project goes on importing its own copy, or none."""
    theirs = _forget(package)
    try:
        return borrow(package)
    finally:
        _forget(package)
        sys.modules.update(theirs)


def _forget(package: str) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if package_of(name) == package}
