"""Tell a check of a kernel's output, which does no harm, from a decision that rests on it.

When Python reads an unknown value it gets a *guess*. That value first matters in the innermost function on the stack
that also launches kernels, itself or through others. If the value reaches no launch there, and no branch on it could
launch or leave the function, the launches are those that a card would have seen. Otherwise they may not be, and the
case is declined.
"""

from __future__ import annotations

import ast
import functools
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from ..system import imports
from . import statements
from .statements import Place

_IN_PLACE = re.compile(r"torch\.[\w.]*[^_]_")


@dataclass
class _Seen:
    root: Path = field(default_factory=Path)
    guesses: dict[tuple[Place, ...], None] = field(default_factory=dict)  #: Stacks, each from its innermost frame.
    launches: set[Place] = field(default_factory=set)
    #: For each call that was running at the last guess or invented figure, where it has been given one.
    given: dict[FrameType, set[Place]] | None = None


_seen = _Seen()


def begin(root: Path) -> None:
    global _seen
    _seen = _Seen(root)


def note() -> None:
    """Python is being given a guess."""
    if not _is_read_in_place():
        _seen.guesses[_give()] = None


def note_figure() -> None:
    """Python is being given an invented time or amount of memory. It excuses a check, and declines no case."""
    _give()


def note_launch() -> None:
    _seen.launches.update(stack())


def has_guessed() -> bool:
    return bool(_seen.guesses)


def has_invented() -> bool:
    """Whether there has been a guess or an invented figure."""
    return _seen.given is not None


def stack() -> tuple[Place, ...]:
    """The project's frames, the innermost first."""
    return tuple(map(_place, _own_frames()))


def excuses_assertion() -> bool:
    """Whether the `assert` that is failing now may have been given a guess or an invented figure.

    In the case's own function, any earlier one will do. In a function that it calls, the assertion may be validating
    arguments, so the value must lead to it, within that call or through its parameters.
    """
    frames = _own_frames()
    if _seen.given is None or len(frames) <= 1:
        return has_invented()
    for frame in frames:
        place, code = _place(frame), frame.f_code
        sources = statements.sources(place)
        if any(statements.at(each)[0] in sources for each in _seen.given.get(frame, set()) - {place}):
            return True
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] + code.co_freevars
        if all(statements.names_read(each).isdisjoint(parameters) for each in sources):
            break
    return False


def decision() -> str | None:
    """The file and line of the first guess that may have changed what was launched."""
    return _first_harmful(_seen.launches, counts_unseen=True)


def steers_launch() -> bool:
    """Whether the launch that was just noted may rest on a guess. If so, the case has a `decision` too."""
    return _first_harmful(stack(), counts_unseen=False) is not None


def _first_harmful(launches: Collection[Place], *, counts_unseen: bool) -> str | None:
    launchers = {place.code for place in _seen.launches}
    for guess in _seen.guesses:
        for place in (each for each in guess if each.code in launchers):
            statement, scope = statements.at(place)
            uses = _Uses([each for each in launches if each.code is place.code], scope, counts_unseen)
            if statement is None or not uses.is_harmless(statement, place.offset):
                return f"{Path(place.code.co_filename).relative_to(_seen.root)}:{place.line}"
            if not uses.is_returned:
                break
    return None


@dataclass
class _Uses:
    """Follows a value through the statements of one function."""

    launches: Sequence[Place]
    scope: Sequence[ast.stmt]
    counts_unseen: bool  #: Whether a launch that another value might have led to is harm too.
    is_returned: bool = False
    followed: set[str] = field(default_factory=set)

    def is_harmless(self, statement: ast.stmt, offset: int = -1) -> bool:
        """`offset` is that of the instruction which read the value, if that is in this statement."""
        if isinstance(statement, ast.Assert):
            return True
        self.is_returned |= isinstance(statement, ast.Return)
        offset = -1 if isinstance(statement, (ast.For, ast.While)) else offset  # A loop comes back to its start.
        if any(statements.spans(statement, each.line) and each.offset > offset for each in self.launches):
            return False
        if statements.may_leave(statement) or (self.counts_unseen and statements.may_launch(statement)):
            return False
        names = () if statements.is_check(statement) else statements.names_written(statement, self.scope)
        return all(name is not None and self._stays_harmless(name) for name in names)

    def _stays_harmless(self, name: str) -> bool:
        if name in self.followed:
            return True
        self.followed.add(name)
        return all(self.is_harmless(each) for each in self.scope if name in statements.names_read(each))


def _give() -> tuple[Place, ...]:
    """Note the places that a value may reach, and return them. It gets no further than a check."""
    before, places = _seen.given or {}, []
    _seen.given = {frame: before.get(frame, set()) for frame in _own_frames()}
    for frame, given in _seen.given.items():
        places.append(_place(frame))
        given.add(places[-1])
        if statements.is_check(statements.at(places[-1])[0]):
            break
    return tuple(places)


def _is_read_in_place() -> bool:
    """A function of torch that works in place, as an initialiser does, changes only values that are unknown anyway."""
    for frame in _frames():
        if _is_own(frame.f_code.co_filename, _seen.root):
            break
        if _IN_PLACE.fullmatch(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"):
            return True
    return False


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _own_frames() -> list[FrameType]:
    return [frame for frame in _frames() if _is_own(frame.f_code.co_filename, _seen.root)]


def _place(frame: FrameType) -> Place:
    return Place(frame.f_code, frame.f_lineno, frame.f_lasti)


@functools.cache
def _is_own(file: str, root: Path) -> bool:
    return imports.is_project_code(Path(file), root)
