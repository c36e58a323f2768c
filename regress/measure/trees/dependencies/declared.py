"""Which of a commit's many declarations hold for the environment that the suite runs in."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Final

from packaging.version import Version

from regress.git import Git
from regress.measure.record import BASE, HEAD
from regress.measure.trees.build import BuildFailed
from regress.measure.trees.dependencies.installed import Installed
from regress.measure.trees.dependencies.pins import DECLARES, Pin, pins_in

#: A larger text file holds data, and no requirements.
_LARGEST_TEXT: Final = 1 << 20


class Declared:
    """The pins of base's commit and of head's."""

    def __init__(self, git: Git, commits: Mapping[str, str | None], homes: Collection[Path]) -> None:
        """`commits` are by side, with None for the workspace. `homes` are the folders from the root to the suite."""
        self._git, self.commits, self._homes = git, commits, homes
        self._pins: dict[tuple[str | None, str], list[Pin]] = {}

    @cached_property
    def differ(self) -> bool:
        """It takes one call of git to find that nothing does."""
        old, new = self.commits[BASE], self.commits[HEAD]
        return any(set(self._read(old, file)) != set(self._read(new, file)) for file in self._changed)

    def pins(self, side: str, installed: Installed) -> dict[str, Pin]:
        """For each package, the one pin of a side that holds.

        A project may pin a package in a lock file, for its docs and for its oldest supported versions. A file is
        known to describe the environment by the version that is installed.
        """
        commit, other = self.commits[side], self.commits[HEAD if side == BASE else BASE]
        seen = [pin for each in {commit, other, None} for file in self._files for pin in self._read(each, file)]
        followed = {_line_of(pin) for pin in seen if installed.meets(pin)}

        def rank(pin: Pin) -> tuple[object, ...]:
            """An exact pin comes before a range. Among equals, the one that the change is about comes first."""
            exactness = [
                pin.is_exact and each for each in (_line_of(pin) in followed, pin.is_locked, self._is_main(pin))
            ]
            is_changed, present = pin not in self._read(other, pin.file), installed.by_name.get(pin.name)
            is_same_build = present is not None and pin.specifier.partition("+")[2] == present.version.partition("+")[2]
            return exactness, is_changed, installed.meets(pin), is_same_build, _version(pin)

        own = [pin for file in self._files for pin in self._read(commit, file) if pin.applies(installed.python)]
        holding = (pin for pin in own if self._is_main(pin) or _line_of(pin) in followed)
        return {pin.name: pin for pin in sorted(holding, key=rank)}

    def required_only_by(self, side: str, installed: Installed) -> set[str]:
        """The packages that only this side requires. A file counts if what it requires on both sides is installed."""
        found = set[str]()
        for file in self._files:
            old, new = (
                {pin.name for pin in self._read(each, file) if pin.is_required and pin.applies(installed.python)}
                for each in (self.commits[BASE], self.commits[HEAD])
            )
            if Path(file).parent in self._homes and old & new <= installed.by_name.keys():
                found |= old - new if side == BASE else new - old
        return found

    def mentions(self, names: Collection[str]) -> bool:
        """Whether the change has one of these names in a line that is not Python, as in a script that installs it."""
        pattern = "|".join(name.replace("-", "[-_.]") for name in names)
        return bool(self._diff("-i", f"-G{pattern}", "--", ":(exclude)*.py"))

    def _is_main(self, pin: Pin) -> bool:
        """Beside the project's root or its suite, these describe the environment even where that is out of date."""
        file = Path(pin.file)
        return (pin.is_required or (file.suffix == ".lock" and not pin.is_conda)) and file.parent in self._homes

    def _diff(self, *words: str) -> list[str]:
        if (base := self.commits[BASE]) is None:  # It is a copy of the workspace.
            return []
        return self._git.paths(
            "diff", "--name-only", "--no-renames", "-z", base, *filter(None, [self.commits[HEAD]]), *words
        )

    @cached_property
    def _changed(self) -> list[str]:
        untracked = self._git.files("--others", "--exclude-standard") if self.commits[HEAD] is None else []
        names = [*self._diff("--"), *untracked]
        return [name for name in names if DECLARES.search(name) or PurePosixPath(name).suffix == ".txt"]

    @cached_property
    def _files(self) -> Sequence[str]:
        return sorted({*self._changed, *filter(DECLARES.search, self._git.files())})

    def _read(self, commit: str | None, file: str) -> list[Pin]:
        if (commit, file) not in self._pins:
            self._pins[commit, file] = list(self._parse(commit, file))
        return self._pins[commit, file]

    def _parse(self, commit: str | None, file: str) -> Iterable[Pin]:
        path = self._git.root / file
        if commit:
            content = self._git.read(commit, file) or b""
        else:
            content = path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b""
        if len(content) > _LARGEST_TEXT and not DECLARES.search(file):
            return []
        try:
            pins = pins_in(file, content.decode("utf-16" if content[:2] == b"\xff\xfe" else "utf-8-sig", "replace"))
        except ValueError as error:
            if file not in self._changed or Path(file).parent not in self._homes or commit != self.commits[HEAD]:
                return []  # It may be a template or a test's input. A broken base must not block its repair.
            raise BuildFailed(f"{file} has changed, and cannot be read: {error}. Repair it.") from None
        return [pin for pin in pins if DECLARES.search(file) or pin.specifier or pin.url]


def _line_of(pin: Pin) -> tuple[object, ...]:
    """What stays the same when a pin is bumped."""
    return pin.file, pin.name, pin.is_required, pin.is_exact


def _version(pin: Pin) -> Version:
    with suppress(ValueError):
        return Version(pin.specifier.lstrip("="))
    return Version("0")
