"""Import a suite's Python file, and hash a benchmark's source."""

from __future__ import annotations

import ast
import hashlib
import importlib
import importlib.util
import inspect
import os
import re
import sys
import textwrap
import types
from collections.abc import Callable
from functools import cache
from importlib import machinery
from pathlib import Path

from ..system import forking


def package_root(file: Path) -> Path:
    """The folder from which `file` is imported."""
    top = file.parent
    while (top / "__init__.py").is_file() and top.name.isidentifier():
        top = top.parent
    return top


def import_file(file: Path) -> types.ModuleType:
    top = package_root(file)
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


def run_in_copy(action: Callable[[], object]) -> None:
    """Run `action` in a fork, so that what it imports, and how it fails, leave this process as it is."""
    if child := forking.fork():
        os.waitpid(child, 0)
        return
    try:
        forking.die_with_parent()
        action()
    finally:
        os._exit(0)


@cache
def source_hash(function: Callable[..., object]) -> str | None:
    """A hash of the body that ignores comments, layout and the list of parameters."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    if isinstance(definition, ast.FunctionDef):
        definition.decorator_list = []
    return hashlib.sha256(ast.unparse(definition).encode()).hexdigest()[:16]
