"""Make sure that each side really runs its own tree, and not the other's or one installed copy."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Final

from regress.git import Git
from regress.measure.record import BASE, HEAD
from regress.measure.shared.packages import INSTALLED
from regress.measure.trees import libraries
from regress.measure.trees.tree import Tree
from regress.measure.wire import Origins
from regress.model.notes import Note

#: A module under one of these folders may share its name with a library, and is not what the project ships.
NOT_SHIPPED: Final = frozenset([
    "3rdparty", "benchmark", "benchmarks", "doc", "docs", "example", "examples", "extern", "external", "stubs",
    "test", "tests", "third_party", "thirdparty", "vendor", "_vendor",
])  # fmt: skip
ADVICE: Final = "Give each side its own build with --setup, such as 'pip install -e .', or use --base-python"
BUILD_ADVICE: Final = "A build is never shared. Give --setup the command that makes it, such as 'pip install -e .'"
OUTSIDE_ADVICE: Final = "If benchmarks read it, keep it outside the project, and open it by its absolute path"


class WrongCode(Exception):
    def __init__(self, reason: str, *, in_head: bool = False) -> None:
        super().__init__(reason)
        self.note = Note("wrong_code", reason)
        self.in_head = in_head  #: Head itself runs other code, so it is of no use without base either.


@dataclass(frozen=True)
class _Files:
    """A tree's sources, by their paths from its root."""

    modules: Mapping[str, str]  #: By the names under which they could be imported.
    in_submodules: Mapping[str, str]  #: Likewise. An installed release of one of these is no fault in itself.
    native: Collection[str]
    tracked: Collection[str]


class Provenance:
    def __init__(self, start_ns: int, *, has_setup: bool, failed_copies: Path | None = None) -> None:
        """`start_ns` is the job's start, by the clock that stamps files. `failed_copies` is `large_copies`' log."""
        self._start_ns, self._has_setup, self._failed_copies = start_ns, has_setup, failed_copies
        self._files: dict[Path, _Files] = {}
        self._changed: dict[tuple[Path, Path], list[str]] = {}
        self._passed: set[tuple[Path, Path, str]] = set()

    def add(self, git: Git) -> None:
        """Learn the files of a tree."""
        own, inner = git.files(), list(_in_submodules(git))
        paths = [*own, *inner, *git.files("--others", "--exclude-standard")]
        native = {
            p for p in paths if PurePosixPath(p).suffix in libraries.SOURCES and INSTALLED.isdisjoint(p.split("/"))
        }
        self._files[git.root] = _Files(dict(_modules(own)), dict(_modules(inner)), native, {*own, *inner})

    def failed_copy(self) -> str | None:
        """Why a side lacks one of the workspace's inputs, if it does."""
        log = self._failed_copies
        lines = log.read_text().splitlines() if log and log.exists() else []
        return f"{lines[0]} Set TMPDIR to a fast disk with room. {OUTSIDE_ADVICE}" if lines else None

    def check(self, origins: Mapping[str, Origins], known: Sequence[Tree]) -> None:
        """`origins` has, for some sides, the file of each loaded module and the shared libraries."""
        if BASE in origins and (lack := self.failed_copy()):
            raise WrongCode(lack)
        trees = {t.name: replace(t, other_root=next((o.root for o in known if o is not t), None)) for t in known}
        for name, loaded in origins.items():
            self._check_foreign(trees[name], [*loaded["modules"].values(), *loaded["libraries"]])
        if HEAD in origins:
            self._check_copies(origins[HEAD], trees[HEAD])
        if len(origins) > 1:
            self._check_shared(origins[BASE]["modules"], origins[HEAD]["modules"], trees[BASE], trees[HEAD])
            loaded_by = {name: set(map(_real, origins[name]["libraries"])) for name in (BASE, HEAD)}
            self._check_one_build(loaded_by[BASE] & loaded_by[HEAD], trees[BASE], trees[HEAD])
            self._check_unbuilt(loaded_by[BASE], loaded_by[HEAD], trees[BASE], trees[HEAD])
        if BASE in origins:
            self._check_copies(origins[BASE], trees[BASE])

    def _of(self, tree: Tree) -> _Files:
        return self._files.get(tree.root, _Files({}, {}, (), ()))

    def _check_foreign(self, tree: Tree, files: Sequence[str]) -> None:
        foreign = {tree.workspace: "the workspace", tree.other_root: "the other side's tree"}
        for root, name in foreign.items():
            if root is None or root == tree.root:
                continue
            for file in files:
                if _is_in(file, root) and not self._is_own(file, tree) and not _is_interpreter(file, root):
                    place = Path(_real(file)).relative_to(root)
                    raise WrongCode(f"The {tree.name} side loads {place} from {name}. {ADVICE}")

    def _is_own(self, file: str, tree: Tree) -> bool:
        """The job's scratch folder may lie inside the workspace."""
        places = [tree.scratch, *([tree.root] if tree.root != tree.workspace else [])]
        return any(map(Path(_real(file)).is_relative_to, places))

    def _check_shared(self, in_base: Mapping[str, str], in_head: Mapping[str, str], base: Tree, head: Tree) -> None:
        files = self._of(head)
        for module in in_base.keys() & in_head.keys():
            sources = files.modules if module in files.modules else files.in_submodules
            if module not in sources or _real(in_base[module]) != _real(in_head[module]):
                continue
            may_differ = sources is files.modules or not _same(head.root / sources[module], base.root / sources[module])
            if may_differ and _is_project(module, in_head, sources, head):
                raise WrongCode(f"Both sides import {module} from one copy, {in_head[module]}. {ADVICE}")

    def _check_one_build(self, shared: Collection[str], base: Tree, head: Tree) -> None:
        """One build serves both sides only while they have the same native sources."""
        changed = self._changed_sources(base, head)
        if not changed:
            return
        for file in sorted(shared):
            if (base.root, head.root, file) in self._passed:
                continue
            differs = f"{changed[0]} differs between the sides, but both load one build, {file}"
            if distribution := libraries.distribution_of(file):
                roots = [root for root in (head.root, base.root, head.workspace) if root]
                if libraries.is_install_of(distribution, roots, self._of(head).modules):
                    raise WrongCode(f"{differs}. {ADVICE}")
            else:
                edited = [tree.root / path for path in changed for tree in (base, head)]
                sources = [head.root / path for path in self._of(head).native]
                if libraries.is_build_of(file, edited, sources, self._start_ns):
                    raise WrongCode(f"{differs}. Build into a folder inside the tree, so that each side has its own")
            self._passed.add((base.root, head.root, file))

    def _check_unbuilt(self, in_base: Collection[str], in_head: Collection[str], base: Tree, head: Tree) -> None:
        """Without head's library, base may fall back to slower code, beside which any head looks fast."""
        if self._has_setup and self._changed_sources(base, head):  # The library may be new.
            return
        names = {Path(file).name.partition(".")[0] for file in in_base}
        for file in sorted(in_head):
            if not _is_in(file, head.root) or _is_interpreter(file, head.root) or not Path(file).exists():
                continue
            place = Path(file).relative_to(head.root)
            is_lacking = place.name.partition(".")[0] not in names and not (base.root / place).exists()
            is_old = Path(file).stat().st_mtime_ns <= self._start_ns
            if is_lacking and is_old and "cache" not in str(place.parent) and str(place) not in self._of(head).tracked:
                raise WrongCode(f"Head loads {place}, a build product that base lacks. {BUILD_ADVICE}")

    def _changed_sources(self, base: Tree, head: Tree) -> list[str]:
        if (base.root, head.root) not in self._changed:
            paths = sorted({*self._of(base).native, *self._of(head).native})
            self._changed[base.root, head.root] = [p for p in paths if not _same(base.root / p, head.root / p)]
        return self._changed[base.root, head.root]

    def _check_copies(self, loaded: Origins, tree: Tree) -> None:
        sources = self._of(tree).modules
        for module, file in loaded["modules"].items():
            if module not in sources or not file.endswith(".py") or _is_in(file, tree.root):
                continue
            own = tree.root / sources[module]
            if own.is_file() and not _same(own, file) and _is_project(module, loaded["modules"], sources, tree):
                raise WrongCode(
                    f"The {tree.name} side imports {module} from {file}, which differs from its own "
                    f"{sources[module]}. {ADVICE}",
                    in_head=tree.name == HEAD,
                )


def _is_project(module: str, modules: Mapping[str, str], sources: Mapping[str, str], tree: Tree) -> bool:
    """Whether a loaded module is a copy of the project's, and not a library that shares its name."""
    top = module.partition(".")[0]
    family = [name for name in modules if name.partition(".")[0] == top]
    if len(family) > 1 or modules[module].endswith("__init__.py"):
        return 2 * sum(name in sources for name in family) >= len(family)
    roots = [root for root in (tree.root, tree.other_root, tree.workspace) if root]
    return any(_same(root / sources[module], modules[module]) for root in roots)


def _is_interpreter(file: str, root: Path) -> bool:
    """An environment may lie inside the project, with libraries beside its packages."""
    folders = [folder for folder in Path(_real(file)).parents if root in folder.parents]
    return any((folder / mark).exists() for folder in folders for mark in ("pyvenv.cfg", "conda-meta", "bin/python3"))


def _in_submodules(git: Git) -> Iterator[str]:
    for path, inner in git.submodules().items():
        if inner:
            yield from (f"{path}/{name}" for name in [*inner.files(), *_in_submodules(inner)])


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


def _same(one: Path, other: Path | str) -> bool:
    return one.is_file() and Path(other).is_file() and filecmp.cmp(one, other, shallow=False)
