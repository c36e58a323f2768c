"""Point every compiler's cache at a folder of our own, so that the user's are neither read nor written."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from .known import COMPILERS, loaded

#: The CUDA driver's cache, and ccache, serve several compilers.
FOLDERS = {"CUDA_CACHE_PATH": "cuda"} | {k: v for each in COMPILERS.values() for k, v in each.cache_folders.items()}
SWITCHES = {"CCACHE_DISABLE": "1"} | {k: v for each in COMPILERS.values() for k, v in each.switches.items()}


def use(folder: Path) -> None:
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    os.environ.update({name: str(folder / child) for name, child in FOLDERS.items()}, **SWITCHES)
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder / "tmp")
    for compiler in loaded():
        compiler.use_cache(folder)


def count_files(folder: Path) -> int:
    return sum(len(files) for child in FOLDERS.values() for _, _, files in os.walk(folder / child))
