"""Products: the files that were made from the project's sources, by its build, its generators or its own JIT."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Final
from urllib.parse import unquote, urlparse

from regress.measure.shared.packages import distribution_of, recorded_files, site_of
from regress.measure.trees.sources import Sources

#: The machine's and Python's own, the hooks of an environment, and what says only which version is installed.
_NEVER: Final = re.compile(
    r"/(proc|sys|dev|etc|run|nix|System|usr/local/cuda[^/]*)/.*|.*/(\.git/.*|libpython[^/]*|bin/python[\d.]*t?)"
    r"|.*/lib(64)?/python[\d.]+t?/(?!(site|dist)-packages/).*|.*\.pyc|.*\.(dist|egg)-info/(?!entry_points\.txt).*"
    r"|.*/([^/]*editable[^/]*|_virtualenv|sitecustomize|_*(scm_)?version_*)\.py"
)
_SYSTEM: Final = re.compile(r"/(usr(?!/local/)|s?bin|lib\w*)/")
_DPKG: Final = Path("/var/lib/dpkg/status")
#: A cache that names its entries by a hash of their source may well serve both sides.
_HASH: Final = re.compile(r"(?=[a-zA-Z]*\d)[a-zA-Z0-9]{32}|(?=\d*[a-f])[0-9a-f]{16}")
#: ELF, and Mach-O.
NATIVE_STARTS: Final = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
#: A file's time may lag the clock by one tick of the kernel.
TICK_NS: Final = 10_000_000


class Made(Enum):
    """When a product was made."""

    BEFORE_THE_JOB = 1
    BY_SETUP = 2
    AT_RUN_TIME = 3  #: In this job or an earlier one, and kept in a cache.


class Products:
    def __init__(self, scratch: Path) -> None:
        """`scratch` is the job's folder, which was made as the job began."""
        self._start_ns, self._toolchain = scratch.stat().st_mtime_ns, scratch / "toolchain"
        self._setups: list[range] = []

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        start_ns = max(self._start_ns, time.time_ns() - TICK_NS)
        try:
            yield
        finally:
            self._setups.append(range(start_ns, time.time_ns()))

    def is_old(self, file: Path) -> bool:
        return written_ns(file) <= self._start_ns

    def made(self, file: Path, sources: Sources, roots: Collection[Path]) -> Made | None:
        """None for a source, and for a file that is not the project's. `file` is a real path, `roots` are all trees."""
        if _NEVER.fullmatch(str(file)) or file.is_relative_to(self._toolchain) or sources.tracks(file):
            return None
        if info := distribution_of(file):
            is_own = is_install_of(info, sources, frozenset(roots))
            return (Made.BEFORE_THE_JOB if self.is_old(info) else Made.BY_SETUP) if is_own else None
        time_ns = written_ns(file)
        if _is_packaged(file, time_ns) and time_ns <= self._start_ns:
            return None
        if any(time_ns in setup for setup in self._setups):
            return None if _is_packaged(file, time_ns) else Made.BY_SETUP
        place = sources.place_of(file)
        if time_ns > self._start_ns or (not site_of(file) and _is_cache(Path(place or file))):
            return Made.AT_RUN_TIME
        return Made.BEFORE_THE_JOB if place or _may_be_an_earlier_build(file, sources) else None


def is_native(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(4) in NATIVE_STARTS
    return ".so" in file.suffixes  # A build has removed it since it was loaded.


def is_safe_to_share(entry: Path, packages: Collection[str]) -> bool:
    """Whether this entry of a cache is named by its content, or is the business of one of these other `packages`."""
    return bool(_HASH.search(str(entry))) or any(part.lstrip(".") in packages for part in entry.parent.parts)


def written_ns(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return time.time_ns()


def _is_packaged(file: Path, time_ns: int) -> bool:
    """It lies among the files of conda or of the system, and was not put there after their last installation."""
    if prefix := next((folder for folder in file.parents if _is_conda(folder)), None):
        return time_ns <= written_ns(prefix / "conda-meta") and not site_of(file)
    if not _SYSTEM.match(str(file)):
        return False
    with suppress(OSError):  # A container's GPU driver is mounted from the host, and may be newer.
        return time_ns <= _DPKG.stat().st_mtime_ns or file.stat().st_dev != _DPKG.stat().st_dev
    return True


def is_of_conda(file: Path) -> bool:
    return any(map(_is_conda, file.parents))


@cache
def _is_conda(folder: Path) -> bool:
    return (folder / "conda-meta").is_dir()


def _is_cache(file: Path) -> bool:
    """A hidden folder in the user's home is one too, unless it is laid out as an installation."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises for a user without one)
    folders = file.relative_to(home).parent.parts if file.is_relative_to(home) else file.parent.parts
    is_installation = not {"bin", "lib", "lib64"}.isdisjoint(folders)
    is_hidden = file.is_relative_to(home) and any(name.startswith(".") for name in folders[:1])
    return not is_installation and (is_hidden or any(re.search(r"cache(?![a-z])", name) for name in folders))


def _may_be_an_earlier_build(file: Path, sources: Sources) -> bool:
    """For a file outside the trees: it is native, and arrived after the project did or is named by a recipe."""
    is_of_another_project = any((folder / ".git").exists() for folder in file.parents[:-3])
    if is_of_another_project or not file.exists() or not is_native(file):
        return False
    return file.stat().st_ctime_ns >= sources.cloned_ns or bool(sources.recipes(file.name))


@cache
def is_install_of(info: Path, sources: Sources, roots: frozenset[Path]) -> bool:
    """The distribution was installed from one of `roots`, or most of its Python files are the project's modules."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        url = urlparse(json.loads((info / "direct_url.json").read_text())["url"])
        source = Path(unquote(url.path)).resolve()
        if url.scheme == "file" and source.is_dir() and any(map(source.is_relative_to, roots)):
            return True
    files = [name.removesuffix(".py") for name in recorded_files(info) if name.endswith(".py")]
    names = [name.removesuffix("/__init__").replace("/", ".") for name in files]
    return 2 * sum(name in sources.modules for name in names) > len(names)
