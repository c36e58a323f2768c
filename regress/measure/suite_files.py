"""The suite that was asked for, and head's files of it laid over another commit's code.

Both sides of a comparison run one suite, head's, so that they differ by the project's change alone. The files are put
into base's own checkout, where a path that a suite derives from `__file__` leads to base's code. They can be taken out
again, to see what an edit of the suite did.
"""

from __future__ import annotations

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.measure.checkouts.checkout import Checkout
from regress.measure.discovery import suite_name
from regress.measure.worker.suites import KINDS
from regress.measure.worker.suites.kind import SuiteKind
from regress.model.errors import RegressError
from regress.model.key import CaseId, glob_matches, k_patterns, select

#: A folder with such a name holds a suite, its helpers and its data, and none of the project's own code.
_SUITE_FOLDER: Final = re.compile(r"(asv[_-]?|micro[_-]?|perf[_-]?)?(bench(es|marks?)?|tests?)|asv|perf", re.IGNORECASE)
_PROSE: Final = frozenset({".md", ".rst"})
#: As for git, a file that shares this much with one that has gone is that file, renamed.
_SIMILAR: Final = 0.5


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


def moved(path: Path, old_root: Path, new_root: Path) -> Path:
    """A path outside the project is the same for every checkout."""
    return new_root / path.relative_to(old_root) if path.is_relative_to(old_root) else path


def former_files(files: Iterable[Path], head: Checkout, base: Checkout) -> list[Path]:
    """In base: the files that head has renamed to one of `files`."""
    added = [file for file in files if file.suffix == ".py" and not moved(file, head.root, base.root).exists()]
    names = Git(base.root, base.environ).files() if added else []
    gone = [base.root / name for name in names if name.endswith(".py") and not (head.root / name).exists()]
    lines = {file: file.read_bytes().splitlines() for file in (*added, *gone) if file.is_file()}
    return [
        old
        for old in gone
        if any(SequenceMatcher(None, lines.get(old, []), lines[new]).quick_ratio() >= _SIMILAR for new in added)
    ]


def changed_since(commit: str, checkout: Checkout) -> list[Path]:
    """From the root: the files that differ from `commit`, new ones included."""
    git = Git(checkout.root, checkout.environ)
    differing = git.answer("diff", "--name-only", "--no-renames", "-z", commit, "--")
    names = git.files() if differing is None else differing.split("\0")
    return [Path(name) for name in (*names, *git.files("--others", "--exclude-standard")) if name]


def touches(changed: Sequence[Path], file: Path, kind: SuiteKind, root: Path) -> bool:
    places = _places(file.relative_to(root), kind, root) if root in file.parents else []
    return any(name.is_relative_to(place) and name.suffix not in _PROSE for name in changed for place in places)


def _places(file: Path, kind: SuiteKind, root: Path) -> list[Path]:
    """From the root: the files and folders that belong with one suite file."""
    if kind.is_built:
        return []
    folders = [folder for folder in file.parents if _SUITE_FOLDER.fullmatch(folder.name)][-1:]
    companions = [each.relative_to(root) for each in kind.companions(root / file, root) if root in each.parents]
    return [file, *folders, *companions]


class Overlay:
    """Puts the suite of the checkout at `source` into the one at `target`, until `remove`."""

    def __init__(
        self, files: Mapping[Path, str], named: Sequence[Path], source: Path, target: Path, environ: Mapping[str, str]
    ) -> None:
        """`files` are the suites of either checkout, with their kinds, and `named` the paths that the user gave.

        Both are given as paths in `source`.
        """
        self._source, self._target, self._environ = source, target, environ
        self._kinds = {file.relative_to(source): KINDS[kind] for file, kind in files.items() if source in file.parents}
        places = {place for file, kind in self._kinds.items() for place in _places(file, kind, source)}
        ours = list(self._listed(source))
        names = {*self._kinds, *_within(ours, places), *_within(self._listed(target), places)}
        # Any other folder that was named may hold the project's own code, of which base must keep its own.
        folders = {path.relative_to(source) for path in named if source in path.parents}
        names |= {
            name for name in _within(ours, folders) if re.match("_[^_]", name.name) or not (target / name).exists()
        }
        self._modules = {name for name in names if name.suffix == ".py" and (source / name).is_file()}
        #: From the root: the files that differ, or that one checkout lacks.
        self.changed = sorted(name for name in names if self._differs(name))
        self._added = {name for name in self.changed if not os.path.lexists(target / name)}
        self._applied = 0  #: How many of `changed` are in place.
        self._backup = Path(tempfile.mkdtemp(prefix="suite-", dir=target.parent))

    def apply(self) -> None:
        for index, name in enumerate(self.changed):
            theirs, ours = self._target / name, self._source / name
            if name not in self._added:
                theirs.rename(self._backup / str(index))
            self._applied = index + 1
            if os.path.lexists(ours):
                theirs.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ours, theirs, follow_symlinks=False)

    def remove(self) -> None:
        applied, self._applied = self._applied, 0
        for index, name in enumerate(self.changed[:applied]):
            (self._target / name).unlink(missing_ok=True)
            if name not in self._added:
                (self._backup / str(index)).rename(self._target / name)

    def is_edited(self, file: Path) -> bool:
        """Whether the suite file `file`, or one that it may depend on, differs between the checkouts."""
        name = file.relative_to(self._source) if self._source in file.parents else None
        if name not in self._kinds or name is None:
            return False
        kind = self._kinds[name]
        if name in self.changed or any(
            moved(c, self._source, Path()) in self.changed for c in kind.companions(file, self._source)
        ):
            return True
        return kind.holds_kernels and self._has_shared_edit

    @cached_property
    def _has_shared_edit(self) -> bool:
        """Whether something changed that any suite file may use. A module matters only if another could import it."""
        for name in self.changed:
            if name.suffix != ".py" or not (name in self._kinds or name in self._added):
                if name.suffix not in _PROSE:
                    return True
                continue
            stem = re.escape(os.fsencode(name.parent.name if name.stem == "__init__" else name.stem))
            imported = re.compile(rb"(\b(import|from) [^\n]*|\bimport \([^)]*|import_module\([^)]*)\b%s\b" % stem)
            if any(imported.search((self._source / other).read_bytes()) for other in self._modules - {name}):
                return True
        return False

    def _listed(self, root: Path) -> Iterator[Path]:
        """What git does not ignore: build products must stay each side's own."""
        return map(Path, Git(root, self._environ).files("--cached", "--others", "--exclude-standard"))

    def _differs(self, name: Path) -> bool:
        ours, theirs = self._source / name, self._target / name
        if (name in self._kinds and self._kinds[name].is_built) or "__pycache__" in name.parts:
            return False
        if ours.is_dir() or theirs.is_dir() or not theirs.parent.resolve().is_relative_to(self._target):
            return False  # A submodule, or a link out of the checkout.
        if ours.is_file() and theirs.is_file():
            return not filecmp.cmp(ours, theirs, shallow=False)
        return ours.is_file() != theirs.is_file()


def _within(names: Iterable[Path], places: set[Path]) -> list[Path]:
    return [name for name in names if name in places or not places.isdisjoint(name.parents)]
