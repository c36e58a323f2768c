"""Single values of other tools' files. A value of the wrong kind raises ValueError, which the registry words."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, Final

from regress.formats.io import json_text
from regress.model import timestamps

_DATE: Final = re.compile(
    r"(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d))?[.\d]*\s*(?:([+-])(\d\d):?(\d\d))?)?"
)
_MAX_COUNT: Final = 2**53


def number(value: Any) -> float:
    """Null becomes NaN, for the judge to refuse. Several tools write numbers as text."""
    if type(value) is float:
        return value
    if value is None:
        return math.nan
    if not isinstance(value, bool):
        try:
            return float(value)
        except (TypeError, ValueError):
            pass
    raise ValueError(f"{_excerpt(value)} stands where a number belongs")


def numbers(values: Any) -> tuple[float, ...]:
    listed = items(values)
    return tuple(listed) if set(map(type, listed)) == {float} else tuple(map(number, listed))


def optional(value: Any) -> float | None:
    return value if value is None or type(value) is float else number(value)


def count(value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value <= _MAX_COUNT):
        return value
    found = number(value)
    if not (0 <= found <= _MAX_COUNT and found.is_integer()):
        raise ValueError(f"{_excerpt(value)} stands where a count belongs")
    return int(found)


def items(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{_excerpt(value)} stands where a list belongs")
    return value


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json_text.stable(value)


def name(value: Any) -> str:
    if not (found := value if type(value) is str else text(value)).strip():
        raise ValueError("a result has no name")
    return found


def texts(members: Mapping[str, Any] | None) -> dict[str, str]:
    """The members that say something, as text."""
    return {key: text(value) for key, value in (members or {}).items() if value not in (None, "")}


def flatten(members: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in members.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else texts({prefix + key: value})
    return flat


def first(members: Mapping[str, Any], names: Iterable[str]) -> Any:
    return next((members[key] for key in names if members.get(key) not in (None, "")), None)


def interpreter(implementation: Any, version: Any) -> str:
    """`3.12.1` for CPython, and else as `PyPy 3.10.14`."""
    return text(version) if text(implementation).lower() in ("", "cpython") else f"{implementation} {text(version)}"


def moment(value: Any) -> str | None:
    """An ISO date, or seconds or milliseconds since 1970, as UTC. None where it is neither: a date decides nothing."""
    try:
        if date := _DATE.match(text(value)):
            year, month, day, hour, minute, second = (int(part or 0) for part in date.groups()[:6])
            offset = timedelta(hours=int(date[8] or 0), minutes=int(date[9] or 0))
            found = datetime(year, month, day, hour, minute, second) + (offset if date[7] == "-" else -offset)
        elif (since := float(value)) > 1e8:
            found = datetime.fromtimestamp(since / 1000 if since > 1e11 else since, timezone.utc)
        else:
            return None
    except (TypeError, ValueError, OverflowError, OSError):
        return None
    return timestamps.write(found.replace(tzinfo=timezone.utc)) if found.year >= 1970 else None


def _excerpt(value: Any) -> str:
    written = json_text.stable(value)
    return written if len(written) <= 40 else f"{written[:37]}..."
