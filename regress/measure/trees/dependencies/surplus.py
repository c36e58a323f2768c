"""The packages that a side finds only because the other side requires them.

Code may take another path where it finds one, as with an optional accelerator.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Final

from regress.measure.record import BASE, HEAD
from regress.measure.trees.dependencies.declared import Declared
from regress.measure.trees.dependencies.installed import Installed, Package

_PROSE: Final = (".md", ".rst")


def surplus(side: str, declared: Declared, installed: Installed, own_installs: Collection[str]) -> list[Package]:
    """A change may also declare a package that was needed all along, so any sign of that keeps it.

    `own_installs` name the installs of the project, whose metadata may be the other side's.
    """
    theirs = declared.required_only_by(HEAD if side == BASE else BASE, installed)
    found = {name for name in theirs if name in installed.by_name and name not in own_installs}
    found = {name for name in found if not _is_wanted(installed.by_name[name], side, declared)}
    staying = installed.by_name.keys() - found - set(own_installs)
    while found and staying:
        staying = found & {pin.name for name in staying for pin in installed.by_name[name].needs(installed.python)}
        found -= staying
    return [package for package in installed.every if package.name in found]


def _is_wanted(package: Package, side: str, declared: Declared) -> bool:
    """The side names it where it might be installed, as in a workflow, or imports it with no way to do without.

    Head's imports count for base too, which runs head's suite.
    """
    named = (PurePosixPath(file) for file, _ in declared.files_with(side, [package.name]))
    if any(file.name == "setup.py" or file.suffix not in (".py", *_PROSE) for file in named):
        return True
    modules = {part.parts[0].partition(".")[0] for part in package.modules}
    files = (found for each in {side, HEAD} if modules for found in declared.files_with(each, modules))
    return any(modules.intersection(_sure_imports(source)) for file, source in files if file.endswith(".py"))


def _sure_imports(source: bytes) -> Iterator[str]:
    """The top-level modules that are imported outside any `try` with a handler."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            waiting: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError, RecursionError):  # It is for a newer Python, so every word may be an import.
        yield from source.decode(errors="replace").replace(".", " ").split()
        return
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
        elif not (isinstance(node, ast.Try) and node.handlers):
            waiting += ast.iter_child_nodes(node)
