"""Point every compiler's cache at a folder of our own, so that the user's are neither read nor written."""

from __future__ import annotations

import contextlib
import os
import tempfile
from itertools import islice
from pathlib import Path

from . import known
from .known import COMPILERS

#: The CUDA driver's cache, and ccache, serve several compilers.
FOLDERS = {"CUDA_CACHE_PATH": "cuda"} | {k: v for each in COMPILERS.values() for k, v in each.cache_folders.items()}
SWITCHES = {"CCACHE_DISABLE": "1"} | {k: v for each in COMPILERS.values() for k, v in each.switches.items()}
DEFAULTS = {k: v for each in COMPILERS.values() for k, v in each.defaults.items()}

_MOST_FOLDERS = 200  # At most so many folders of each place are searched.


def use(folder: Path) -> None:
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    os.environ.update({name: str(folder / child) for name, child in FOLDERS.items()}, **SWITCHES)
    os.environ.update({name: value for name, value in DEFAULTS.items() if name not in os.environ})
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder / "tmp")
    known.use_cache(folder)


def count_files(folder: Path) -> int:
    return sum(len(files) for child in FOLDERS.values() for _, _, files in os.walk(folder / child))


def written_elsewhere(since: float, root: Path) -> list[str]:
    """The usual places of caches, other than ours, that got a new file after the time `since`."""
    places = {
        Path(value): f"${name}"
        for name, value in os.environ.items()
        if "CACHE" in name.upper() and name not in (*FOLDERS, "XDG_CACHE_HOME", "PYTHONPYCACHEPREFIX") and value
    }
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises for a user without one)
    shared = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    for parent, pattern, label in ((shared, "*", "~/.cache/"), (home, ".*", "~/"), (root, "*cache*", "./")):
        with contextlib.suppress(OSError):
            places = {each: label + each.name for each in parent.glob(pattern) if each != shared} | places
    return sorted(label for place, label in places.items() if _has_grown(place, since))


def _has_grown(place: Path, since: float) -> bool:
    with contextlib.suppress(OSError):
        return any(Path(folder).stat().st_mtime >= since for folder, _, _ in islice(os.walk(place), _MOST_FOLDERS))
    return False
