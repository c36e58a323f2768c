"""From the files that a case was seen to use, to its footprint: which are sources, products and packages."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, Final

from regress.measure.shared.packages import distribution_of, recorded_files
from regress.measure.trees.own_code import Provenance, files_of, real
from regress.measure.trees.products import Made, is_of_conda
from regress.measure.trees.sources import Sources
from regress.measure.trees.tree import Tree
from regress.measure.trees.watch import Opened
from regress.measure.wire import Origins
from regress.model.footprint import Footprint, Function

#: A larger file is known by its size and time. A copy that base was lent keeps both.
_MOST_HASHED_BYTES: Final = 64 << 20
#: To read a distribution's metadata is not to use it, and nor is a hook that every interpreter runs as it starts.
_NO_USE: Final = re.compile(r"\.dist-info/|/_distutils_hack/|editable[^/]*$")


@dataclass
class Usage:
    """What was seen, by absolute paths. `worker/system/footprint.py` writes the events."""

    modules: dict[str, str] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    opened: dict[str, int] = field(default_factory=dict)  #: With the file's time as it was opened, or else zero.
    #: For a file that the kernel saw opened: the latest time that it can have had before. See `FileTimes`.
    found: dict[Path, int] = field(default_factory=dict)
    emptied: set[str] = field(default_factory=set)  #: Files that were written from their start, and not read before.
    appended: set[str] = field(default_factory=set)
    watched: set[str] = field(default_factory=set)
    entered: set[tuple[str, str]] = field(default_factory=set)
    looked: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    searched: set[str] = field(default_factory=set)  #: Folders that were listed only to find modules or tests.
    facts: set[str] = field(default_factory=set)  #: `wrote` and `hidden`.

    def add_event(self, kind: str, details: list[Any]) -> None:
        if kind == "module":
            self.modules[details[0]] = details[1]
        elif kind == "opened":
            self.opened.setdefault(_source_of(details[0]), details[1] * (not details[0].endswith(".pyc")))
        elif kind == "entered":
            self.entered.add((details[0], details[1]))
        elif kind == "emptied":
            self.emptied.update({details[0]} - self.opened.keys())
        elif details:
            getattr(self, "libraries" if kind == "library" else kind).add(details[0])
        else:
            self.facts.add(kind)

    def add_opened(self, opened: Opened) -> None:
        """What the kernel saw any process open. A folder that was `searched` meanwhile is accounted for."""
        for file in opened.files:
            self.opened.setdefault(_source_of(str(file)), 0)
        self.listed |= set(map(str, opened.folders - set(map(real, self.searched))))

    def update(self, other: Usage) -> None:
        for each in fields(self):
            getattr(self, each.name).update(getattr(other, each.name))

    def origins(self) -> Origins:
        return Origins(modules=self.modules, libraries=sorted(self.libraries), opened=list(self.opened))

    def product_times(self, tree: Tree, provenance: Provenance) -> dict[Path, int]:
        """When each product that it used had last been written, as it found it."""
        when_opened = {real(file): ns for file, ns in self.opened.items()}
        products = (file for file in files_of(self.origins()) if provenance.made(file, tree) and file.is_file())
        times = {file: when_opened.get(file) or file.stat().st_mtime_ns for file in products}
        return {file: min(ns, self.found.get(file, ns)) for file, ns in times.items()}

    def footprint(self, tree: Tree, provenance: Provenance, since_ns: int) -> Footprint:
        """A file that was written `since_ns` is no product: how it was made has been seen."""

        def names(files: Iterable[Path]) -> frozenset[str]:
            return frozenset(str(file.relative_to(tree.root)) for file in files if file.is_relative_to(tree.root))

        files, watched = files_of(self.origins()), set(map(real, self.watched))
        # A module that was imported in another way may have come from its cached bytecode.
        opened = {*map(real, self.opened), *(files - watched)}
        sources = provenance.sources(tree.root)
        for module, file in self.modules.items():  # An installed or compiled copy stands for its source.
            source = sources.modules.get(module) or sources.submodules_modules.get(module)
            if source and not sources.tracks(real(file)):
                opened.add(tree.root / source)
        times = self.product_times(tree, provenance)
        products = [file for file, written_ns in times.items() if written_ns < since_ns]
        links = dict(self._links(sources))
        made = {provenance.made(file, tree) for file in products}
        # A setup that finds its product up to date opens none of the inputs.
        may_be_up_to_date = provenance.has_setup and (Made.BEFORE_THE_JOB in made or bool(links))
        return Footprint(
            watched=names(watched),
            entered=frozenset(Function(os.path.relpath(file, tree.root), name) for file, name in self.entered),
            opened=names(opened),
            tracked=names(opened | watched) & sources.names,
            looked_for=names(map(real, self.looked)),
            listed=names(map(real, self.listed)),
            products={_digest(file): next(iter(names([file])), file.name) for file in sorted(products)} | links,
            packages=dict(filter(None, map(_package_of, files - times.keys()))),
            has_old_product=Made.AT_RUN_TIME in made or may_be_up_to_date,
            has_hidden_work="hidden" in self.facts,
        )

    def _links(self, sources: Sources) -> Iterator[tuple[str, str]]:
        """An untracked link within the tree is a product too. In place of a digest it has where it leads."""
        for file in {*self.modules.values(), *self.opened, *self.looked}:
            if not file.startswith(f"{sources.root}/") or (path := Path(file)) == real(file):
                continue
            name, target = sources.place_of(path), sources.place_of(real(file))
            if name and target and not any(map(sources.tracks, (path, *path.parents))):
                yield f"{name} -> {target}", name


class FileTimes:
    """The kernel tells of an opening only afterwards, when the file's time may be that of the opener's own write."""

    def __init__(self, since_ns: int) -> None:
        self._old_ns = since_ns - 1
        self._made: dict[Path, int] = {}  #: The files whose creation has been seen, with their latest times.

    def before(self, opened: Opened, usages: Collection[Usage]) -> dict[Path, int]:
        """The times that the opened files had before one step, whose events are in `usages`.

        A file counts as older than the recording unless its creation was seen. What the step only wrote is left out.
        """
        new = opened.created.union(*(map(real, each.emptied) for each in usages))
        read = {real(file) for each in usages for file in each.opened}
        logs = {real(file) for each in usages for file in each.appended} - read
        times = {file: self._made.get(file, self._old_ns) for file in opened.files - new - logs}
        for file in new | (opened.files & self._made.keys()):
            with suppress(OSError):
                self._made[file] = file.stat().st_mtime_ns
        return times


def _source_of(file: str) -> str:
    """To read a module's cached bytecode is to use the module."""
    folder, name = os.path.split(file)
    return (
        f"{folder.removesuffix('__pycache__')}{name.partition('.')[0]}.py" if folder.endswith("/__pycache__") else file
    )


@cache
def _package_of(file: Path) -> tuple[str, str] | None:
    """The name and digest of what installed a file."""
    if _NO_USE.search(str(file)):
        return None
    if info := distribution_of(file):
        return _release(info)
    return (file.name.partition(".")[0], _digest(file)) if ".so" in file.suffixes and is_of_conda(file) else None


@cache
def _release(info: Path) -> tuple[str, str]:
    """Two builds may have one version, so the digests that the installer recorded count too."""
    name, _, version = info.stem.partition("-")
    own = (f"{info.name}/", "../")
    digests = sorted(digest for file, digest in recorded_files(info).items() if digest and not file.startswith(own))
    return name.lower().replace("_", "-"), hashlib.sha256(repr((version, digests)).encode()).hexdigest()


def _digest(file: Path) -> str:
    with suppress(OSError):
        about = file.stat()
        stamp = about.st_size, about.st_mtime_ns
        return repr(stamp) if about.st_size > _MOST_HASHED_BYTES else _hash(file, stamp)
    return str(file)


@cache
def _hash(file: Path, stamp: tuple[int, int]) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
