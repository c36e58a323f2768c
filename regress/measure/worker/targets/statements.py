"""Read from the project's source what a statement does with a value."""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import re
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import NamedTuple

from ..system import imports

#: Functions of these libraries, and unittest's assertions, launch no Triton kernel.
_LIBRARY_CALL = re.compile(r"(torch|np|numpy|math|pytest)(\.testing)?\.\w+|self\.assert\w+")
#: A call that prints or logs a text.
_MESSAGE = re.compile(r"""(?i)[\w.]*(print|log|warn)[\w.]*\(f?['"]""")
_LEAVING = (ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom)


class Place(NamedTuple):
    code: CodeType
    line: int
    offset: int  #: Of the instruction, which tells what comes first within a statement.


@functools.cache
def at(place: Place) -> tuple[ast.stmt | None, list[ast.stmt]]:
    """The innermost statement at that line, and all statements of its function. A lambda counts as a `return`."""
    module = _parsed(place.code.co_filename)
    outermost = [each for each in module.body if spans(each, place.line)]
    around = [each for top in outermost for each in _statements(top) if spans(each, place.line)]
    functions = [each for each in around if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef))]
    if not around:
        return None, []
    # A branch that is written on one line counts as a whole.
    branches = (each for each in around if isinstance(each, (ast.If, ast.While)) and each.lineno == place.line)
    statement = next(branches, around[-1])
    lambdas = [node for node in ast.walk(around[-1]) if isinstance(node, ast.Lambda)]
    if lambdas and place.code.co_name == "<lambda>":
        statement = ast.copy_location(ast.Return(lambdas[0].body), lambdas[0])
    return statement, list(_statements(functions[-1] if functions else module))


def spans(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or statement.lineno)


@functools.cache
def is_check(statement: ast.stmt | None) -> bool:
    """Whether it is an assertion, or an `if` that can only fail."""
    if isinstance(statement, ast.If):
        return _fails(statement.body) and not statement.orelse
    return isinstance(statement, ast.Assert)


def may_leave(statement: ast.stmt) -> bool:
    """Whether one of its branches may skip the statements after it, other than by failing."""
    return any(isinstance(node, _LEAVING) for branch in _branches(statement) for node in ast.walk(branch))


def may_launch(statement: ast.stmt) -> bool:
    """Whether one of its branches, taken or not, has a call that could launch a kernel."""
    return any(map(_may_launch, _branches(statement)))


@functools.cache
def names_read(statement: ast.stmt) -> set[str]:
    """Without the statements inside it, and without a container whose item it only sets."""
    parts = (each for each in ast.iter_child_nodes(statement) if not isinstance(each, (ast.stmt, ast.ExceptHandler)))
    filled = {each.value for each in _targets(statement) if isinstance(each, ast.Subscript)}
    nodes = (node for part in parts for node in ast.walk(part) if node not in filled)
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def names_written(statement: ast.stmt, scope: Sequence[ast.stmt]) -> set[str | None]:
    """With the statements inside it. None stands for a place that other functions may read, such as an attribute."""
    containers = {name for each in scope if isinstance(each, ast.Assign) for name in _new_containers(each)}
    shared = {name for each in scope if isinstance(each, (ast.Global, ast.Nonlocal)) for name in each.names}

    def name_of(target: ast.AST) -> str | None:
        if isinstance(target, ast.Subscript) and ast.unparse(target.value) in containers:
            target = target.value
        return target.id if isinstance(target, ast.Name) and target.id not in shared else None

    return set(map(name_of, _targets(statement)))


def sources(place: Place) -> set[ast.stmt]:
    """The statement at that place, the branches around it, and those of its function that give them their values."""
    statement, scope = at(place)
    branches = (each for each in scope if isinstance(each, (ast.If, ast.For, ast.While)))
    found: set[ast.stmt] = {each for each in branches if spans(each, place.line)}
    new = found | {statement} if statement else found
    while new:
        found = found | new
        names = {name for each in new for name in names_read(each)}
        new = {each for each in scope if names & _names_changed(each)} - found
    return found


@functools.cache
def _names_changed(statement: ast.stmt) -> set[str]:
    """Those that it assigns to, wholly or in part, and those that it appends to."""
    appends = (node for node in ast.walk(statement) if isinstance(node, ast.Attribute) and node.attr == "append")
    changed = () if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)) else (*_targets(statement), *appends)
    return {node.id for each in changed for node in ast.walk(each) if isinstance(node, ast.Name)}


def _new_containers(statement: ast.Assign) -> Iterator[str]:
    """The names to which it gives a new list or dictionary."""
    sides = (each.elts if isinstance(each, ast.Tuple) else [each] for each in (statement.targets[0], statement.value))
    for target, value in zip(*sides, strict=False):
        if isinstance(value, (ast.Dict, ast.List)):
            yield ast.unparse(target)


def _targets(node: ast.AST) -> Iterator[ast.AST]:
    """What it assigns to. A comprehension's variables are its own."""
    if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
        yield node
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _targets(child)


def _branches(statement: ast.stmt) -> Iterator[ast.AST]:
    """The parts that run for some values only. A block that ends in a failure is left out: no passing test runs it."""
    for _, part in ast.iter_fields(statement):
        for each in part if isinstance(part, list) else [part]:
            if isinstance(each, ast.expr):
                choices = (node for node in ast.walk(each) if isinstance(node, ast.IfExp))
                yield from (arm for choice in choices for arm in (choice.body, choice.orelse))
            elif isinstance(each, ast.AST) and not (isinstance(each, ast.stmt) and _fails(part)):
                yield each


def _fails(block: Sequence[ast.stmt]) -> bool:
    last = block[-1]
    is_failure = isinstance(last, ast.Raise) or re.match(r"(\w+\.)?fail\(|assert False\b", ast.unparse(last))
    return bool(is_failure) and not any(isinstance(node, _LEAVING) for each in block for node in ast.walk(each))


def _may_launch(node: ast.AST) -> bool:
    if isinstance(node, ast.Raise) or (isinstance(node, ast.Call) and _MESSAGE.match(ast.unparse(node))):
        return False
    if isinstance(node, ast.Call) and not _is_library_call(node):
        return True
    return any(map(_may_launch, ast.iter_child_nodes(node)))


def _is_library_call(call: ast.Call) -> bool:
    """Whether it calls a builtin, a library's function, or a tensor's method without arguments, as in `x.abs()`."""
    name, method = ast.unparse(call.func), getattr(call.func, "attr", "")
    is_tensors = not call.args and method != "backward" and hasattr(imports.members("torch").get("Tensor"), method)
    return is_tensors or hasattr(builtins, name) or bool(_LIBRARY_CALL.fullmatch(name))


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    return (each for each in ast.walk(node) if isinstance(each, ast.stmt))


@functools.cache
def _parsed(file: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(file)))
