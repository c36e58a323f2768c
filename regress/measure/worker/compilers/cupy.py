"""From version 14 on, CuPy reads `CUPY_CACHE_DIR` only once, as it is imported."""

from __future__ import annotations

import sys
from pathlib import Path

from .compiler import Compiler

_COMPILER = "cupy.cuda.compiler"


class Cupy(Compiler):
    module, title = "cupy", "CuPy"
    cache_folders = {"CUPY_CACHE_DIR": "cupy"}
    hooked_modules = (_COMPILER,)

    def use_cache(self, folder: Path) -> None:
        if backends := sys.modules.get("cupy.cuda._compiler_cache"):
            sys.modules[_COMPILER]._set_kernel_cache_backend(backends.DiskKernelCacheBackend(str(folder / "cupy")))
