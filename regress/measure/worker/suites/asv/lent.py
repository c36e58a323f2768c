"""Packages of regress's own installation that a worker borrows, so that the user's interpreter need not have them."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from dataclasses import dataclass
from importlib import machinery
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ...protocol import Request

if TYPE_CHECKING:
    from ...server import Server

PACKAGES = ("asv_runner", "json5", "pympler")

_folders: dict[str, str] = {}


@dataclass(frozen=True)
class Lend(Request[None]):
    """Say where the packages are. None is importable until `borrow` asks for it."""

    folders: dict[str, str]

    @classmethod
    def own_packages(cls) -> Lend:
        specs = filter(None, map(importlib.util.find_spec, PACKAGES))
        return cls({spec.name: str(Path(str(spec.origin)).parents[1]) for spec in specs})

    def answer(self, server: Server) -> None:
        _folders.update(self.folders)


def borrow(name: str) -> ModuleType:
    """Import a module from regress's copy of its package, in place of any other version."""
    package = name.partition(".")[0]
    spec = machinery.PathFinder.find_spec(package, [_folders[package]]) if package in _folders else None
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
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}
