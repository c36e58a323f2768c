"""Whether a shared library or a program was built from the project's sources."""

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

from regress.measure.shared.packages import INSTALLED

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

#: Never the project's, although no package manager may know them: Python's own, CUDA's, and a GPU driver's.
_PLATFORM: Final = re.compile(r"/(nix|System|usr/local/cuda[^/]*)/|.*/(lib-dynload/|libpython|libcuda|libnvidia)")
_DISTRIBUTION: Final = re.compile(r"/(usr(?!/local/)|s?bin|lib\w*)/")
_DPKG: Final = Path("/var/lib/dpkg/info")
#: A compiler's cache names its entries by a hash of their source, so that both sides may well share one.
_HASH: Final = re.compile(r"(?=[a-zA-Z]*\d)[a-zA-Z0-9]{32}")
_DEFINITION: Final = re.compile(rb"^\w[^\n(;=]*?\b(?!main\b)(\w{4,})\s*\([^;{}]*\)[^;{}]*\{", re.MULTILINE)
_LITERAL: Final = re.compile(rb'#\s*include.*|\'\\?"\'|"((?:[^"\\\n]|\\.)*)"')
#: Unrelated programs share short phrases, such as "out of memory" and "unsigned long".
_TEXT: Final = re.compile(rb"[ -~]{24,}")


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
    """For a file that no Python package owns: it was written in this job, or bears the marks of the sources."""
    path = Path(file)
    try:
        if path.stat().st_mtime_ns > start_ns:
            if not _HASH.search(file):
                return True
        elif _is_packaged(file):
            return False
        if _is_stripped_program(path) and _bears_text(path, sources):  # Nothing says which sources it lacks.
            return True
        # A header leaves no trace, so any file that may include it counts.
        suspects = sources if any(source.suffix in _HEADERS for source in changed) else changed
        return _bears_name(path, [source for source in suspects if source.suffix not in _HEADERS and source.is_file()])
    except (OSError, ValueError):
        return not path.exists() and not _is_packaged(file)  # A build has removed it since it was loaded.


def _is_packaged(file: str) -> bool:
    """`make install` may write beside the files of conda or dpkg, so their lists decide, where there are any."""
    if _PLATFORM.match(file):
        return True
    if prefix := next((folder for folder in Path(file).parents if (folder / "conda-meta").is_dir()), None):
        return os.fsencode(f'"{Path(file).relative_to(prefix)}"') in _joined(prefix / "conda-meta", "*.json")
    if not _DISTRIBUTION.match(file):
        return False
    listed = _joined(_DPKG, "*.list")  # It may name a file of /usr/lib as one of /lib.
    return not listed or os.fsencode(f"{file.removeprefix('/usr')}\n") in listed


@cache
def _joined(folder: Path, pattern: str) -> bytes:
    return b"".join(file.read_bytes() for file in folder.glob(pattern))


def _bears_name(library: Path, sources: Sequence[Path]) -> bool:
    """A library's symbols name its source files. A stripped one still names its functions."""
    if library.name.partition(".")[0].removeprefix("lib") in {source.stem for source in sources}:
        return True
    names = {os.fsencode(source.name) for source in sources}
    names.update(name for source in sources for name in _DEFINITION.findall(source.read_bytes()))
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(found[1] in names for found in re.finditer(rb"[\0/]([\w.-]{3,})(?=\0)", content))


def _is_stripped_program(path: Path) -> bool:
    return ".so" not in path.name and b".symtab\0" not in path.read_bytes()


def _bears_text(program: Path, sources: Sequence[Path]) -> bool:
    """It holds at least half of the phrases that one source quotes. Single words would match any compiler."""
    held = set(_TEXT.findall(program.read_bytes()))
    for source in filter(Path.is_file, sources):
        literals = b"\n".join(_LITERAL.findall(source.read_bytes()))
        texts = {text for text in _TEXT.findall(re.sub(rb"\\[nrt]", b"\n", literals)) if b" " in text.strip()}
        if texts and 2 * len(texts & held) >= len(texts):
            return True
    return False


@cache
def _owners(site: Path) -> dict[str, metadata.Distribution]:
    found = metadata.distributions(path=[str(site)])
    with_libraries = (each for each in found if ".so" in (each.read_text("RECORD") or ""))
    return {str(path): each for each in with_libraries for path in _files(each) if ".so" in path.name}


@cache
def _files(distribution: metadata.Distribution) -> list[metadata.PackagePath]:
    return distribution.files or []
