"""Whether a shared library was built from the project's sources."""

from __future__ import annotations

import json
import mmap
import os
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Final
from urllib.parse import unquote, urlparse

from regress.measure.worker.system.imports import INSTALLED

_HEADERS: Final = frozenset({".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl", ".pxd", ".pxi"})
SOURCES: Final = _HEADERS | {
    ".c",
    ".cc",
    ".cpp",
    ".cu",
    ".cxx",
    ".f",
    ".f90",
    ".hip",
    ".mm",
    ".pyx",
    ".rs",
    ".S",
    ".zig",
}

_SYSTEM: Final = re.compile(r"/(usr(?!/local/lib/[^/]+$)|lib\w*|nix|System)/|.*/(lib-dynload/|libpython)")
#: A compiler's cache names its entries by a hash of their source, so that both sides may well share one.
_HASH: Final = re.compile(r"(?=[a-zA-Z]*\d)[a-zA-Z0-9]{32}")
_DEFINITION: Final = re.compile(rb"^\w[^\n(;=]*?\b(?!main\b)(\w{4,})\s*\([^;{}]*\)[^;{}]*\{", re.MULTILINE)


def distribution_of(file: str) -> metadata.Distribution | None:
    site = next((folder for folder in Path(file).parents if folder.name in INSTALLED), None)
    return _owners(site).get(str(Path(file).relative_to(site))) if site else None


def is_install_of(distribution: metadata.Distribution, roots: Sequence[Path], modules: Container[str]) -> bool:
    """It was installed from one of `roots`, or most of its Python files are among the project's `modules`."""
    with suppress(ValueError, KeyError, TypeError):
        url = urlparse(json.loads(distribution.read_text("direct_url.json") or "")["url"])
        source = Path(unquote(url.path)).resolve()
        if url.scheme == "file" and source.is_dir() and any(map(source.is_relative_to, roots)):
            return True
    names = [
        ".".join(p.with_suffix("").parts).removesuffix(".__init__") for p in _files(distribution) if p.suffix == ".py"
    ]
    return 2 * sum(name in modules for name in names) > len(names)


def is_build_of(file: str, changed: Sequence[Path], sources: Sequence[Path], start_ns: int) -> bool:
    """For a library that no package owns: it was written in this job, or bears the name of a changed source."""
    path = Path(file)
    try:
        if path.stat().st_mtime_ns > start_ns:
            if not _HASH.search(file):
                return True
        elif _SYSTEM.match(file) or any((folder / "conda-meta").is_dir() for folder in path.parents):
            return False
        # A header leaves no trace, so any file that may include it counts.
        suspects = sources if any(source.suffix in _HEADERS for source in changed) else changed
        return _bears_name(path, [source for source in suspects if source.suffix not in _HEADERS and source.is_file()])
    except (OSError, ValueError):
        return not path.exists() and not _SYSTEM.match(file)  # A build has removed it since it was loaded.


def _bears_name(library: Path, sources: Sequence[Path]) -> bool:
    """A library's symbols name its source files. A stripped one still names its functions."""
    if library.name.partition(".")[0].removeprefix("lib") in {source.stem for source in sources}:
        return True
    names = {os.fsencode(source.name) for source in sources}
    names.update(name for source in sources for name in _DEFINITION.findall(source.read_bytes()))
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(found[1] in names for found in re.finditer(rb"[\0/]([\w.-]{3,})(?=\0)", content))


@cache
def _owners(site: Path) -> dict[str, metadata.Distribution]:
    found = metadata.distributions(path=[str(site)])
    with_libraries = (each for each in found if ".so" in (each.read_text("RECORD") or ""))
    return {str(path): each for each in with_libraries for path in _files(each) if ".so" in path.name}


@cache
def _files(distribution: metadata.Distribution) -> list[metadata.PackagePath]:
    return distribution.files or []
