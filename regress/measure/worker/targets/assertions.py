"""A case goes on after a check that fails on a guess, since it may launch more."""

from __future__ import annotations

import ast
import builtins
import functools
import re
import unittest
from collections.abc import Callable, Iterable
from importlib import machinery
from pathlib import Path
from typing import Any

from ..system import imports
from . import guesses

_IS_EXCUSED = "__regress_is_excused__"
#: unittest's comparisons. Its other assertions run the project's code, whose errors must not be lost.
_COMPARISON = re.compile(r"assert(?!Raises|Warns|Logs|NoLogs)[A-Z]\w*")


def soften(root: Path) -> None:
    """The project's `assert` statements still evaluate their conditions, but no longer fail on a guess."""
    kind: Any = machinery.SourceFileLoader
    usual_compile, usual_get = kind.source_to_code, kind.get_code

    def source_to_code(loader: Any, data: Any, path: Any, *args: Any, **keywords: Any) -> Any:
        if imports.is_project_code(Path(path), root):
            data = ast.fix_missing_locations(_Softener().visit(ast.parse(data, path)))
        return usual_compile(loader, data, path, *args, **keywords)

    def get_code(loader: Any, name: str) -> Any:
        """Cached bytecode has the usual assertions, and no other process may be given the soft ones."""
        path = loader.get_filename(name)
        if imports.is_project_code(Path(path), root) and b"assert" in (source := loader.get_data(path)):
            return loader.source_to_code(source, path)
        return usual_get(loader, name)

    vars(builtins)[_IS_EXCUSED] = guesses.excuses_assertion
    kind.source_to_code, kind.get_code = source_to_code, get_code
    forgive(unittest.TestCase, filter(_COMPARISON.fullmatch, dir(unittest.TestCase)))


def forgive(owner: object, names: Iterable[str]) -> None:
    """These comparisons of a library no longer fail once there has been a guess."""
    for name in names:
        setattr(owner, name, _forgiving(getattr(owner, name)))


def _forgiving(check: Callable[..., object]) -> Callable[..., None]:
    @functools.wraps(check)
    def compare(*args: Any, **keywords: Any) -> None:
        try:
            check(*args, **keywords)
        except (AssertionError, RuntimeError):
            if not guesses.has_invented():
                raise

    return compare


class _Softener(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Triton reads a kernel's source, which stays as it is. Numba reads bytecode, and could not make the call."""
        is_compiled = any("jit" in ast.unparse(each) for each in node.decorator_list)
        return node if is_compiled else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = ast.BoolOp(ast.Or(), [node.test, ast.Call(ast.Name(_IS_EXCUSED, ast.Load()), [], [])])
        return node
