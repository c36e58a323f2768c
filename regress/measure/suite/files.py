"""The suite that was asked for, and one commit's files of it in another commit's tree.

Both sides of a comparison run one suite, so that they differ by the change to the project alone. A side is given only
what declares the cases. An edit to any other file, even in the suite's folder, is part of the change.
"""

from __future__ import annotations

import filecmp
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from regress.git import Git
from regress.measure.suite.discovery import suite_name
from regress.measure.suite.kinds import DEFAULT_FOLDER, KINDS
from regress.measure.trees.tree import Tree
from regress.model.errors import RegressError
from regress.model.key import CaseId, glob_matches, k_patterns, select


def require_present(names: Sequence[str], cwd: Path) -> None:
    for name in names:
        if not (cwd / name).exists():
            raise RegressError(f"{name}: there is no such suite. Name a file or a folder of benchmarks.")


def selection(paths: Sequence[Path], k: Sequence[str], root: Path, cases: Iterable[CaseId]) -> tuple[str, ...]:
    """Patterns for the cases that were asked for, if those may not be all. `cases` are those that were found."""
    if not paths or not all(root in path.parents for path in paths) or any("::" in pattern for pattern in k):
        return k_patterns(k)
    places = [f"{path.relative_to(root)}/*" if path.is_dir() else suite_name(path, root) for path in paths]
    patterns = [f"{place}::*{pattern}*" for place in places for pattern in k or [""]]
    # Where a harness does not name a suite by its path, only the cases themselves tell what lies in `paths`.
    others = (case for case in select(cases, k) if not any(glob_matches(place, case.suite) for place in places))
    return (*patterns, *sorted({f"{case.suite}::{case.id}" for case in others}))


def renamed_files(names: Collection[Path], source: Path, target: Tree) -> dict[Path, Path]:
    """For those of `names` in the tree at `source` that git sees as renamed: their names in `target`."""
    if not names:
        return {}
    with tempfile.TemporaryDirectory(dir=target.scratch) as folder:
        places = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(source), "GIT_DIR": f"{target.root}/.git"}
        git, listed = Git(source, {**target.environ, **places}), b"\0".join(map(os.fsencode, names))
        git.run("read-tree", "HEAD")
        add = ("--literal-pathspecs", "add", "--force", "--intent-to-add")
        git.attempt(*add, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)
        words = git.paths("diff", "--name-status", "--find-renames", "--diff-filter=R", "--ignore-submodules", "-z")
    return {Path(new): Path(old) for old, new in zip(words[1::3], words[2::3], strict=True)}


def changed_since(commit: str, tree: Tree) -> list[Path]:
    """From the root: the files that differ from `commit`, new ones included."""
    git = Git(tree.root, tree.environ)
    differing = git.answer("diff", "--name-only", "--no-renames", "-z", commit, "--")
    names = git.files() if differing is None else differing.split("\0")
    return [Path(name) for name in (*names, *git.files("--others", "--exclude-standard")) if name]


class SuiteFiles:
    """The files of one tree that declare cases, with what belongs to them. Names are paths from the tree's root."""

    def __init__(self, files: Mapping[Path, str], named: Sequence[Path], tree: Tree) -> None:
        """`files` have their kinds, and `named` are the paths that the user gave. Both are paths in `tree`."""
        root = self._root = tree.root
        self._git = Git(root, tree.environ)
        # A built file is each side's own, and one outside the project is the same for both.
        kinds = {file: KINDS[kind] for file, kind in files.items() if root in file.parents and not KINDS[kind].is_built}
        self._kinds = kinds
        self._declaring = {
            file.relative_to(root): {
                each.relative_to(root) for each in (file, *kind.companions(file, root)) if root in each.parents
            }
            for file, kind in kinds.items()
        }
        self._all_declaring = set[Path]().union(*self._declaring.values())
        folders = [*(file.parent for file in kinds), *(named or [tree.cwd / DEFAULT_FOLDER])]
        self._folders = {folder.relative_to(root) for folder in folders if root in folder.parents}

    def may_be_among(self, changed: Iterable[Path]) -> bool:
        """Whether one of these names may belong to the suite."""
        return any(name in self._all_declaring or self._is_in_folder(name) for name in changed)

    def differ_from(self, target: Tree) -> bool:
        return any(_differs(name, self._root, target.root) for name in self._all_declaring)

    def edits_for(self, target: Tree) -> list[Path]:
        """What `target` needs to run this suite: the declaring files that differ, and new files in the suite's folders.

        A file that was only renamed is not new. With it, `target` would run this tree's code in place of its own.
        Data that a new file may have replaced is taken away, or a suite that lists its folder would read both.
        """
        tracked = set(map(Path, Git(target.root, target.environ).files()))
        added = [name for name in self._in_folders() if name not in tracked]
        renamed = renamed_files(added, self._root, target)
        new = {name for name in added if name not in renamed and not os.path.lexists(target.root / name)}
        kinds = {(name.parent, name.suffix) for name in added if name not in renamed and name.suffix != ".py"}
        alike = (name for name in tracked - {*renamed.values()} if (name.parent, name.suffix) in kinds)
        replaced = {name for name in alike if not (self._root / name).exists()}
        return sorted(name for name in self._all_declaring | new | replaced if _differs(name, self._root, target.root))

    def affected_files(self, edits: Collection[Path]) -> dict[Path, bool]:
        """The declaring files that `edits` concern, each with whether the code under test may have changed in them.

        A new module may be a helper of the suite or a part of the project. So it counts for every file, but for one
        that was edited and does not import it.
        """
        added = [name for name in edits if name.suffix == ".py" and name not in self._all_declaring]
        modules = {*self._declaring, *self._in_folders()}
        is_shared = any(self._imports(modules - {name}, name) for name in edits if name in self._declaring)
        found = {}
        for name, parts in self._declaring.items():
            file, is_edited = self._root / name, not parts.isdisjoint(edits)
            holds_kernels = self._kinds[file].holds_kernels
            if is_edited:
                found[file] = holds_kernels or any(self._imports(parts, each) for each in added)
            elif added or (is_shared and holds_kernels):
                found[file] = True
        return found

    def _imports(self, modules: Iterable[Path], name: Path) -> bool:
        stem = re.escape(os.fsencode(name.parent.name if name.stem == "__init__" else name.stem))
        imported = re.compile(rb"(\b(import|from) [^\n]*|\bimport \([^)]*|import_module\([^)]*)\b%s\b" % stem)
        files = (self._root / module for module in modules if module.suffix == ".py")
        return any(imported.search(file.read_bytes()) for file in files if file.is_file())

    def _in_folders(self) -> list[Path]:
        """What git does not ignore: build products must stay each side's own."""
        names = map(Path, self._git.files("--cached", "--others", "--exclude-standard"))
        return [name for name in names if self._is_in_folder(name) and "__pycache__" not in name.parts]

    def _is_in_folder(self, name: Path) -> bool:
        return not self._folders.isdisjoint(name.parents)


def _differs(name: Path, source: Path, target: Path) -> bool:
    ours, theirs = source / name, target / name
    if ours.is_dir() or theirs.is_dir() or not theirs.parent.resolve().is_relative_to(target):
        return False  # A submodule, or a link out of the tree.
    if ours.is_file() and theirs.is_file():
        return not filecmp.cmp(ours, theirs, shallow=False)
    return ours.is_file() != theirs.is_file()
