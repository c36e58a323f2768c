"""Matches the lines of base's files with head's, so that a line is the same one although it has moved."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable
from contextlib import suppress
from difflib import SequenceMatcher
from typing import NamedTuple

#: Gives the lines of a file on base and on head, by its path. A file that is absent has none.
Read = Callable[[str], tuple[list[bytes], list[bytes]]]


class Place(NamedTuple):
    line: int  #: In head's file.
    edited: bool


class Lines:
    def __init__(self, read: Read) -> None:
        self._read = read
        self._files: dict[str, tuple[dict[int, Place], set[int]]] = {}
        self._functions: dict[str, list[range]] = {}

    def of_base(self, file: str, line: int) -> Place:
        """A line that is gone is put where it would be."""
        return self._diff(file)[0].get(line, Place(line, False))

    def of_head(self, file: str, line: int) -> Place:
        return Place(line, line in self._diff(file)[1])

    def edits(self, file: str) -> list[int]:
        """Head's lines that are new, or stand where one is gone."""
        moved, edited = self._diff(file)
        return sorted(edited | {place.line for place in moved.values() if place.edited})

    def edit_around(self, file: str, line: int) -> int | None:
        """The edit nearest to one of head's lines, within the function that holds it."""
        if not (edits := self.edits(file)):
            return None
        if file not in self._functions:
            self._functions[file] = _function_lines(b"\n".join(self._read(file)[1]))
        own = min((each for each in self._functions[file] if line in each), key=len, default=range(line, line + 1))
        return min(filter(own.__contains__, edits), key=lambda edit: abs(edit - line), default=None)

    def _diff(self, file: str) -> tuple[dict[int, Place], set[int]]:
        if file not in self._files:
            old, new = self._read(file)
            moved, edited = self._files[file] = {}, set()
            opcodes = SequenceMatcher(None, old, new).get_opcodes() if old != new else []
            for tag, start, end, first, last in opcodes:
                final = min(max(first + 1, last), len(new) or len(old))
                moved |= {n + 1: Place(min(first + 1 + n - start, final), tag != "equal") for n in range(start, end)}
                edited.update(range(first + 1, last + 1) if tag != "equal" else ())
        return self._files[file]


def _function_lines(source: bytes) -> list[range]:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        functions = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
        return [range(min(n.lineno for n in (f, *f.decorator_list)), (f.end_lineno or 0) + 1) for f in functions]
    return []
