"""Name a call in a script by what it times and by the variables that led to it, never by its line or its turn."""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Iterator, Sequence
from pathlib import Path

from .kind import parsed

_LONGEST_TEXT = 60
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def name_of(function: object) -> str:
    """A lambda is known by its body, as in `add(x, y)`."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__code__", None)
    if code is None or code.co_name != "<lambda>":
        return str(getattr(function, "__name__", type(function).__name__))
    on_line = [n for n in _nodes(code.co_filename) if isinstance(n, ast.Lambda) and n.lineno == code.co_firstlineno]
    used = {*code.co_names, *code.co_freevars, *code.co_varnames, *code.co_consts} - {None}
    closest = min(on_line, key=lambda node: len(used ^ set(_words(node.body))), default=None)
    return "lambda" if closest is None else ast.unparse(closest.body)


def parameters_of(frames: Sequence[types.FrameType]) -> dict[str, object]:
    """The arguments of the running functions, and the variables of their loops, that have a short text."""
    return {name: text for name, value in _variables(frames) if (text := _plain(value)) is not None}


def unnamed_variables(frames: Sequence[types.FrameType]) -> dict[str, object]:
    """The others, so that only its position may tell the call from another."""
    return {name: value for name, value in _variables(frames) if value is not None and _plain(value) is None}


def _variables(frames: Sequence[types.FrameType]) -> Iterator[tuple[str, object]]:
    for frame in frames:
        arguments = inspect.getargvalues(frame)
        for name in [*arguments.args, *filter(None, [arguments.varargs]), *_loop_variables(frame)]:
            if name.isidentifier():
                yield name, arguments.locals.get(name)


def _words(body: ast.AST) -> Iterator[object]:
    for node in ast.walk(body):
        if isinstance(node, (ast.Name, ast.Attribute, ast.Constant)):
            yield (
                node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else node.value
            )


def _loop_variables(frame: types.FrameType) -> Iterator[str]:
    for node in _nodes(frame.f_code.co_filename):
        if not isinstance(node, ast.Lambda) and node.lineno <= frame.f_lineno <= (node.end_lineno or 0):
            loops: Sequence[ast.For | ast.comprehension] = [node] if isinstance(node, ast.For) else node.generators
            for loop in loops:
                names = [each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name)]
                is_counted = ast.unparse(loop.iter).startswith("enumerate(") and len(names) > 1
                yield from names[is_counted:]


def _plain(value: object) -> str | None:
    """Text that is the same in every process, where there is such."""
    if isinstance(value, (tuple, list)):
        parts = [_plain(each) for each in value]
        return f"({', '.join(map(str, parts))})" if parts and None not in parts else None
    if isinstance(value, dict):
        return _plain([f"{name}={text}" for name, each in value.items() if (text := _plain(each))])
    if isinstance(value, (int, float, str)) or type(value).__name__ in ("dtype", "device"):
        return str(value) if len(str(value)) <= _LONGEST_TEXT and not str(value).startswith("/") else None
    if inspect.isroutine(value):
        return None if value.__name__ == "<lambda>" else str(value.__name__)
    shape = getattr(value, "shape", None)
    return "x".join(map(str, shape)) or None if isinstance(shape, tuple) else None


@functools.cache
def _nodes(file: str) -> list[ast.Lambda | ast.For | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp]:
    tree = parsed(Path(file).read_bytes()) if Path(file).is_file() else None
    return (
        [node for node in ast.walk(tree) if isinstance(node, (ast.Lambda, ast.For, *_COMPREHENSIONS))] if tree else []
    )
