"""Import a suite file and list its cases."""

from __future__ import annotations

import ast
import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
import textwrap
import types
from collections.abc import Callable, Collection
from functools import cache
from importlib import machinery
from pathlib import Path

from . import kernelbench, suite
from .suite import Declared


def load(file: Path, all_files: Collection[Path]) -> list[Declared]:
    """The cases that `file` declares. Those of another suite file, which it merely imports, are left to that file."""
    if (problem := kernelbench.load(file)) is not None:
        return problem
    start = len(suite.DECLARED)
    module = _import(file)
    found = []
    for index, declared in enumerate(suite.DECLARED):
        home = getattr(sys.modules.get(declared.set_up.__module__), "__file__", None)
        elsewhere = home is not None and Path(home).resolve() in all_files
        if declared.set_up.__module__ == module.__name__ or (index >= start and not elsewhere):
            found.append(declared)
    return found


def _import(file: Path) -> types.ModuleType:
    top = file.parent
    while (top / "__init__.py").is_file() and top.name.isidentifier():
        top = top.parent
    for folder in (top, file.parent):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # Last, so that `benchmarks/torch.py` hides nothing.
    if top != file.parent:
        parts = file.relative_to(top).with_suffix("").parts
        return importlib.import_module(".".join(part for part in parts if part != "__init__"))
    # Under a name of its own, since a suite is often named after the module that it measures.
    name = "regress_suite_" + re.sub(r"\W", "_", file.stem)
    while name in sys.modules:
        name += "_"
    near = machinery.PathFinder.find_spec(file.stem, [str(top)])
    kind = type(near.loader) if near and isinstance(near.loader, machinery.SourceFileLoader) else None
    loader = (kind or machinery.SourceFileLoader)(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def describe(declared: Declared, root: Path) -> dict[str, object]:
    source = None if declared.set_up.__module__ == kernelbench.__name__ else _source_hash(declared.set_up)
    return {"benchmark": declared.name, "params": labels(declared, root), "source": source}


def labels(declared: Declared, root: Path) -> dict[str, str]:
    """A path within the tree is known by its place there, since the sides have different roots."""
    return {name: label(value).replace(f"{root}/", "") for name, value in declared.params.items()}


def label(value: object) -> str:
    """A parameter's value as text that is the same in every process: no address, and no order of a set."""
    if inspect.isroutine(value) or inspect.isclass(value):
        return str(getattr(value, "__name__", value))
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(label, value))) + "}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


@cache
def _source_hash(function: Callable[..., object]) -> str | None:
    """A hash of the body that ignores comments, layout and the list of parameters."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    if isinstance(definition, ast.FunctionDef):
        definition.decorator_list = []
    return hashlib.sha256(ast.unparse(definition).encode()).hexdigest()[:16]
