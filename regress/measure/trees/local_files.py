"""The workspace's untracked files: inputs that both sides need, and build products that they must not share.

They are listed before head is built or run, so nothing that head's code makes in this job can reach another side.
That side gets copies and never links, so that nothing it writes can reach the user's files.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from subprocess import Popen
from typing import Final, NamedTuple

from regress.git import Git
from regress.measure.shared.packages import is_environment
from regress.measure.trees import large_copies
from regress.measure.trees.products import NATIVE_STARTS

#: This much is copied at once, smallest files first. The rest is left to `large_copies`.
COPY_BYTES: Final = 128 << 20
#: A folder with more files would take minutes to copy, and is left out.
FOLDER_FILES: Final = 100_000

_NOISE: Final = re.compile(
    r"__pycache__|\.(git|hg|tox|nox|eggs|idea|vscode|vs|history|direnv|pixi|hypothesis|benchmarks|asv|triton|DS_Store)"
    r"|\.\w+_cache|\.ipynb_checkpoints|\.coverage.*|htmlcov|node_modules|site-packages|torchinductor_.*|torch_compile_debug"
    r"|regress-output|.*(\.py[co]|\.nb[ic]|\.sw[a-p]|\.orig|\.rej|\.bak|~)|\.?#.*"
)
_BUILD_FOLDER: Final = re.compile(r"_?build([-_.].*)?|_skbuild|cmake-build.*|bazel-.*|dist")
_BUILD_MARKS: Final = ("CMakeCache.txt", "build.ninja", ".rustc_info.json")
_BUILD_FILE: Final = re.compile(r".*\.(so(\.\d+)*|o|a|dylib|dll|pyd|rlib|cubin|ptx|fatbin|hsaco|whl)")
_SOURCE: Final = re.compile(r"\.(py|pyx|pxd|pxi|[ch](pp|xx)?|cc|hh|inl|cuh?|hip|f|f90|mm|rs|S|zig)")
#: Shared, but not worth a line in the report.
_UNREMARKABLE: Final = re.compile(
    r"\.(?!.*cache).*|.*\.(egg-info|dist-info|log|md|html|svg|prof|lock)|regress\.toml|tags"
)
_OWN_OUTPUT: Final = re.compile(rb'"kind": ?"regress\.|"benchmark_values"')


class _Input(NamedTuple):
    path: Path  #: From the workspace's root.
    top: str  #: The outermost untracked file or folder that holds it.
    changed_ns: int
    is_ignored: bool


class LocalFiles:
    def __init__(self, git: Git, left_out: Collection[Path], log: Path, check_time: Callable[[], None]) -> None:
        """`log` gets a line for each copy that fails. `check_time` is called before each file, and may raise."""
        self._check_time = check_time
        self._root, self._environ, self._log = git.root, git.environ, log
        self._left_out = left_out
        self._inputs: list[_Input] = []
        self._links: dict[Path, Path] = {}  #: Links within the workspace, and their targets.
        self.products: list[Path] = []  #: Build products and build folders, from the workspace's root.
        self.too_many: list[str] = []  #: Folders that are left out for their number of files.
        self._helpers: list[Popen[bytes]] = []
        for top, is_ignored in _untracked_paths(git):
            found = list(islice(self._walk(top, is_ignored, frozenset()), FOLDER_FILES + 1))
            name = f"{top.relative_to(self._root)}{'/' * top.is_dir()}"
            if len(found) > FOLDER_FILES:
                self.too_many.append(name)
            else:
                self._inputs += [_Input(f.relative_to(self._root), name, s.st_mtime_ns, is_ignored) for f, s in found]

    def close(self) -> None:
        for helper in self._helpers:
            helper.communicate()

    def files(self) -> Iterator[Path]:
        """The inputs and the build products, but for tools' settings and notes."""
        named = set(worth_naming({each.top for each in self._inputs}))
        yield from (self._root / each.path for each in self._inputs if each.top in named)
        for path in self.products:
            yield from _files(self._root / path, frozenset())

    def forget_rewritten(self) -> None:
        """What head's setup wrote is head's own."""
        self._inputs = [each for each in self._inputs if each.changed_ns == self._changed_ns(each)]

    def detach(self, root: Path) -> None:
        """Make the links of the new checkout at `root` stay within it.

        One into the workspace is pointed at the checkout's counterpart, and one that leads elsewhere becomes a copy.
        """
        copies: dict[Path, Path] = {}
        for link in [path for path in root.rglob("*") if path.is_symlink()]:
            if Path(os.path.normpath(link.parent / link.readlink())).is_relative_to(root):
                continue  # If it leads on to another link, that one is detached in its turn.
            target = Path(os.path.realpath(self._root / link.parent.relative_to(root) / link.readlink()))
            is_in_workspace = target.is_relative_to(self._root)
            if not (is_in_workspace or target.is_file() or target.is_dir()):
                continue
            # Otherwise git would take the link for edited, and a build would call its version dirty.
            Git(link.parent, self._environ).attempt("update-index", "--assume-unchanged", "--", link.name)
            link.unlink()
            if is_in_workspace:
                link.symlink_to(root / target.relative_to(self._root))
            elif len(files := list(islice(_files(target, frozenset()), FOLDER_FILES + 1))) > FOLDER_FILES:
                self.too_many.append(f"{link.relative_to(root)}/")
            else:
                copies |= {link / file.relative_to(target): file for file in files}
                if target.is_dir():
                    link.mkdir()
        self._copy(copies)

    def share(self, root: Path, *, for_setup: bool = False) -> list[str]:
        """Give the tree at `root` the inputs that it lacks. Returns their outermost files and folders.

        A setup gets only ignored files.
        """
        offered = {root / each.path: each for each in self._inputs if each.is_ignored or not for_setup}
        usable = {folder for folder in {copy.parent for copy in offered} if _is_usable(folder, root)}
        shared = {copy: each for copy, each in offered.items() if copy.parent in usable and not os.path.lexists(copy)}
        self._copy({copy: self._root / each.path for copy, each in shared.items()})
        for link, target in self._links.items():
            if _is_usable((root / link).parent, root) and not os.path.lexists(root / link) and (root / target).exists():
                (root / link).parent.mkdir(parents=True, exist_ok=True)
                (root / link).symlink_to(root / target)
        return sorted({each.top for each in shared.values()})

    def lacking(self, root: Path) -> list[Path]:
        """The build products that the tree at `root` does not have."""
        return [path for path in self.products if not (root / path).exists()]

    def _copy(self, sources: Mapping[Path, Path]) -> None:
        room, large = COPY_BYTES, {}
        for folder in {copy.parent for copy in sources}:
            folder.mkdir(parents=True, exist_ok=True)
        sizes = [(source.stat().st_size, copy, source) for copy, source in sources.items() if source.exists()]
        for size, copy, source in sorted(sizes, key=lambda each: each[0]):
            self._check_time()
            if size <= room:
                shutil.copy2(source, copy)
                room -= size
            else:
                large[copy] = source
        if large:
            self._helpers.append(large_copies.start(large, self._log))

    def _changed_ns(self, each: _Input) -> int | None:
        file = self._root / each.path
        return file.stat().st_mtime_ns if file.exists() else None

    def _walk(self, path: Path, is_ignored: bool, above: frozenset[Path]) -> Iterator[tuple[Path, os.stat_result]]:
        self._check_time()
        if _NOISE.fullmatch(path.name) or path in self._left_out:
            return
        with suppress(OSError):  # What cannot be read is no input of head's either.
            if path.is_symlink() and path.resolve().is_relative_to(self._root):
                self._links[path.relative_to(self._root)] = path.resolve().relative_to(self._root)
            elif path.is_file():
                with path.open("rb") as file:
                    start = file.read(2048)
                if _BUILD_FILE.fullmatch(path.name) or start.startswith(NATIVE_STARTS):
                    self.products.append(path.relative_to(self._root))
                # A new source file that is not added yet is part of the change.
                elif not _OWN_OUTPUT.search(start) and (is_ignored or not _SOURCE.fullmatch(path.suffix)):
                    yield path, path.stat()
            elif path.is_dir() and path.resolve() not in above and not _is_environment_or_worktree(path):
                if _is_build_folder(path):
                    self.products.append(path.relative_to(self._root))
                    return
                for inner in path.iterdir():
                    yield from self._walk(inner, is_ignored, above | {path.resolve()})


def worth_naming(names: Iterable[str]) -> list[str]:
    return [name for name in names if not _UNREMARKABLE.fullmatch(Path(name).name)]


def _untracked_paths(git: Git) -> Iterator[tuple[Path, bool]]:
    """Each outermost file or folder, and whether git ignores it."""
    others = ("--others", "--exclude-standard", "--directory")
    ignored = {git.root / name for name in git.files(*others, "--ignored")}
    untracked = {git.root / name for name in git.files(*others, "--no-empty-directory")}
    for path in sorted(ignored | untracked):
        within = [folder for folder in path.parents if git.root in folder.parents]
        if ignored.isdisjoint(within) and not any(
            _is_environment_or_worktree(f) or _NOISE.fullmatch(f.name) for f in within
        ):
            yield path, path in ignored
    for inner in filter(None, git.submodules().values()):
        yield from _untracked_paths(inner)


def _is_environment_or_worktree(folder: Path) -> bool:
    return (folder / ".git").is_file() or is_environment(folder)


def _is_build_folder(folder: Path) -> bool:
    return bool(_BUILD_FOLDER.fullmatch(folder.name)) or any((folder / mark).exists() for mark in _BUILD_MARKS)


def _is_usable(folder: Path, root: Path) -> bool:
    """It is a folder within `root`, or can be made: no link or file of the tree's own is in the way."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    return nearest.is_dir() and nearest.resolve().is_relative_to(root)


def _files(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Every readable file at or below `path`, through links too."""
    with suppress(OSError):
        if path.is_file() and os.access(path, os.R_OK):
            yield path
        elif path.is_dir() and path.resolve() not in above:
            for inner in path.iterdir():
                yield from _files(inner, above | {path.resolve()})
