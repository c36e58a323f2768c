"""Helion generates Triton code, which then takes the usual way."""

from __future__ import annotations

from pathlib import Path

from ...wire import Target


def install(target: Target, root: Path, scratch: Path) -> None:
    pass
