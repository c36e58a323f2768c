"""The workspace's untracked files: inputs that both sides need, and build products that they must not share.

They are listed before head is built or run, so nothing that head's code makes in this job can reach another side.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from regress.git import Git
from regress.measure.checkouts.libraries import SOURCES

#: No more than this is copied for a side, smallest files first. The rest is cloned by the file system, or linked.
COPY_BYTES: Final = 512 << 20
#: A folder with more files is linked as a whole.
FOLDER_FILES: Final = 20_000

_NOISE: Final = re.compile(
    r"__pycache__|\.(git|hg|tox|nox|eggs|idea|vscode|vs|history|direnv|pixi|hypothesis|benchmarks|asv|triton|DS_Store)"
    r"|\.\w+_cache|\.ipynb_checkpoints|\.coverage.*|htmlcov|node_modules|site-packages|torchinductor_.*|torch_compile_debug"
    r"|regress-output|.*(\.py[co]|\.nb[ic]|\.sw[a-p]|\.orig|\.rej|\.bak|~)|\.?#.*"
)
#: What marks a virtual environment.
_ENVIRONMENT_MARKS: Final = ("pyvenv.cfg", "conda-meta")
_BUILD_FOLDER: Final = re.compile(r"_?build([-_.].*)?|_skbuild|cmake-build.*|bazel-.*|dist")
_BUILD_MARKS: Final = ("CMakeCache.txt", "build.ninja", ".rustc_info.json")
_BUILD_FILE: Final = re.compile(r".*\.(so(\.\d+)*|o|a|dylib|dll|pyd|rlib|cubin|ptx|fatbin|hsaco|whl)")
#: ELF and Mach-O.
_EXECUTABLE: Final = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
#: Shared, but not worth a line in the report.
_UNREMARKABLE: Final = re.compile(r"\..*|.*\.(egg-info|dist-info|log|md|html|svg|prof|lock)|regress\.toml|tags")
_OWN_OUTPUT: Final = re.compile(rb'"kind": ?"regress\.|"benchmark_values"')
_FICLONE: Final = 0x40049409


class _Input(NamedTuple):
    size: float  #: Infinite for a folder that is linked as a whole.
    path: Path  #: From the workspace's root.
    top: str  #: The outermost untracked file or folder that holds it.
    changed_ns: int
    is_ignored: bool


class LocalFiles:
    def __init__(self, git: Git, left_out: Collection[Path]) -> None:
        self._root = git.root
        self._left_out = left_out
        self._inputs: list[_Input] = []
        self._links: dict[Path, Path] = {}  #: Links within the workspace, and their targets.
        self.products: list[Path] = []  #: Build products and build folders, from the workspace's root.
        self.linked: set[Path] = set()  #: What another side reads in place.
        for top, is_ignored in _untracked(git):
            found = list(islice(self._walk(top, is_ignored, frozenset()), FOLDER_FILES + 1))
            name = f"{top.relative_to(self._root)}{'/' * top.is_dir()}"
            if len(found) > FOLDER_FILES:
                self._inputs.append(_Input(float("inf"), top.relative_to(self._root), name, 0, is_ignored))
            else:
                self._inputs += [
                    _Input(s.st_size, f.relative_to(self._root), name, s.st_mtime_ns, is_ignored) for f, s in found
                ]

    def forget_rewritten(self) -> None:
        """What head's setup wrote is head's own."""
        self._inputs = [
            each for each in self._inputs if not each.changed_ns or each.changed_ns == self._changed_ns(each)
        ]

    def share(self, root: Path, *, for_setup: bool = False) -> list[str]:
        """Give the tree at `root` the inputs that it lacks. Returns their outermost files and folders.

        A setup gets only ignored files, and no link through which it could write.
        """
        room, shared = float(COPY_BYTES), []
        for each in sorted(self._inputs):
            source, copy = self._root / each.path, root / each.path
            if (for_setup and not each.is_ignored) or not (source.exists() and _is_free(copy, root)):
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            if each.size <= room:
                shutil.copy2(source, copy)
                room -= each.size
            elif not _cloned(source, copy):
                if for_setup:
                    continue
                copy.symlink_to(source)
                self.linked.add(source.resolve())
            shared.append(each.top)
        for link, target in self._links.items():
            if _is_free(root / link, root) and (root / target).exists():
                (root / link).parent.mkdir(parents=True, exist_ok=True)
                (root / link).symlink_to(root / target)
        return sorted(set(shared))

    def lacking(self, root: Path) -> list[Path]:
        """The build products that the tree at `root` does not have."""
        return [path for path in self.products if not (root / path).exists()]

    def _changed_ns(self, each: _Input) -> int | None:
        file = self._root / each.path
        return file.stat().st_mtime_ns if file.exists() else None

    def _walk(self, path: Path, is_ignored: bool, above: frozenset[Path]) -> Iterator[tuple[Path, os.stat_result]]:
        if _NOISE.fullmatch(path.name) or path in self._left_out:
            return
        with suppress(OSError):  # What cannot be read is no input of head's either.
            if path.is_symlink() and path.resolve().is_relative_to(self._root):
                self._links[path.relative_to(self._root)] = path.resolve().relative_to(self._root)
            elif path.is_file():
                with path.open("rb") as file:
                    start = file.read(2048)
                if _BUILD_FILE.fullmatch(path.name) or start.startswith(_EXECUTABLE):
                    self.products.append(path.relative_to(self._root))
                # A new source file that is not added yet is part of the change.
                elif not _OWN_OUTPUT.search(start) and (is_ignored or path.suffix not in {".py", *SOURCES}):
                    yield path, path.stat()
            elif path.is_dir() and path.resolve() not in above and not _is_apart(path):
                if _is_build_folder(path):
                    self.products.append(path.relative_to(self._root))
                    return
                for inner in path.iterdir():
                    yield from self._walk(inner, is_ignored, above | {path.resolve()})


def worth_naming(names: Iterable[str]) -> list[str]:
    return [name for name in names if not _UNREMARKABLE.fullmatch(Path(name).name)]


def _untracked(git: Git) -> Iterator[tuple[Path, bool]]:
    """Each outermost file or folder, and whether git ignores it."""
    others = ("--others", "--exclude-standard", "--directory")
    ignored = {git.root / name for name in git.files(*others, "--ignored")}
    untracked = {git.root / name for name in git.files(*others, "--no-empty-directory")}
    for path in sorted(ignored | untracked):
        within = [folder for folder in path.parents if git.root in folder.parents]
        if ignored.isdisjoint(within) and not any(_is_apart(f) or _NOISE.fullmatch(f.name) for f in within):
            yield path, path in ignored
    for inner in filter(None, git.submodules().values()):
        yield from _untracked(inner)


def _is_apart(folder: Path) -> bool:
    """A virtual environment, or another worktree."""
    return (folder / ".git").is_file() or any((folder / mark).exists() for mark in _ENVIRONMENT_MARKS)


def _is_build_folder(folder: Path) -> bool:
    return bool(_BUILD_FOLDER.fullmatch(folder.name)) or any((folder / mark).exists() for mark in _BUILD_MARKS)


def _is_free(place: Path, root: Path) -> bool:
    """Nothing is there, and no link or file of the tree's own is in the way."""
    folder = next(parent for parent in place.parents if os.path.lexists(parent))
    return not os.path.lexists(place) and folder.is_dir() and folder.resolve().is_relative_to(root)


def _cloned(source: Path, copy: Path) -> bool:
    """Btrfs, XFS and ZFS can copy a file without its blocks."""
    if sys.platform != "linux" or not source.is_file():
        return False
    import fcntl

    try:
        with source.open("rb") as original, copy.open("wb") as clone:
            fcntl.ioctl(clone, _FICLONE, original.fileno())
    except OSError:
        copy.unlink(missing_ok=True)
        return False
    return True
