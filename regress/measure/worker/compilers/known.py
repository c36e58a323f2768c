"""The list of compilers."""

from __future__ import annotations

from pathlib import Path

from .compiler import CacheOnly, Compiler
from .helion import Helion
from .torch_compile import TorchCompile
from .triton import Triton

#: A compiler comes before those that it drives.
COMPILERS: dict[str, Compiler] = {
    compiler.module: compiler
    for compiler in (
        TorchCompile(),
        Helion(),
        Triton(),
        CacheOnly("jax", {}),
        CacheOnly("numba", {"NUMBA_CACHE_DIR": "numba"}),
        CacheOnly("cupy", {"CUPY_CACHE_DIR": "cupy"}),
        CacheOnly("tilelang", {"TILELANG_CACHE_DIR": "tilelang"}),
    )
}

_primed: set[str] = set()


def loaded() -> list[Compiler]:
    return [compiler for compiler in COMPILERS.values() if compiler.is_loaded()]


def can_be_primed(compiler: Compiler) -> bool:
    return type(compiler).prime is not Compiler.prime


def prime(name: str) -> None:
    if name not in _primed:
        COMPILERS[name].prime()
        _primed.add(name)
        forget()


def after_fork(folder: Path) -> None:
    for compiler in loaded():
        compiler.after_fork(folder)


def forget() -> None:
    for compiler in loaded():
        compiler.forget()
