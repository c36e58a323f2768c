"""Which of a commit's many declarations hold for the environment that the suite runs in."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Final

from packaging.version import Version

from regress.git import Git
from regress.measure.record import BASE, HEAD
from regress.measure.trees.build import BuildFailed
from regress.measure.trees.dependencies.installed import Installed
from regress.measure.trees.dependencies.pins import DECLARES, REQUIRED, Pin, pins_in
from regress.measure.trees.names import is_test_or_example

#: A larger text file holds data, and no requirements.
_LARGEST_TEXT: Final = 1 << 20
_FOR_DOCS: Final = re.compile(r"(?<![a-z])(docs?|rtd)(?![a-z])")


class Declared:
    """The pins of base's commit and of head's."""

    def __init__(self, git: Git, commits: Mapping[str, str | None], homes: Collection[Path]) -> None:
        """`commits` are by side, with None for the workspace. `homes` are the folders from the root to the suite."""
        self._git, self.commits, self._homes = git, commits, homes
        self._pins: dict[tuple[str | None, str], list[Pin]] = {}

    @cached_property
    def differ(self) -> bool:
        """It takes one call of git to find that nothing does."""
        old, new = (
            {(file, pin, pin.group) for file in self._changed for pin in self._read(self.commits[side], file)}
            for side in (BASE, HEAD)
        )
        return old != new

    def pins(self, side: str, installed: Installed) -> dict[str, Pin]:
        """For each package, the one pin of a side that holds.

        A project may pin a package in a lock file, for its docs and for its oldest supported versions. A file is
        known to describe the environment by the version that is installed.
        """
        commit, other = self.commits[side], self.commits[HEAD if side == BASE else BASE]
        files = [file for file in self._files if not self._is_for_another_environment(file, installed)]
        seen = [pin for each in {commit, other, None} for file in files for pin in self._read(each, file)]
        followed = {_line_of(pin) for pin in seen if installed.meets(pin)}

        def rank(pin: Pin) -> tuple[object, ...]:
            """An exact pin comes before a range. Among equals, the one that the change is about comes first."""
            exactness = [
                pin.is_exact and each for each in (_line_of(pin) in followed, pin.is_locked, self._is_main(pin))
            ]
            is_changed, present = pin not in self._read(other, pin.file), installed.by_name.get(pin.name)
            label = present.version.partition("+")[2] if present else ""
            is_same_build = pin.specifier.partition("+")[2] in (label, *[""] * (not pin.is_locked))
            return exactness, is_same_build, is_changed, installed.meets(pin), _version(pin)

        own = [pin for file in self._files for pin in self._read(commit, file) if pin.applies(installed.python)]
        holding = (pin for pin in own if self._is_main(pin) or _line_of(pin) in followed)
        return {pin.name: pin for pin in sorted(holding, key=rank)}

    def required_only_by(self, side: str, installed: Installed) -> dict[str, Pin]:
        """The packages that only this side has in a group. A group counts if all that it keeps is installed."""
        ours, theirs = (self._groups(each, installed) for each in (side, HEAD if side == BASE else BASE))
        named = {name for pins in theirs.values() for name in pins}
        required = {name for (_, group), pins in theirs.items() if group == REQUIRED for name in pins}

        def is_taken(pin: Pin, *, from_kept_group: bool) -> bool:
            """Of an optional group, head's environment has all that it takes. What head drops may be lacking."""
            is_installed = pin.name in installed.by_name
            if pin.name in required or (is_installed and not installed.meets(pin)):
                return False
            if from_kept_group:
                return is_installed or side == BASE
            return side == BASE and pin.name not in named and self._base_code_names(pin.name)

        found = dict[str, Pin]()
        for (file, group), own in ours.items():
            kept = own.keys() & theirs.get((file, group), {}).keys()
            if kept <= installed.by_name.keys():
                only = (pin for name, pin in own.items() if name not in kept)
                found |= {p.name: p for p in only if group == REQUIRED or is_taken(p, from_kept_group=bool(kept))}
        return found

    def files_with(self, side: str, words: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """The name and content of each of a side's files that has one of these words."""
        commit, pattern = self.commits[side], "|".join(re.sub(r"[\W_]", "[-_.]", word) for word in words)
        listed = self._git.answer("grep", "-l", "-z", "-I", "-i", "-w", "-E", pattern, commit or "--untracked")
        for name in filter(None, (listed or "").split("\0")):
            file = name.removeprefix(f"{commit}:")
            yield file, self._content(commit, file)

    def mentions(self, names: Collection[str]) -> bool:
        """Whether the change has one of these names in a line that is not Python, as in a script that installs it."""
        pattern = "|".join(name.replace("-", "[-_.]") for name in names)
        return bool(self._diff("-i", f"-G{pattern}", "--", ":(exclude)*.py"))

    def _groups(self, side: str, installed: Installed) -> dict[tuple[str, str], dict[str, Pin]]:
        """For each file and group beside the project's root or its suite: its packages, with those of their extras."""
        groups: dict[tuple[str, str], dict[str, Pin]] = {}
        for file in self._files:
            folder = Path(file).parent
            is_home = (folder.parent if folder.name == "requirements" else folder) in self._homes
            for pin in self._read(self.commits[side], file) if is_home else ():
                if pin.group is not None and pin.applies(installed.python):
                    group = groups.setdefault((file, pin.group), {})
                    for each in _through_extras(pin, installed):
                        group.setdefault(each.name, each)
                    group[pin.name] = pin
        return groups

    def _base_code_names(self, package: str) -> bool:
        return any(file.endswith(".py") for file, _ in self.files_with(BASE, [package]))

    def _is_for_another_environment(self, file: str, installed: Installed) -> bool:
        """A bump goes to the newest release, which the suite's environment may well have without following the file.

        So a file of the docs, the tests or an example counts only if all that both sides name in it is installed.
        """
        is_aside = is_test_or_example(file) and Path(file).parent not in self._homes
        if "constraints" in file or not (is_aside or _FOR_DOCS.search(Path(file).name)):
            return False
        old, new = (
            {pin.name for pin in self._read(self.commits[side], file) if pin.applies(installed.python)}
            for side in (BASE, HEAD)
        )
        return not old & new <= installed.by_name.keys()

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

    def _content(self, commit: str | None, file: str) -> bytes:
        if commit:
            return self._git.read(commit, file) or b""
        path = self._git.root / file
        return path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b""

    def _parse(self, commit: str | None, file: str) -> Iterable[Pin]:
        content = self._content(commit, file)
        if len(content) > _LARGEST_TEXT and not DECLARES.search(file):
            return []
        try:
            pins = pins_in(file, content.decode("utf-16" if content[:2] == b"\xff\xfe" else "utf-8-sig", "replace"))
        except ValueError as error:
            if file not in self._changed or Path(file).parent not in self._homes or commit != self.commits[HEAD]:
                return []  # It may be a template or a test's input. A broken base must not block its repair.
            raise BuildFailed(f"{file} has changed, and cannot be read: {error}. Repair it.") from None
        return [pin for pin in pins if DECLARES.search(file) or pin.specifier or pin.url]


def _through_extras(pin: Pin, installed: Installed) -> list[Pin]:
    if not (pin.extras and (package := installed.by_name.get(pin.name))):
        return []
    added = set(package.needs(installed.python, pin.extras)) - set(package.needs(installed.python))
    return [replace(each, file=pin.file, options=pin.options) for each in sorted(added, key=str)]


def _line_of(pin: Pin) -> tuple[object, ...]:
    """What stays the same when a pin is bumped."""
    return pin.file, pin.name, pin.is_required, pin.is_exact


def _version(pin: Pin) -> Version:
    with suppress(ValueError):
        return Version(pin.specifier.lstrip("="))
    return Version("0")
