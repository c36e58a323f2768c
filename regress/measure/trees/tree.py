"""One side's code, and the interpreter that runs it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Tree:
    name: str  #: `base` or `head`, which are as long as each other.
    root: Path
    cwd: Path  #: Where the user ran regress, within this tree.
    python: str
    scratch: Path
    environ: Mapping[str, str] = field(repr=False)
    other_root: Path | None = None  #: The other side's root.
    workspace: Path | None = None  #: The user's root, at which an editable install may point.
