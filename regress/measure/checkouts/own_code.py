"""Make sure that each side really runs its own tree, and not the other's or one installed copy."""

from __future__ import annotations

import filecmp
import json
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import Final
from urllib.parse import unquote, urlparse

from regress.measure.checkouts.checkout import Checkout
from regress.measure.processes.connection import Reply
from regress.measure.record import BASE, HEAD
from regress.measure.worker.imports import INSTALLED
from regress.model.notes import Note

#: A module under one of these folders may share its name with a library, and is not what the project ships.
NOT_SHIPPED: Final = frozenset([
    "3rdparty", "benchmark", "benchmarks", "doc", "docs", "example", "examples", "extern", "external", "stubs",
    "test", "tests", "third_party", "thirdparty", "vendor", "_vendor",
])  # fmt: skip
ADVICE: Final = "Give each side its own build with --setup, such as 'pip install -e .', or use --base-python"


class WrongCode(Exception):
    def __init__(self, reason: str, *, in_head: bool = False) -> None:
        super().__init__(reason)
        self.note = Note("wrong_code", reason)
        self.in_head = in_head  #: Head itself runs other code, so it is of no use without base either.


class Provenance:
    def __init__(self, tracked: Sequence[str]) -> None:
        """`tracked` lists the project's files, from its root."""
        self._sources = dict(_modules(tracked))
        self._native = [path for path in tracked if PurePosixPath(path).suffix in SOURCES]

    def check(self, origins: Mapping[str, Reply], known: Sequence[Checkout]) -> None:
        """`origins` has, for some sides, the file of each loaded module and the shared libraries."""
        trees = {t.name: replace(t, other_root=next((o.root for o in known if o is not t), None)) for t in known}
        for name, loaded in origins.items():
            _check_twin(trees[name], [*loaded["modules"].values(), *loaded["libraries"]])
        if HEAD in origins:
            self._check_copies(origins[HEAD], trees[HEAD])
        if len(origins) > 1:
            self._check_shared(origins[BASE]["modules"], origins[HEAD]["modules"], trees[HEAD])
            self._check_extensions(origins[BASE], origins[HEAD], trees[HEAD])
        if BASE in origins:
            self._check_copies(origins[BASE], trees[BASE])

    def _check_shared(self, base: Mapping[str, str], head: Mapping[str, str], tree: Checkout) -> None:
        for module in self._sources.keys() & base.keys() & head.keys():
            if _real(base[module]) == _real(head[module]) and self._is_project(module, head, tree):
                raise WrongCode(f"Both sides import {module} from one copy, {head[module]}. {ADVICE}")

    def _check_extensions(self, base: Reply, head: Reply, tree: Checkout) -> None:
        """One installed build serves both sides only while they have the same native sources."""
        shared = set(map(_real, base["libraries"])) & set(map(_real, head["libraries"]))
        for file in sorted(shared) if self._native and tree.other_root else ():
            if is_built_from(file, tree.root, self._sources) and (source := self._changed_source(tree)):
                raise WrongCode(f"{source} differs between the sides, but both load one build, {file}. {ADVICE}")

    def _changed_source(self, tree: Checkout) -> str | None:
        assert tree.other_root is not None
        return next((path for path in self._native if not _same(tree.root / path, str(tree.other_root / path))), None)

    def _check_copies(self, loaded: Reply, tree: Checkout) -> None:
        for module, file in loaded["modules"].items():
            if module not in self._sources or not file.endswith(".py") or _is_in(file, tree.root):
                continue
            own = tree.root / self._sources[module]
            if own.is_file() and not _same(own, file) and self._is_project(module, loaded["modules"], tree):
                raise WrongCode(
                    f"The {tree.name} side imports {module} from {file}, which differs from its own "
                    f"{self._sources[module]}. {ADVICE}",
                    in_head=tree.name == HEAD,
                )

    def _is_project(self, module: str, modules: Mapping[str, str], tree: Checkout) -> bool:
        """Whether a loaded module is a copy of the project's, and not a library that shares its name."""
        top = module.partition(".")[0]
        family = [name for name in modules if name.partition(".")[0] == top]
        if len(family) > 1 or modules[module].endswith("__init__.py"):
            return 2 * sum(name in self._sources for name in family) >= len(family)
        roots = [root for root in (tree.root, tree.other_root) if root]
        return any(_same(root / self._sources[module], modules[module]) for root in roots)


def _check_twin(tree: Checkout, files: Sequence[str]) -> None:
    for file in files:
        if (
            tree.other_root
            and _is_in(file, tree.other_root)
            and not _is_in(file, tree.scratch)
            and not _is_interpreter(file, tree)
        ):
            place = Path(_real(file)).relative_to(tree.other_root)
            raise WrongCode(f"The {tree.name} side loads {place} from the other side's tree. {ADVICE}")


def _is_interpreter(file: str, tree: Checkout) -> bool:
    """An environment may lie inside the project, with libraries beside its packages."""
    assert tree.other_root is not None
    folders = [folder for folder in Path(_real(file)).parents if tree.other_root in folder.parents]
    return any((folder / mark).exists() for folder in folders for mark in ("pyvenv.cfg", "conda-meta", "bin/python3"))


def _modules(tracked: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names under which each Python file could be imported. Any folder above its package may be a namespace."""
    packages = {PurePosixPath(path).parent for path in tracked if path.endswith("/__init__.py")}
    for path in map(PurePosixPath, tracked):
        if path.suffix != ".py":
            continue
        top = path.parent
        while top in packages:
            top = top.parent
        parts = [part for part in path.relative_to(top).with_suffix("").parts if part != "__init__"]
        if parts and not NOT_SHIPPED.intersection((*top.parts, parts[0])):
            for start in range(len(top.parts) + 1):
                yield ".".join([*top.parts[start:], *parts]), str(path)


@lru_cache(maxsize=1 << 16)
def _real(file: str) -> str:
    return os.path.realpath(file)


def _is_in(file: str, root: Path) -> bool:
    real = _real(file)
    return real.startswith(f"{root}/") and not INSTALLED.intersection(real[len(str(root)) :].split("/"))


def _same(one: Path, other: str) -> bool:
    return one.is_file() and Path(other).is_file() and filecmp.cmp(one, other, shallow=False)


SOURCES: Final = frozenset({".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".h", ".hip", ".hpp", ".pyx", ".rs"})


def is_built_from(file: str, root: Path, modules: Container[str]) -> bool:
    """Its distribution was installed from `root`, or most of its Python files are among the project's `modules`."""
    site = next((folder for folder in Path(file).parents if folder.name in INSTALLED), None)
    if site is None or (info := _owners(site).get(str(Path(file).relative_to(site)))) is None:
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        url = urlparse(json.loads((info / "direct_url.json").read_text())["url"])
        source = Path(unquote(url.path)).resolve()
        if url.scheme == "file" and source.is_dir() and source.is_relative_to(root):
            return True
    return 2 * sum(name in modules for name in _recorded_modules(info)) > len(_recorded_modules(info))


@cache
def _owners(site: Path) -> dict[str, Path]:
    return {path: info for info in site.glob("*.dist-info") for path in _record(info) if ".so" in path}


@cache
def _recorded_modules(info: Path) -> list[str]:
    sources = (path.removesuffix(".py") for path in _record(info) if path.endswith(".py"))
    return [path.removesuffix("/__init__").replace("/", ".") for path in sources]


def _record(info: Path) -> list[str]:
    try:
        return [line.rsplit(",", 2)[0] for line in (info / "RECORD").read_text(errors="replace").splitlines()]
    except OSError:
        return []
