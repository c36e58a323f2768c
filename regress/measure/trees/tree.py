"""One side's code, and the interpreter that runs it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from regress.measure.trees.dependencies.pins import Pin


@dataclass(frozen=True)
class Tree:
    name: str  #: `base` or `head`. Paths of equal length keep the two sides' memory layouts alike.
    root: Path
    cwd: Path  #: Where the user ran regress, within this tree.
    python: str
    scratch: Path
    environ: Mapping[str, str] = field(repr=False)
    other_root: Path | None = None  #: The other side's root.
    workspace: Path | None = None  #: The user's root, at which an editable install may point.
    pins: tuple[Pin, ...] = ()  #: The versions that this side asks for, and the other side does not.


def counterpart(path: Path, root: Path, other_root: Path) -> Path:
    """The same place in another tree. A path outside the project is the same for every tree."""
    return other_root / path.relative_to(root) if path.is_relative_to(root) else path
