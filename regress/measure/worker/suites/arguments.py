"""Recognise a case by its arguments, where its harness names it only by its position in a list."""

from __future__ import annotations

import functools
import hashlib
import inspect
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

#: Arguments may be whole data sets, and are read only this far.
_DEEPEST, _MOST_ITEMS, _MOST_VALUES = 5, 32, 2000


def digest(function: str, arguments: Mapping[Any, object], root: Path) -> str:
    """The same in every process and on both sides, for the same function with the same arguments."""
    text = f"{function} {_Reader().text(dict(arguments), _DEEPEST)}".replace(f"{root}/", "")
    return hashlib.sha256(re.sub(r" at 0x[0-9a-fA-F]+", "", text).encode(errors="replace")).hexdigest()[:16]


class _Reader:
    def __init__(self) -> None:
        self._left = _MOST_VALUES

    def text(self, value: object, depth: int) -> str:
        self._left -= 1
        try:
            return self._text(value, depth - 1) if depth and self._left > 0 else type(value).__name__
        except Exception:  # An unknown object may do anything when it is read.
            return type(value).__name__

    def _text(self, value: object, depth: int) -> str:
        kind = type(value).__name__
        if isinstance(value, (str, bytes)):
            return f"{len(value) > 1000 and len(value)} {value[:1000]!r}"
        if inspect.isfunction(value):  # A lambda is known by what it uses.
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = (value.__code__.co_names, value.__code__.co_consts) if value.__name__ == "<lambda>" else ()
            return f"{value.__name__} {self.text([*used, value.__defaults__, *cells], depth)}"
        if inspect.isclass(value) or inspect.isroutine(value) or inspect.ismodule(value) or inspect.iscode(value):
            return str(getattr(value, "__name__", kind))
        if isinstance(value, functools.partial):
            return self.text([value.func, value.args, value.keywords], depth)
        if isinstance(value, (set, frozenset)):
            return f"{len(value)} {sorted(self.text(each, 1) for each in value) if len(value) <= _MOST_ITEMS else ''}"
        if isinstance(value, (list, tuple, dict)):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return f"{len(value)} {[(self.text(k, 1), self.text(v, depth)) for k, v in islice(items, _MOST_ITEMS)]}"
        if isinstance(shape := getattr(value, "shape", None), tuple) and shape:  # Its values are often random.
            return f"{kind} {tuple(shape)} {getattr(value, 'dtype', '')}"
        if type(value).__repr__ is not object.__repr__:
            return repr(value)
        names = getattr(value, "__dict__", None) or getattr(value, "__slots__", ())
        return f"{kind} {self.text({name: getattr(value, name, None) for name in names}, depth)}"
