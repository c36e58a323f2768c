"""A row's two profiles as one tree of calls, and the total of each function over all its callers.

Time is counted as for causes: a function of the project owns the time of the libraries that it calls. Where the report
has a figure for a function, that figure holds here too. All figures are shares of base's whole call.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from regress.judge.explain.causes import function_of
from regress.judge.explain.native import NATIVE_CODE
from regress.model.causes import Cause, Stack
from regress.report.profiles.rows import Profiled


class Name(NamedTuple):
    file: str
    name: str
    is_library: bool


#: The outermost function first. Lines are left out, since they move.
_Path = tuple[Name, ...]


@dataclass
class Function:
    base: float = 0.0  #: With what it calls.
    change: float = 0.0  #: With what it calls.
    own_change: float = 0.0
    callers: set[Name] = field(default_factory=set)
    is_cause: bool = False  #: `own_change` is the report's.


@dataclass
class Box:
    """A function under one path of callers, with what it calls."""

    change: float = 0.0
    width: float = 0.0  #: Each path counts with its slower side, so what vanished shows as well.
    children: dict[Name, Box] = field(default_factory=dict)


def call_tree(row: Profiled) -> tuple[Box, dict[Name, Function]]:
    shares = _shares(row)
    reported = _reported(row)
    root, functions = Box(), dict[Name, Function]()
    for path, change in _changes(shares, reported):
        width = max(shares[path])
        for box in (root, *_boxes(root, path)):
            box.change += change
            box.width += width
        for name in dict.fromkeys(path):  # A function that recurs counts once.
            function = functions.setdefault(name, Function(is_cause=name in reported))
            function.base += shares[path][0]
            function.change += change
        for caller, name in pairwise(path):
            functions[name].callers.add(caller)
        for name in {*path[-1:], *filter(None, [_owner(path)])}:
            functions[name].own_change += change
    return root, functions


def _boxes(box: Box, path: _Path) -> Iterator[Box]:
    for name in path:
        box = box.children.setdefault(name, Box())
        yield box


def _shares(row: Profiled) -> dict[_Path, list[float]]:
    """The time of each path on base and on head."""
    total, shares = sum(row.base.values()), dict[_Path, list[float]]()
    for side, stacks in enumerate((row.base, row.head)):
        for stack, seconds in stacks.items():
            shares.setdefault(_path(stack), [0.0, 0.0])[side] += seconds / total
    return {path: sides for path, sides in shares.items() if any(sides)}


def _path(stack: Stack) -> _Path:
    path: list[Name] = []
    for frame in stack:
        name = Name(*(function_of(frame) or ("", "")), frame.is_library)
        if name.name == frame.name or path[-1:] != [name]:  # A comprehension is a part of its function.
            path.append(name)
    return tuple(path)


def _owner(path: _Path) -> Name | None:
    return next((name for name in reversed(path) if not name.is_library), None)


def _changes(shares: dict[_Path, list[float]], reported: dict[Name, float]) -> Iterator[tuple[_Path, float]]:
    """Where the profiles' mean differs from a reported figure, the function's paths share the difference by time."""
    owned: dict[Name | None, list[_Path]] = {}
    for path in shares:
        owned.setdefault(_owner(path), []).append(path)
    for owner, paths in owned.items():
        changes = [shares[path][1] - shares[path][0] for path in paths]
        excess = sum(changes) - reported[owner] if owner and owner in reported else 0.0
        time = sum(max(shares[path]) for path in paths)
        for path, change in zip(paths, changes, strict=True):
            yield path, change - excess * max(shares[path]) / time


def _reported(row: Profiled) -> dict[Name, float]:
    """The sum of the causes that lie in each function."""
    found: dict[Name, float] = {}
    for cause in row.result.causes:
        if cause.change is not None and (name := _function_with(cause, row)):
            found[name] = found.get(name, 0.0) + cause.change
    return found


def _function_with(cause: Cause, row: Profiled) -> Name | None:
    """Native code lies in its caller, and an operator in the function that has its line, but for a backward pass."""
    if cause.name == NATIVE_CODE:
        names = {name for stack in row.head for name in _path(stack) if not name.is_library}
        callers = [name for name in names if (cause.detail or "").endswith(f"called from {name.name}")]
        return callers[0] if len(callers) == 1 else None
    if cause.kind == "function":
        return Name(cause.file or "", cause.name, is_library=False)
    if cause.kind != "operator" or cause.line is None or (cause.detail or "").startswith("backward"):
        return None
    frames = (frame for stack in row.head for frame in stack if frame.file == cause.file and not frame.is_library)
    above = [frame for frame in frames if frame.line and frame.line <= cause.line]
    return _path((max(above, key=lambda frame: frame.line or 0),))[0] if above else None
