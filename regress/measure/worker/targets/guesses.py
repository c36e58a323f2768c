"""Tell a check of a kernel's output, which does no harm, from a decision that rests on it.

When Python reads an unknown value it gets a *guess*. That value first matters in the innermost function on the stack
that also launches kernels, itself or through others. If the statement there only asserts, prints or returns the value,
the launches are those that a card would have seen. Otherwise they may not be, and the case is declined.
"""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import machinery
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..system import imports

_HAS_GUESSED = "__regress_has_guessed__"


class Place(NamedTuple):
    code: CodeType
    line: int
    offset: int  #: Of the instruction, which tells what comes first within a statement.


@dataclass
class _Seen:
    root: Path = field(default_factory=Path)
    guesses: dict[tuple[Place, ...], None] = field(default_factory=dict)  #: Stacks, each from its innermost frame.
    launches: set[Place] = field(default_factory=set)


_seen = _Seen()


def begin(root: Path) -> None:
    global _seen
    _seen = _Seen(root)


def note() -> None:
    """Python is being given a guess."""
    _seen.guesses[stack()] = None


def note_launch() -> None:
    _seen.launches.update(stack())


def has_guessed() -> bool:
    return bool(_seen.guesses)


def stack() -> tuple[Place, ...]:
    """The project's frames, the innermost first."""
    places = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if _is_own(frame.f_code.co_filename, _seen.root):
            places.append(Place(frame.f_code, frame.f_lineno, frame.f_lasti))
        frame = frame.f_back
    return tuple(places)


@functools.cache
def _is_own(file: str, root: Path) -> bool:
    return imports.is_project_code(Path(file), root)


def forgiving(check: Callable[..., object]) -> Callable[..., None]:
    """A library's comparison of arrays, which no longer fails once there has been a guess."""

    @functools.wraps(check)
    def forgive(*args: Any, **keywords: Any) -> None:
        try:
            check(*args, **keywords)
        except (AssertionError, RuntimeError):
            if not has_guessed():
                raise

    return forgive


def soften_assertions(files: Collection[Path]) -> None:
    """In these files, an `assert` still evaluates its condition, but no longer fails once there has been a guess."""
    usual = machinery.SourceFileLoader.source_to_code

    def source_to_code(loader: Any, data: Any, path: Any, *args: Any, **keywords: Any) -> CodeType:
        if Path(path) in files:
            data = ast.parse(data, path)
            for node in ast.walk(data):
                if isinstance(node, ast.Assert):
                    node.test = ast.BoolOp(ast.Or(), [node.test, ast.Call(ast.Name(_HAS_GUESSED, ast.Load()), [], [])])
            ast.fix_missing_locations(data)
        return usual(loader, data, path, *args, **keywords)

    vars(builtins)[_HAS_GUESSED] = has_guessed
    machinery.SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]


def decision() -> str | None:
    """The file and line of the first guess that may have changed what was launched."""
    launchers = {place.code for place in _seen.launches}
    for guess in _seen.guesses:
        for place in (each for each in guess if each.code in launchers):
            statement, scope = _statement_at(place)
            if statement is None or not _Uses(place, scope).is_harmless(statement, place.offset):
                return f"{Path(place.code.co_filename).relative_to(_seen.root)}:{place.line}"
            if not isinstance(statement, ast.Return):
                break
    return None


class _Uses:
    """Follows a value through the statements of one function."""

    def __init__(self, place: Place, scope: Sequence[ast.stmt]) -> None:
        self._launches = [each for each in _seen.launches if each.code is place.code]
        self._scope, self._followed = scope, set[str]()

    def is_harmless(self, statement: ast.stmt, offset: int = -1) -> bool:
        """`offset` is that of the instruction which read the value, if that is in this statement."""
        if _only_reports(statement):
            return isinstance(statement, ast.Assert) or not self._launches_after(statement, offset)
        if self._launches_after(statement, offset) or any(isinstance(n, ast.IfExp) for n in ast.walk(statement)):
            return False
        if isinstance(statement, (ast.Expr, ast.Return)):
            return True
        targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
        names = [each for target in targets for each in getattr(target, "elts", [target])]
        is_assignment = isinstance(statement, (ast.Assign, ast.AugAssign, ast.AnnAssign))
        return is_assignment and all(isinstance(each, ast.Name) and self._stays_harmless(each.id) for each in names)

    def _launches_after(self, statement: ast.stmt, offset: int) -> bool:
        return any(_spans(statement, each.line) and each.offset > offset for each in self._launches)

    def _stays_harmless(self, name: str) -> bool:
        if name in self._followed:
            return True
        self._followed.add(name)
        return all(self.is_harmless(each) for each in self._scope if name in _names_read(each))


def _only_reports(statement: ast.stmt) -> bool:
    """Whether it is an assertion, a `raise`, a call with a message, or an `if` that has nothing else."""
    if isinstance(statement, ast.If):
        return all(map(_only_reports, (*statement.body, *statement.orelse)))
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call) and statement.value.args:
        first = statement.value.args[0]
        return isinstance(first, ast.JoinedStr) or (isinstance(first, ast.Constant) and isinstance(first.value, str))
    return isinstance(statement, (ast.Assert, ast.Raise, ast.Pass))


@functools.cache
def _names_read(statement: ast.stmt) -> set[str]:
    """Without the statements inside it."""
    parts = (each for each in ast.iter_child_nodes(statement) if not isinstance(each, (ast.stmt, ast.ExceptHandler)))
    nodes = (node for part in parts for node in ast.walk(part))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


@functools.cache
def _statement_at(place: Place) -> tuple[ast.stmt | None, list[ast.stmt]]:
    """The innermost statement at that line, and all statements of its function. A lambda counts as a `return`."""
    module = _parsed(place.code.co_filename)
    outermost = [each for each in module.body if _spans(each, place.line)]
    around = [each for top in outermost for each in _statements(top) if _spans(each, place.line)]
    functions = [each for each in around if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef))]
    if not around:
        return None, []
    lambdas = [node for node in ast.walk(around[-1]) if isinstance(node, ast.Lambda)]
    is_lambda = lambdas and place.code.co_name == "<lambda>"
    statement = ast.copy_location(ast.Return(lambdas[0].body), lambdas[0]) if is_lambda else around[-1]
    return statement, list(_statements(functions[-1] if functions else module))


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    return (each for each in ast.walk(node) if isinstance(each, ast.stmt))


def _spans(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or statement.lineno)


@functools.cache
def _parsed(file: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(file)))
