"""The functions of a Python file, named alike by regress and by its workers."""

from __future__ import annotations

import ast
from collections.abc import Iterator

Definition = ast.FunctionDef | ast.AsyncFunctionDef


def outer_functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Each function that lies in no other, with a name such as `Class.method`. Several may have one name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield f"{prefix}{child.name}", child
        elif not isinstance(child, ast.expr):
            yield from outer_functions(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)


def body_start(function: Definition) -> int:
    """The place of its first statement after any docstring."""
    return int(ast.get_docstring(function, clean=False) is not None)
