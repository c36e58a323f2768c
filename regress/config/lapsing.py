"""An `accept` entry of the settings file excuses one change: the first that lands with it or after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from regress.config.load import read_table, read_toml
from regress.git import Git
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.settings import Acceptance, Settings, read_acceptances


def without_lapsed(
    settings: Settings,
    options: Options,
    git: Git,
    folder: Path,
    base: str | None,
    obtain: Callable[[str], object] = lambda commit: None,
) -> tuple[Settings, list[Note]]:
    """The settings without the entries whose change is in `base`, and a caveat for each. A flag never lapses.

    `obtain` fetches a commit that a shallow checkout lacks.
    """
    flagged = read_acceptances(options.flags.get("accept", ()))
    entries = [each for each in settings.accept if each not in flagged]
    if not entries or base is None:
        return settings, []
    spent = {each for path in _files(git, folder, options.config) for each in _spent(git, base, path, obtain)}
    lapsed = [each for each in entries if each in spent]
    caveats = [
        Note("acceptance_lapsed", f"The accept entry '{each.pattern}' has lapsed, as its change is in base. Remove it.")
        for each in lapsed
    ]
    return replace(settings, accept=tuple(each for each in settings.accept if each not in lapsed)), caveats


def _files(git: Git, folder: Path, config: str | None) -> list[str]:
    """The repository's files that may hold the settings."""
    usual = (each / name for each in (folder, *folder.parents) for name in ("regress.toml", "pyproject.toml"))
    paths = (path.resolve() for path in ([folder / config] if config else usual))
    return [path.relative_to(git.root).as_posix() for path in paths if path.is_relative_to(git.root)]


def _spent(git: Git, commit: str, path: str, obtain: Callable[[str], object]) -> tuple[Acceptance, ...]:
    """The entries in the last commit that changed anything but entries. A later one still waits for its change."""
    try:
        entries = read_table(partial(git.read, commit), path).get("accept", ())
    except RegressError:  # The file is absent or unusable, so none of its entries applied.
        return ()
    if entries and (parents := git.parents(commit)):
        obtain(parents[0])
        changed = git.answer("diff-tree", "-r", "-z", "--name-only", parents[0], commit)
        if changed in ("", f"{path}\0") and _other_settings(git, parents[0], path) == _other_settings(
            git, commit, path
        ):
            return _spent(git, parents[0], path, obtain)
    return tuple(entries)


def _other_settings(git: Git, commit: str, path: str) -> list[object] | None:
    def leaves(table: Mapping[str, object]) -> Iterator[object]:
        for name, value in table.items():
            if name != "accept":
                yield from ((name, each) for each in (leaves(value) if isinstance(value, Mapping) else [value]))

    try:
        return list(leaves(read_toml(git.read(commit, path) or b"", "settings")))
    except RegressError:
        return None
