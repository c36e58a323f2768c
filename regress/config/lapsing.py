"""An `accept` entry of the settings file excuses one change, and lapses once that may be in base.

A stored run of base can show that the entry has excused nothing so far. Without one, any change to the code may have
been the one, and an entry that stayed would excuse every later regression.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Final

from regress.config.load import read_table, read_toml
from regress.git import Git
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings, read_acceptances

_PROSE: Final = re.compile(r".*\.(md|rst)")
_LAPSED: Final = (
    "The accept entry '{}' has lapsed: code has changed since it was added, and no stored run of base shows it unused. "
    "Remove it, or reword its reason to renew it."
)


def without_lapsed(
    settings: Settings,
    options: Options,
    git: Git,
    folder: Path,
    base: str | None,
    runs_of: Callable[[str], Sequence[Run]],
    obtain: Callable[[str], object] = lambda commit: None,
) -> tuple[Settings, list[Note]]:
    """The settings without the entries that have lapsed at `base`, and a caveat for each. A flag never lapses.

    `runs_of` gives a commit's stored runs, and `obtain` fetches a commit that a shallow checkout lacks.
    """
    flagged = read_acceptances(options.flags.get("accept", ()))
    entries = [each for each in settings.accept if each not in flagged]
    if not entries or base is None:
        return settings, []
    paths = _files(git, folder, options.config)
    spent = {each for path in paths for each in _spent_entries(git, base, path, runs_of, obtain)}
    lapsed = [each for each in entries if each in spent]
    caveats = [Note("acceptance_lapsed", _LAPSED.format(each.pattern)) for each in lapsed]
    return replace(settings, accept=tuple(each for each in settings.accept if each not in lapsed)), caveats


def _files(git: Git, folder: Path, config: str | None) -> list[str]:
    """The repository's files that may hold the settings."""
    usual = (each / name for each in (folder, *folder.parents) for name in ("regress.toml", "pyproject.toml"))
    paths = [(folder / config).resolve()] if config else map(Path.resolve, usual)
    return [path.relative_to(git.root).as_posix() for path in paths if path.is_relative_to(git.root)]


def _spent_entries(
    git: Git, commit: str, path: str, runs_of: Callable[[str], Sequence[Run]], obtain: Callable[[str], object]
) -> list[Acceptance]:
    """The entries in the last commit that changed more than entries and prose, but for those that its runs left."""
    try:
        entries = read_table(partial(git.read, commit), path).get("accept", ())
    except RegressError:  # The file is absent or unusable, so none of its entries applied.
        return []
    runs = runs_of(commit) if entries else ()
    entries = [each for each in entries if not runs or any(each.pattern not in run.unspent for run in runs)]
    if entries and (parents := git.parents(commit)):
        obtain(parents[0])
        changed = git.answer("diff-tree", "-r", "-z", "--name-only", parents[0], commit)  # None in a shallow clone.
        is_same_code = changed is not None and all(n == path or _PROSE.fullmatch(n) for n in changed.split("\0")[:-1])
        if is_same_code and _other_settings(git, parents[0], path) == _other_settings(git, commit, path):
            return [each for each in _spent_entries(git, parents[0], path, runs_of, obtain) if each in entries]
    return entries


def _other_settings(git: Git, commit: str, path: str) -> list[object] | None:
    def leaves(table: Mapping[str, object]) -> Iterator[object]:
        for name, value in table.items():
            if name != "accept":
                yield from ((name, each) for each in (leaves(value) if isinstance(value, Mapping) else [value]))

    try:
        return list(leaves(read_toml(git.read(commit, path) or b"", "settings")))
    except RegressError:
        return None
