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
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.measure.discovery import suite_name
from regress.measure.worker.suites import KINDS
from regress.model.errors import RegressError
from regress.model.key import glob_matches, k_patterns

#: A folder with such a name holds a suite, its helpers and its data, and none of the project's own code.
_SUITE_FOLDER: Final = re.compile(r"(asv[_-]?|micro[_-]?|perf[_-]?)?(bench(es|marks?)?|tests?)|asv|perf", re.IGNORECASE)
_PROSE: Final = frozenset({".md", ".rst"})


def require_present(names: Sequence[str], cwd: Path) -> None:
    for name in names:
        if not (cwd / name).exists():
            raise RegressError(f"{name}: there is no such suite. Name a file or a folder of benchmarks.")


def selection(paths: Sequence[Path], k: Sequence[str], root: Path, suites: Sequence[str]) -> tuple[str, ...]:
    """Patterns for the cases that were asked for, if those may not be all. `suites` are the names that were found."""
    if not paths or not all(root in path.parents for path in paths) or any("::" in pattern for pattern in k):
        return k_patterns(k)
    places = [f"{path.relative_to(root)}/*" if path.is_dir() else suite_name(path, root) for path in paths]
    others = [suite for suite in suites if not any(glob_matches(place, suite) for place in places)]
    return tuple(f"{suite}::*{pattern}*" for suite in (*places, *others) for pattern in k or [""])


def moved(path: Path, old_root: Path, new_root: Path) -> Path:
    """A path outside the project is the same for every checkout."""
    return new_root / path.relative_to(old_root) if path.is_relative_to(old_root) else path


class Overlay:
    """Puts the suite of the checkout at `source` into the one at `target`, until `remove`."""

    def __init__(
        self, files: Mapping[Path, str], named: Sequence[Path], source: Path, target: Path, environ: Mapping[str, str]
    ) -> None:
        """`files` are the suite's, with their kinds, and `named` the paths that the user gave. Both lie in `source`."""
        self._source, self._target, self._environ = source, target, environ
        self._kinds = {file.relative_to(source): KINDS[kind] for file, kind in files.items() if source in file.parents}
        self._places = {file: self._places_of(file, named) for file in self._kinds}
        places = sorted({place for each in self._places.values() for place in each})
        names = {*self._kinds, *self._listed(source, places), *self._listed(target, places)}
        #: From the root: the files that differ, or that one checkout lacks.
        self.changed = sorted(name for name in names if self._differs(name))
        self._added = {name for name in self.changed if not os.path.lexists(target / name)}
        self._backup = Path(tempfile.mkdtemp(prefix="suite-", dir=target.parent))

    def apply(self) -> None:
        for index, name in enumerate(self.changed):
            theirs, ours = self._target / name, self._source / name
            if name not in self._added:
                theirs.rename(self._backup / str(index))
            if os.path.lexists(ours):
                theirs.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ours, theirs, follow_symlinks=False)

    def remove(self) -> None:
        for index, name in enumerate(self.changed):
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
        if not kind.holds_kernels:
            return False
        near = [other for other in self.changed if any(map(other.is_relative_to, self._places[name]))]
        return any(self._may_matter(other) for other in near)

    def _may_matter(self, other: Path) -> bool:
        """Another suite file, or a new module, matters only to files that could import it."""
        if other.suffix != ".py" or not (other in self._kinds or other in self._added):
            return other.suffix not in _PROSE
        imported = re.compile(rb"(?m)^\s*(import|from) .*\b%s\b" % re.escape(os.fsencode(other.stem)))
        return any(imported.search(each.read_bytes()) for each in (self._source / other).parent.rglob("*.py"))

    def _places_of(self, file: Path, named: Sequence[Path]) -> list[Path]:
        """The files and folders that belong with one suite file."""
        kind, whole = self._kinds[file], self._source / file
        if kind.is_built:
            return []
        folders = [folder for folder in file.parents if _SUITE_FOLDER.fullmatch(folder.name)][-1:]
        if kind.holds_kernels:  # Should the folder hold the project's code too, the edit's own comparison gates that.
            folders += [
                f
                for f in file.parents[:-1]
                if self._source / f in named and not (self._source / f / "__init__.py").exists()
            ]
        companions = [each for each in kind.companions(whole, self._source) if self._source in each.parents]
        return [file, *folders, *(each.relative_to(self._source) for each in companions)]

    def _listed(self, root: Path, places: Sequence[Path]) -> Iterator[Path]:
        """What git does not ignore: build products must stay each side's own."""
        wanted = set(places)
        for name in map(Path, Git(root, self._environ).files("--cached", "--others", "--exclude-standard")):
            if name in wanted or not wanted.isdisjoint(name.parents):
                yield name

    def _differs(self, name: Path) -> bool:
        ours, theirs = self._source / name, self._target / name
        if (name in self._kinds and self._kinds[name].is_built) or "__pycache__" in name.parts:
            return False
        if ours.is_dir() or theirs.is_dir() or not theirs.parent.resolve().is_relative_to(self._target):
            return False  # A submodule, or a link out of the checkout.
        if ours.is_file() and theirs.is_file():
            return not filecmp.cmp(ours, theirs, shallow=False)
        return ours.is_file() != theirs.is_file()
