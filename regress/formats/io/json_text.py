"""JSON in and out: documents found among log lines, clear errors, and output that diffs line by line."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Final

import orjson

from regress.formats.io import limits
from regress.model.errors import RegressError

#: A line that opens an object, or an array of objects. Log lines such as `[12:00] start` do not match.
_START: Final = re.compile(r'^[ \t]*(?:window\.BENCHMARK_DATA\s*=\s*)?(\{\s*(?:["}]|\Z)|\[\s*(?:\{|\]\s*\Z|\Z))', re.M)
_SPACE: Final = re.compile(r"[\s\ufeff]*")
_SURROGATE: Final = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_STRUCTURE: Final = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_BRACKET: Final = bytes.maketrans(b"{}", b"[]")
_DECODER: Final = json.JSONDecoder()
_compact: Final = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def documents(text: str, name: str) -> list[Any]:
    """Every JSON document that starts a line. Other lines are titles or logs, and are passed over."""
    found = []
    position = _next_start(text, 0) if not text.startswith("[[") else 0
    while position is not None:
        document, end = _decode(text, position, name)
        found.append(document)
        position = _next_start(text, end)
    return found


def opens(text: str) -> bool:
    """Whether `text` starts with a document that no line of text formats can follow: an indented or a long one."""
    first_line = text[:2000].lstrip().partition("\n")[0]
    return first_line.rstrip() in ("{", "[") or (len(first_line) > 1000 and _START.match(first_line) is not None)


def document(text: str, name: str) -> Any:
    """The one document that is the whole of `text`."""
    found, end = _decode(text, len(text) - len(text.lstrip()), name)
    if text[end:].strip():
        raise RegressError(f"{name}: has text after the end of its JSON. Restore it, or write it again.")
    return found


def _next_start(text: str, position: int) -> int | None:
    space = _SPACE.match(text, position)
    if position and space and text.startswith(('{"', "[{", "{\n", "[\n"), space.end()):
        return space.end()  # Files joined with `cat`.
    start = _START.search(text, position)
    return start.start(1) if start else None


def _decode(text: str, start: int, name: str) -> tuple[Any, int]:
    try:
        found, end = _parse(text, start)
    except RecursionError:
        raise _too_deep(name) from None
    except json.JSONDecodeError as error:
        cut = not any(map(text[error.pos :].__contains__, "]}")) or error.msg.startswith("Unterminated")
        state = "truncated" if cut else "damaged"
        raise RegressError(
            f"{name}: is {state} JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}. "
            "Check that the step that writes it finished, or write it again."
        ) from error
    except ValueError as error:
        raise RegressError(f"{name}: holds a number with too many digits. Write it again.") from error
    piece = text[start:end]
    if _is_too_deep(piece):
        raise _too_deep(name)
    if "\\" in piece and _SURROGATE.search(piece):  # Half a pair cannot be printed or written as UTF-8.
        found = json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace"))
    return found, end


def _parse(text: str, start: int) -> tuple[Any, int]:
    """orjson is twice as fast on the usual file of one document. It takes no NaN, and no lines after the end."""
    if start == 0:
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text), len(text)
    return _DECODER.raw_decode(text, start)


def _is_too_deep(valid: str) -> bool:
    if "\\" in valid:
        valid = valid.replace("\\\\", "").replace('\\"', "")
    marks = valid.encode().translate(_ONE_BRACKET, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    for _ in range(limits.MAX_DEPTH):  # Each pass takes off the innermost level.
        brackets = brackets.replace(b"[]", b"")
        if not brackets:
            return False
    return True


def _too_deep(name: str) -> RegressError:
    return RegressError(
        f"{name}: nests deeper than the limit of {limits.MAX_DEPTH} levels. Check that it is the result file."
    )


def compact(value: object) -> str:
    """JSON on one line, with null for NaN and the infinities."""
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # Half a surrogate pair, a huge integer, or a subclass of float or tuple.
        return stable(value)


def stable(value: object) -> str:
    """As `compact`, but in bytes that no library upgrade changes: a stored run is known by its content."""
    try:
        return _compact(value)
    except ValueError:
        return _compact(_finite(value))


def _finite(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value


def array(items: Iterable[object], write: Callable[[object], str] = compact) -> str:
    """An array with one item a line."""
    body = ",\n".join(map(write, items))
    return f"[\n{body}\n]" if body else "[]"


def object_by_lines(members: Mapping[str, str]) -> str:
    """An object with one member a line, from values that are JSON already."""
    return "{\n" + ",\n".join(f"{compact(key)}: {value}" for key, value in members.items()) + "\n}"


def require_finite(value: object) -> None:
    """Raise ValueError if NaN or an infinity is anywhere in `value`. Python's parser lets both in."""
    _compact(value)
