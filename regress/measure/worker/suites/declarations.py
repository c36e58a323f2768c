"""Tell, without running a file, whether importing it would declare benchmarks.

A folder of benchmarks often holds scripts too, and importing one runs it. So names are followed through the source:
`regress.benchmark` is a *declaring* name, and so is any function, class or variable that mentions a declaring name,
in the file or in a helper module that it imports. A file is a suite if the code that runs at its import calls one, or
if it imports a private helper that is itself a suite.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..system.imports import INSTALLED
from .kind import Candidate, parsed
from .python_files import package_root

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef, ast.Assign, ast.AnnAssign)


@dataclass
class _Module:
    names: set[str] = field(default_factory=set)  #: Its declaring names, dotted where they lead into another module.
    declares: bool = False


def declares_benchmarks(candidate: Candidate) -> bool:
    folders = [candidate.path.parent, package_root(candidate.path), candidate.root / "src", candidate.root]
    search = tuple(dict.fromkeys([*folders, *map(Path, candidate.search_path)]))
    if b"sys.path" in candidate.source:  # It may put any folder that it names on the path.
        words = {node.value for node in ast.walk(candidate.tree or ast.Pass()) if isinstance(node, ast.Constant)}
        starts = [folder for folder in candidate.path.parents if folder.is_relative_to(candidate.root)]
        names = sorted(word for word in words if isinstance(word, str) and re.fullmatch(r"[\w./-]{1,80}", word))
        search += tuple(
            place for start in starts for name in (".", *names) if (place := start / name.lstrip("/")).is_dir()
        )
    return bool(candidate.source) and _Reader(search, candidate.places).read(candidate.path).declares


class _Reader:
    def __init__(self, search: Sequence[Path], places: Sequence[Path]) -> None:
        self._search, self._places = search, places
        self._read: dict[Path, _Module] = {}

    def read(self, file: Path) -> _Module:
        if file in self._read:  # Also ends a circle of imports.
            return self._read[file]
        module = self._read[file] = _Module()
        tree, imports = _parsed(file, file.stat().st_mtime_ns)
        for statement in imports:
            self._follow(statement, file, module)
        if tree is not None and (module.names or _imports_regress_by_name(tree)):
            module.names = _with_definitions(tree, module.names or {"benchmark"})
            module.declares |= any(_mentions(node, module.names) for node in _run_at_import(tree))
        return module

    def _follow(self, statement: ast.Import | ast.ImportFrom, file: Path, module: _Module) -> None:
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                found = self._imported(alias.name, self._search, module)
                module.names |= {f"{alias.asname or alias.name}.{name}" for name in found}
                if not alias.asname and alias.name.startswith("regress."):
                    module.names.add("regress.benchmark")
                continue
            search = file.parents[statement.level - 1 : statement.level] if statement.level else self._search
            home = statement.module or ""
            found = self._imported(home, search, module)
            found = found | {f"{alias.name}.{n}" for n in self._imported(f"{home}.{alias.name}", search, module)}
            for first, dot, rest in (name.partition(".") for name in found):
                if alias.name in (first, "*"):
                    module.names.add(f"{alias.asname or first}{dot}{rest}")

    def _imported(self, name: str, search: Sequence[Path], importer: _Module) -> set[str]:
        if name == "regress":
            return {"benchmark"}
        file = _find(name, tuple(search))
        if file is None:
            return set()
        helper = self.read(file)
        # A public file that is searched too is a suite in its own right, and its cases are not the script's.
        importer.declares |= helper.declares and (
            file.name[0] == "_" or not any(map(file.is_relative_to, self._places))
        )
        return helper.names


@cache
def _find(name: str, search: tuple[Path, ...]) -> Path | None:
    """The module's file. A library's is of interest only if it speaks of regress."""
    places = (folder.joinpath(*name.split(".")) for folder in search)
    files = (file for place in places for file in (place / "__init__.py", place.parent / f"{place.name}.py"))
    found = next((file for file in files if file.is_file()), None)
    is_library = found is not None and (INSTALLED.intersection(found.parts) or found.is_relative_to(_STANDARD))
    is_library = is_library or (found is not None and any(found.is_relative_to(f) for f in search if _has_packages(f)))
    return None if found and is_library and b"regress" not in found.read_bytes().replace(b"regression", b"") else found


@cache
def _has_packages(folder: Path) -> bool:
    """As after `pip install --target`."""
    return any(folder.glob("*.dist-info"))


_STANDARD = Path(ast.__file__).parent


@cache
def _parsed(file: Path, modified: int) -> tuple[ast.Module | None, list[ast.Import | ast.ImportFrom]]:
    tree = parsed(file.read_bytes())
    return tree, [node for node in _statements(tree) if isinstance(node, (ast.Import, ast.ImportFrom))] if tree else []


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _imports_regress_by_name(tree: ast.Module) -> bool:
    """As `importlib.import_module("regress")` does."""
    calls = (node.value for node in tree.body if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call))
    return any(isinstance(first, ast.Constant) and first.value == "regress" for call in calls for first in call.args)


def _with_definitions(tree: ast.Module, names: set[str]) -> set[str]:
    definitions = [node for node in _statements(tree) if isinstance(node, _DEFINITIONS)]
    while True:
        more = {
            name for node in definitions if _defined(node) - names and _spreads(node, names) for name in _defined(node)
        }
        if not more:
            return names
        names = names | more


def _defined(node: ast.AST) -> set[str]:
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        return {node.name}
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _spreads(node: ast.AST, names: set[str]) -> bool:
    """A function that is a benchmark does not thereby declare others."""
    decorators = getattr(node, "decorator_list", ())
    return any(_mentions(part, names) for part in ast.iter_child_nodes(node) if part not in decorators)


def _mentions(node: ast.AST, names: set[str]) -> bool:
    for each in ast.walk(node):
        if isinstance(each, (ast.Name, ast.Attribute)):
            dotted = ast.unparse(each)
            if dotted in names or ("benchmark" in names and dotted.endswith(".benchmark") and "regress" in dotted):
                return True
    return False


def _run_at_import(node: ast.AST) -> Iterator[ast.AST]:
    """The calls and decorators outside functions and outside `if __name__ == "__main__"`."""
    for child in ast.iter_child_nodes(node):
        yield from getattr(child, "decorator_list", ())
        if isinstance(child, ast.ClassDef):
            yield from (*child.bases, *child.keywords)
        if isinstance(child, ast.Call):
            yield child
        elif isinstance(child, ast.If) and ast.unparse(child.test) == "__name__ == '__main__'":
            yield from _run_at_import(ast.Module(child.orelse, []))
        elif not isinstance(child, (*_FUNCTIONS, ast.Lambda)):
            yield from _run_at_import(child)
