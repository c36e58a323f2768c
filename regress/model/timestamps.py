"""Reads and writes the one form of time that runs carry: UTC, as `2026-01-31T12:00:00Z`."""

from __future__ import annotations

from datetime import datetime, timezone


def parse(text: str | None) -> datetime | None:
    """An ISO 8601 time in UTC, or None if `text` is none. A time without a zone is taken to be in UTC."""
    try:
        when = datetime.fromisoformat((text or "").replace("Z", "+00:00"))  # Python 3.10 does not know the Z.
        when = when.astimezone(timezone.utc) if when.tzinfo else when.replace(tzinfo=timezone.utc)
    except (ValueError, OverflowError):
        return None
    return when if when.year >= 1970 else None  # Go writes the year 1 for "no time".


def write(when: datetime) -> str:
    return when.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def now() -> str:
    return write(datetime.now(timezone.utc))
