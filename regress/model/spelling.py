"""One spelling for a parameter's value, whichever tool or spreadsheet wrote it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Final

#: Stands for a secret. In a benchmark's name, `{VARIABLE}` may follow.
MASK: Final = "***"

_NUMBER: Final = r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_IN_SHAPE: Final = re.compile(rf"(?<![\w.]){_NUMBER}(?![\w.])")
_SHAPE: Final = re.compile(r"[(\[][-+0-9.eE,()\[\] ]*[)\]]")
_ADDRESS: Final = re.compile(r" at 0x[0-9a-fA-F]+")
#: Python 3.10 is not Python 3.1.
_VERSION: Final = re.compile(r"(.*[_. -])?(version|ver|release|python|py|cuda|rocm|torch|triton|driver)", re.IGNORECASE)


def params(given: Mapping[str, str]) -> dict[str, str]:
    """`256.0` and `2.56e2` become `256`, in a shape too, `TRUE` becomes `True`, and memory addresses go."""
    return {name: text if _VERSION.fullmatch(name) else _value(text) for name, text in given.items()}


def without_addresses(text: str) -> str:
    """Python prints an object with its address, which differs in every process."""
    return _ADDRESS.sub("", text) if " at 0x" in text else text


def with_bare_masks(text: str) -> str:
    """`***{VARIABLE}` becomes `***`, which as a pattern also matches the name before it was masked."""
    return re.sub(r"(?<=\*\*\*)\{[^{}]*\}", "", text)


def _value(text: str) -> str:
    if _IN_SHAPE.fullmatch(text) or _SHAPE.fullmatch(text):
        return _IN_SHAPE.sub(_number, text)
    return text.title() if text.lower() in ("true", "false") else without_addresses(text)


def _number(written: re.Match[str]) -> str:
    number = Decimal(written[0])
    if abs(number) >= 10**18:  # More likely a hash than a size.
        return written[0]
    return str(int(number)) if number == int(number) else repr(float(number))
