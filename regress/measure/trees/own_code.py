"""Make sure that the sides differ by the whole change as they run.

A side must use its own tree, and not another's or a stale copy. Whatever both sides share must not have been made from
a file that differs between them.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.measure.record import BASE, HEAD
from regress.measure.shared.packages import distribution_of, package_of
from regress.measure.trees.inputs import Suspects
from regress.measure.trees.names import may_be_built_from
from regress.measure.trees.products import Made, Products, is_native, is_safe_to_share
from regress.measure.trees.sources import Sources, same
from regress.measure.trees.tree import Tree
from regress.measure.wire import Origins
from regress.model.notes import Note

ADVICE: Final = "Give each side its own build with --setup, such as 'pip install -e .', or use --base-python"
BUILD_ADVICE: Final = "A build is never shared. Give --setup the command that makes it, such as 'pip install -e .'"
OUTSIDE_ADVICE: Final = "If benchmarks read it, keep it outside the project, and open it by its absolute path"
_GENERATED_ADVICE: Final = "Give --setup the command that generates it, so that each side has its own"
_PREFIX_ADVICE: Final = "Let --setup build into a folder inside the tree, so that each side has its own"
_STALE_ADVICE: Final = "Build it again, or let --setup do so, as 'uv sync --reinstall-package NAME' does"
_CACHE_ADVICE: Final = (
    "Give each side a cache of its own: keep it under TMPDIR, or point the variable that places it at an empty "
    "folder inside the project, as in XDG_CACHE_HOME=$PWD/.cache"
)


class WrongCode(Exception):
    def __init__(self, reason: str, *, in_head: bool = False) -> None:
        super().__init__(reason)
        self.note = Note("wrong_code", reason)
        self.in_head = in_head  #: Head itself runs other code, so it is of no use without base either.


class Provenance:
    def __init__(self, scratch: Path, *, has_setup: bool, failed_copies: Path | None = None) -> None:
        """`scratch` is the job's folder. `failed_copies` is `large_copies`' log."""
        self.products = Products(scratch)
        self.has_setup, self._failed_copies = has_setup, failed_copies
        #: Says why, if a side has used a release of a package that its commit does not ask for.
        self.wrong_version: Callable[[Tree, Iterable[Path]], str | None] = lambda tree, files: None
        self._sources: dict[Path, Sources] = {}
        self._made: dict[tuple[Path, Path], Made | None] = {}

    def add(self, git: Git) -> None:
        """Learn the files of a tree."""
        self._sources[git.root] = Sources(git.root, git)

    def sources(self, root: Path) -> Sources:
        if root not in self._sources:
            self._sources[root] = Sources(root, None)
        return self._sources[root]

    def made(self, file: Path, tree: Tree) -> Made | None:
        """When a file that `tree` uses was made, if it is a product of the project."""
        if (file, tree.root) not in self._made:
            self._made[file, tree.root] = self.products.made(file, self.sources(tree.root), self._sources)
        return self._made[file, tree.root]

    def failed_copy(self) -> str | None:
        """Why a side lacks one of the workspace's inputs, if it does."""
        log = self._failed_copies
        lines = log.read_text().splitlines() if log and log.exists() else []
        return f"{lines[0]} Set TMPDIR to a fast disk with room. {OUTSIDE_ADVICE}" if lines else None

    def check(self, origins: Mapping[str, Origins], known: Sequence[Tree]) -> None:
        """`origins` has what one case used, on some of the `known` sides. Raises WrongCode."""
        if BASE in origins and (lack := self.failed_copy()):
            raise WrongCode(lack)
        trees = {tree.name: tree for tree in known}
        for name, used in origins.items():
            self._check_foreign(used, trees[name], [tree.root for tree in known])
        for name in sorted(origins, key=lambda name: name != HEAD):
            self._check_copies(origins[name]["modules"], trees[name], [tree.root for tree in known])
            if reason := self.wrong_version(trees[name], files_of(origins[name])):
                raise WrongCode(reason, in_head=name == HEAD)
        if len(origins) > 1:
            self._check_shared(origins[BASE], origins[HEAD], trees[BASE], trees[HEAD])
            self._check_unbuilt(origins[BASE], origins[HEAD], trees[BASE], trees[HEAD])
            self._check_up_to_date(origins[HEAD], trees[BASE], trees[HEAD])

    def _check_foreign(self, used: Origins, tree: Tree, roots: Sequence[Path]) -> None:
        """Data may be read from another tree, as long as this one has the same."""
        code = set(map(real, [*used["modules"].values(), *used["libraries"]]))
        # The job's scratch folder may lie inside the workspace.
        own = (f"{tree.scratch}/", *([f"{tree.root}/"] if tree.root != tree.workspace else []))
        for root in {*roots, *filter(None, [tree.workspace])} - {tree.root}:
            sources, title = self.sources(root), "the workspace" if root == tree.workspace else "the other side's tree"
            inside = (file for file in files_of(used) if str(file).startswith(f"{root}/"))
            for file in (file for file in inside if not str(file).startswith(own)):
                place = sources.place_of(file)
                if place and file in code:
                    raise WrongCode(f"The {tree.name} side loads {place} from {title}. {ADVICE}")
                if place and place in sources.names and not same(file, tree.root / place):
                    raise WrongCode(f"The {tree.name} side reads {place} from {title}. Open it by a relative path")

    def _check_copies(self, modules: Mapping[str, str], tree: Tree, roots: Sequence[Path]) -> None:
        """An installed copy of the project may stand in for a tree that it equals."""
        sources = self.sources(tree.root)
        for module, file in modules.items():
            named = sources.modules if module in sources.modules else sources.submodules_modules
            if module not in named or not file.endswith(".py") or sources.place_of(real(file)):
                continue
            own, twins = tree.root / named[module], [root / named[module] for root in roots]
            # An installed release of a submodule is no fault, unless the change is in it.
            may_differ = named is sources.modules or not all(same(own, twin) for twin in twins)
            is_stale = may_differ and own.is_file() and not same(own, Path(file))
            if is_stale and _is_copy(module, modules, named, [*roots, *filter(None, [tree.workspace])]):
                raise WrongCode(
                    f"The {tree.name} side imports {module} from {file}, which differs from its own "
                    f"{named[module]}. {ADVICE}",
                    in_head=tree.name == HEAD and named is sources.modules,
                )

    def _check_shared(self, in_base: Origins, in_head: Origins, base: Tree, head: Tree) -> None:
        old, new = self.sources(base.root), self.sources(head.root)
        old_files, new_files = files_of(in_base), files_of(in_head)
        products = {file: made for file in new_files if (made := self.made(file, head))}
        shared = [file for file in products if file in old_files or _was_lent(file, new, old, old_files)]
        if not shared:
            return
        used = {
            *(str(file.relative_to(old.root)) for file in old_files if old.tracks(file)),
            *(str(file.relative_to(new.root)) for file in new_files if new.tracks(file)),
        }
        own_builds = [file for file in products.keys() - shared if products[file] != Made.AT_RUN_TIME]
        suspects = Suspects(old, new, used, has_own_builds=any(map(is_native, own_builds)))
        copies = {real(file) for module, file in in_head["modules"].items() if module in new.modules}
        libraries = set(_libraries(in_head["modules"], products))
        for file in sorted(shared):
            is_copy = file in copies and file.suffix == ".py"  # It has been compared with its source.
            if is_copy or (products[file] == Made.AT_RUN_TIME and is_safe_to_share(file, libraries)):
                continue
            if changed := suspects.input_of(file, products[file]):
                place = new.place_of(file)
                advice = _GENERATED_ADVICE if place else ADVICE if distribution_of(file) else _PREFIX_ADVICE
                raise WrongCode(
                    f"{changed} differs between the sides, but both use one {place or file}, which may be made from "
                    f"it. {_CACHE_ADVICE if products[file] == Made.AT_RUN_TIME else advice}"
                )

    def _check_unbuilt(self, in_base: Origins, in_head: Origins, base: Tree, head: Tree) -> None:
        """Without head's library, base may fall back to slower code, beside which any head looks fast."""
        old, new = self.sources(base.root), self.sources(head.root)
        names = {Path(file).name.partition(".")[0] for file in in_base["libraries"]}
        for file in sorted(map(real, in_head["libraries"])):
            place = new.place_of(file)
            if place is None or file.name.partition(".")[0] in names or (base.root / place).exists():
                continue
            if self.made(file, head) != Made.BEFORE_THE_JOB:
                continue
            may_be_new = self.has_setup and any(map(may_be_built_from, new.differing(old)))
            if not may_be_new:
                raise WrongCode(f"Head loads {place}, a build product that base lacks. {BUILD_ADVICE}")

    def _check_up_to_date(self, in_head: Origins, base: Tree, head: Tree) -> None:
        """A setup may leave an earlier build as it is. Head would then run base's code."""
        old, new = self.sources(base.root), self.sources(head.root)
        for file in sorted(map(real, in_head["libraries"])):
            if self.made(file, head) != Made.BEFORE_THE_JOB or not file.is_file():
                continue
            used = {str(each.relative_to(new.root)) for each in files_of(in_head) if new.tracks(each)}
            if changed := Suspects(old, new, used, has_own_builds=False).newer_input_of(file):
                place = new.place_of(file) or file
                raise WrongCode(f"Head loads {place}, which was built before {changed} changed. {_STALE_ADVICE}")


def files_of(used: Origins) -> set[Path]:
    return set(map(real, [*used["modules"].values(), *used["libraries"], *used["opened"]]))


@lru_cache(maxsize=1 << 16)
def real(file: str) -> Path:
    return Path(os.path.realpath(file))


def _was_lent(file: Path, head: Sources, base: Sources, base_files: set[Path]) -> bool:
    """Whether base uses a copy of head's file. A copy keeps the time of its original."""
    place = head.place_of(file)
    if place is None or (twin := base.root / place) not in base_files or not (twin.exists() and file.exists()):
        return False
    return place not in base.names and twin.stat().st_mtime_ns == file.stat().st_mtime_ns


def _libraries(modules: Mapping[str, str], products: Mapping[Path, Made]) -> Iterator[str]:
    """The top-level packages that are not the project's."""
    for name, file in modules.items():
        if "." not in name and real(file) not in products and distribution_of(real(file)):
            yield name


def _is_copy(module: str, modules: Mapping[str, str], sources: Mapping[str, str], roots: Sequence[Path]) -> bool:
    """Whether a loaded module is a copy of the project's, and not a library that shares its name."""
    family = [name for name in modules if package_of(name) == package_of(module)]
    if len(family) > 1 or modules[module].endswith("__init__.py"):
        return 2 * sum(name in sources for name in family) >= len(family)
    return any(same(root / sources[module], Path(modules[module])) for root in roots)
