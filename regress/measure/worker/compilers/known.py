"""The list of compilers."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..caveats import warn
from . import spans
from .compiler import CacheOnly, Compiler
from .cupy import Cupy
from .helion import Helion
from .hooks import AfterImport
from .jax import Jax
from .numba import Numba
from .torch_compile import TorchCompile
from .triton import Triton
from .warp import Warp

_T = TypeVar("_T")

#: A compiler comes before those that it drives.
COMPILERS: dict[str, Compiler] = {
    compiler.module: compiler
    for compiler in (
        TorchCompile(),
        Helion(),
        Triton(),
        Jax(),
        Numba(),
        Warp(),
        Cupy(),
        CacheOnly("tilelang", {"TILELANG_CACHE_DIR": "tilelang", "TILELANG_TMP_DIR": "tmp-tilelang"}),
        CacheOnly("cutlass", {"CUTE_DSL_CACHE_DIR": "cute"}),
    )
}

_primed: set[str] = set()
_attached: set[str] = set()
_folder = Path()  #: The caches that are in use now lie here.


def loaded() -> list[Compiler]:
    return [compiler for compiler in COMPILERS.values() if compiler.is_loaded()]


def can_be_primed(compiler: Compiler) -> bool:
    return type(compiler).prime is not Compiler.prime


def prime(name: str, *, cold: bool = True) -> None:
    """`cold` is false where no compile time is measured, and later compiles only have to find their caches."""
    if name not in _primed:
        COMPILERS[name].prime(cold)
        _primed.add(name)
        forget()


def use_cache(folder: Path) -> None:
    """The first folder that a process is given also keeps the files that all its cases share."""
    global _folder
    _folder = folder
    if _FINDER not in sys.meta_path:
        sys.meta_path[:0] = [_FINDER, _SPAN_FINDER]
        after_fork(folder)
    _attach()
    for compiler in loaded():
        attempt(partial(compiler.use_cache, folder))


def after_fork(folder: Path) -> None:
    for compiler in COMPILERS.values():
        compiler.after_fork(folder)


def forget() -> None:
    for compiler in loaded():
        compiler.forget()


def attempt(read: Callable[[], _T], failed: Callable[[], None] = lambda: None) -> _T | None:
    """Run something that reads private parts of another project. If it fails, give a caveat and return None."""
    try:
        return read()
    except Exception as error:
        failed()
        said = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
        warn("probe_failed", f"A probe failed, so the explanation is incomplete ({said}).")
        return None


def _attach(imported: str | None = None) -> None:
    """Attach to the module that has just been `imported`, or else to all that are loaded."""
    names = [imported] if imported else list(_HOOKED)
    for name in names:
        if name not in _attached and sys.modules.get(name) is not None:
            _attached.add(name)
            attempt(partial(_HOOKED[name].attach, sys.modules[name]))
    if imported and _HOOKED[imported].is_loaded():  # The suite may have set a variable to its own cache.
        attempt(partial(_HOOKED[imported].use_cache, _folder))


_HOOKED = {name: compiler for compiler in COMPILERS.values() for name in compiler.hooked_modules}
_FINDER = AfterImport(list(_HOOKED), _attach)
_ENTRY_POINTS = {name: names for compiler in COMPILERS.values() for name, names in compiler.entry_points.items()}
_SPAN_FINDER = AfterImport(list(_ENTRY_POINTS), lambda name: spans.follow(sys.modules[name], _ENTRY_POINTS[name]))
