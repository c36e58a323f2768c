"""Point every compiler's cache at a folder of our own, so that the user's are neither read nor written."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

FOLDERS = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "HELION_CACHE_DIR": "helion",
    "TORCH_EXTENSIONS_DIR": "extensions",
    "TILELANG_CACHE_DIR": "tilelang",
    "NUMBA_CACHE_DIR": "numba",
    "CUPY_CACHE_DIR": "cupy",
    "CUDA_CACHE_PATH": "cuda",
}

SWITCHES = {
    "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_BUNDLED_AUTOTUNE_REMOTE_CACHE": "0",
    "TORCH_DYNAMO_AUTOMATIC_DYNAMIC_REMOTE_PGO": "0",
    "CCACHE_DISABLE": "1",
}


def use(folder: Path) -> None:
    """Inductor's precompiled headers stay under the folder that was in use when Inductor was first imported."""
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    os.environ.update({name: str(folder / child) for name, child in FOLDERS.items()}, **SWITCHES)
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder / "tmp")


def count_files(folder: Path) -> int:
    return sum(len(files) for child in FOLDERS.values() for _, _, files in os.walk(folder / child))


def forget_compiled() -> None:
    """Drop what torch.compile holds in memory, lest a case reuse another's code or be compiled for dynamic shapes."""
    dynamo = sys.modules.get("torch._dynamo")
    if dynamo is not None:
        dynamo.reset()
        utils = sys.modules.get("torch._inductor.utils")
        clear = getattr(utils, "clear_caches", None) or getattr(utils, "clear_inductor_caches", None)
        if clear is not None:
            clear()
