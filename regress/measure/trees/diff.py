"""How the workspace differs from a commit, down to the function. The commit need not be checked out."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Final, NamedTuple

from regress.git import Git
from regress.measure.shared.functions import Definition, body_start, outer_functions
from regress.measure.trees.names import is_about_the_project, is_test_or_example
from regress.measure.trees.products import written_ns
from regress.measure.trees.watch import Watch
from regress.model.errors import RegressError
from regress.model.footprint import Change, Edit

_ABSENT, _LINK, _SUBMODULE = "000000", "120000", "160000"
#: Wherever such a file lies, it may say which packages or which Python to install.
_MAY_PIN: Final = re.compile(r".*(\.(txt|lock|in|toml)|-versions?)|(.*/)?(setup\.py|environment\.ya?ml)")


class _Entry(NamedTuple):
    old_mode: str
    new_mode: str
    old_blob: str = ""


class WorkspaceDiff:
    def __init__(self, git: Git, commit: str, *, has_setup: bool) -> None:
        """Make it before head is built, so that what the build adds to the tree is not taken for the change."""
        self._git, self._commit, self._has_setup = git, commit, has_setup
        untracked = git.files("--others", "--exclude-standard")
        self._untracked = [name for name in untracked if "__pycache__" not in name.split("/")]
        self._read_by_setup: str | None = None

    @contextmanager
    def watching_setup(self, earlier: Iterable[Path]) -> Iterator[None]:
        """Head's build must happen within this block. If it opens nothing that changed, base's would be the same.

        That does not hold if it builds on one of the `earlier` files, which may have been made from the change.
        """
        root = self._git.root
        names = sorted(self._entries()) if self._has_setup else []
        if not names or not all(map(_is_peripheral, names)):
            yield
            return
        folders = {root / folder for name in names for folder in PurePosixPath(name).parents}
        one_sided = self._one_sided(self._entries())
        times = {file: written_ns(file) for file in earlier}
        with closing(Watch([root, root / ".git", *folders, *{file.parent for file in times}])) as watch:
            yield
            opened = watch.take()

        def hides_inputs(file: Path) -> bool:
            """Through git too, a build can read any file without opening it."""
            return file.is_relative_to(root / ".git") or times.get(file) == written_ns(file)

        if opened is None or any(map(hides_inputs, opened.files)):
            self._read_by_setup = names[0]
            return
        read = [name for name in names if root / name in opened.files]
        listed = [name for place, name in one_sided.items() if (root / place).parent in opened.folders]
        self._read_by_setup = next(iter([*read, *listed]), None)

    def change(self, other_environment: str | None) -> Change:
        """`other_environment` is an option that gives the sides different packages, whatever the commits are."""
        entries = self._entries()
        python = [name for name, each in entries.items() if name.endswith(".py") and each.old_mode.startswith("100")]
        old: dict[str, bytes] = {}
        with suppress(RegressError):  # A partial clone may lack them. Each of these files then counts as a whole.
            old = dict(zip(python, self._git.blobs([entries[name].old_blob for name in python]), strict=True))
        central = [name for name in sorted(entries) if not _is_peripheral(name)]
        others = [name for name in central if not name.endswith(".py") or _MAY_PIN.fullmatch(name)]
        for_builds = others or (central if self._has_setup else [])
        return Change(
            edits={name: self._edit(name, entry, old.get(name)) for name, entry in entries.items()},
            one_sided=self._one_sided(entries),
            is_peripheral=not central,
            beyond_the_tree=other_environment or self._read_by_setup or next(iter(for_builds), None),
            has_other_files=bool(others),
            may_remove_cases=any(b"bench" in old.get(name, b"bench") for name in python),
        )

    def _entries(self) -> dict[str, _Entry]:
        git = self._git
        raw = ("--raw", "--no-abbrev", "--no-renames", "--no-relative", "--ignore-submodules=none", "-z")
        words = git.paths("diff", *raw, self._commit, "--")
        found = {name: _Entry(*about[1:].split()[:3]) for about, name in zip(words[::2], words[1::2], strict=True)}
        for name in self._untracked:
            mode = _SUBMODULE if name.endswith("/") else _LINK if (git.root / name).is_symlink() else "100644"
            found[name.rstrip("/")] = found.get(name, _Entry(_ABSENT, mode))._replace(new_mode=mode)
        # git does not look at a file that is marked as assumed unchanged, or as outside a sparse checkout.
        for name in (record[2:] for record in git.files("-v") if record[0] in "hsS"):
            if (git.root / name).is_file() and (git.root / name).read_bytes() != git.read(self._commit, name):
                found.setdefault(name, _Entry("", "100644"))
        return found

    def _one_sided(self, entries: Mapping[str, _Entry]) -> dict[str, str]:
        added = [name for name, entry in entries.items() if entry.old_mode == _ABSENT]
        removed = [name for name, entry in entries.items() if entry.new_mode == _ABSENT]
        old_folders = {".", *self._git.paths("ls-tree", "-r", "-d", "--name-only", "-z", self._commit)} if added else ()
        found = {name: name for name in (*added, *removed)}
        for name in added:
            found |= {str(folder): name for folder in PurePosixPath(name).parents if str(folder) not in old_folders}
        for name in removed:
            gone = (folder for folder in PurePosixPath(name).parents if not (self._git.root / folder).is_dir())
            found |= dict.fromkeys(map(str, gone), name)
        return found

    def _edit(self, name: str, entry: _Entry, old: bytes | None) -> Edit:
        modes, file = (entry.old_mode, entry.new_mode), self._git.root / name
        if old is not None and entry.new_mode.startswith("100") and os.access(file, os.R_OK):
            return python_edit(old, file.read_bytes())
        return Edit(is_removed=entry.new_mode == _ABSENT, is_folder=_SUBMODULE in modes, is_link=_LINK in modes)


def python_edit(old: bytes, new: bytes) -> Edit:
    with suppress(SyntaxError, ValueError, RecursionError):  # The suite's Python may be newer than the tool's.
        (old_rest, old_bodies), (new_rest, new_bodies) = _split(old), _split(new)
        changed = (name for name in old_bodies | new_bodies if old_bodies.get(name) != new_bodies.get(name))
        return Edit(frozenset(changed), only_functions=old_rest == new_rest)
    return Edit()


def _split(source: bytes) -> tuple[str, dict[str, list[str]]]:
    """A module without its functions' bodies, and those bodies.

    What can be seen of a function without entering it stays with the module: its decorators, its signature, its
    docstring, and whether a call only makes a generator.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = ast.parse(source)
    bodies: dict[str, list[str]] = {}
    for name, function in list(outer_functions(module)):
        bodies.setdefault(name, []).append(ast.dump(function))
        kind = ast.Expr(ast.Constant(any(map(_yields, function.body))))
        function.body[body_start(function) :] = [kind]
    return ast.dump(module), bodies


def _yields(node: ast.AST) -> bool:
    is_nested = isinstance(node, Definition | ast.Lambda)
    return isinstance(node, ast.Yield | ast.YieldFrom) or (
        not is_nested and any(map(_yields, ast.iter_child_nodes(node)))
    )


def _is_peripheral(name: str) -> bool:
    is_python_test = Path(name).suffix == ".py" and is_test_or_example(name)
    return (is_about_the_project(name) or is_python_test) and not _MAY_PIN.fullmatch(name)
