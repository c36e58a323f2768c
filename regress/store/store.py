"""A store of runs, on top of anything that holds files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import Final, Protocol

from regress.config.masking import masked
from regress.config.secrets import Secrets
from regress.formats.native import run as native
from regress.git import Git
from regress.model import timestamps
from regress.model.run import Run
from regress.store import file_names
from regress.store.branch import Branch
from regress.store.file_names import Entry

#: Runs kept for each key and set of suites on each kind of machine.
DEFAULT_KEEP: Final = 1000

_EPOCH: Final = datetime.fromtimestamp(0, timezone.utc)


class Files(Protocol):
    """Paths are relative to the store, with forward slashes."""

    @property
    def name(self) -> str: ...

    def paths(self) -> list[str]: ...

    def place(self, path: str) -> str:
        """Where a person finds the file."""

    def read(self, paths: Sequence[str]) -> list[bytes]: ...

    def change(self, add: Mapping[str, bytes], remove: Sequence[str]) -> None: ...


@dataclass(frozen=True)
class Store:
    files: Files
    secrets: Secrets  #: Masked in what is loaded: a run that was stored by an early release may hold them.
    is_folder: bool = True
    tracked_as: str | None = None  #: The folder's path from the root of the repository that holds it.
    history: Git | None = None  #: Knows the ancestry, where the checkout is too shallow to.

    @property
    def name(self) -> str:
        return self.files.name

    def entries(self) -> list[Entry]:
        """Every run once, oldest first."""
        found = [file_names.parse(path) or self._entry_by_content(path) for path in self.files.paths() if _is_run(path)]
        return sorted({entry.digest: entry for entry in sorted(found, reverse=True)}.values())

    def refresh(self) -> None:
        """A branch is listed once, and other jobs may have stored runs since."""
        if isinstance(self.files, Branch):
            self.files.forget()

    def load(self, entries: Sequence[Entry]) -> list[Run]:
        return [masked(run, self.secrets) for run in self._load([entry.path for entry in entries])]

    def runs_of(self, commit: str) -> list[Run]:
        return self.load([entry for entry in self.entries() if entry.commit and commit.startswith(entry.commit)])

    def save_all(self, runs: Sequence[Run], keep: int | None = None) -> list[bool]:
        """Save in one change, which with `keep` also prunes. False for a run of which the store has a sound copy."""
        entries = {entry.digest: entry for entry in self.entries()}
        runs, start = list(map(file_names.as_stored, runs)), datetime.now(timezone.utc)
        # Undated runs keep the order they were given in.
        named = [file_names.entry_of(run, start + timedelta(microseconds=place)) for place, run in enumerate(runs)]
        paths = [entries[entry.digest].path for entry in named if entry.digest in entries]
        present = dict(zip(paths, self._read(paths), strict=True))
        add: dict[str, bytes] = {}
        saved = []
        for run, fresh in zip(runs, named, strict=True):
            entry = entries.setdefault(fresh.digest, fresh)
            origin = replace(run.origin, created=run.origin.created or timestamps.write(entry.moment))
            content = native.dumps(replace(run, origin=origin))
            # A file under another name was read to learn its digest, so it is sound however it is laid out.
            is_sound = file_names.parse(entry.path) is None or present.get(entry.path) == content
            saved.append(not is_sound)
            if not is_sound:
                add[entry.path] = present[entry.path] = content
        if add:
            old = [] if keep is None else surplus(list(entries.values()), keep)
            self.files.change(add, [entry.path for entry in old])
        return saved

    def remove(self, entries: Sequence[Entry]) -> None:
        digests = {entry.digest for entry in entries}
        copies = [path for path in self.files.paths() if (copy := file_names.parse(path)) and copy.digest in digests]
        if paths := sorted({*copies, *(entry.path for entry in entries)}):
            self.files.change({}, paths)

    def _read(self, paths: Sequence[str]) -> list[bytes]:
        return self.files.read(paths) if paths else []

    def _load(self, paths: Sequence[str]) -> list[Run]:
        contents = self._read(paths)
        return [native.loads(data, self.files.place(path)) for path, data in zip(paths, contents, strict=True)]

    def _entry_by_content(self, path: str) -> Entry:
        """A file under another name is a run copied in by hand, or an error: it is never passed over."""
        return replace(file_names.entry_of(self._load([path])[0], _EPOCH), path=path)


def surplus(oldest_first: Sequence[Entry], keep: int) -> list[Entry]:
    """All but the last `keep` of each lane and key, so that a busy machine or job does not push out a quiet one."""
    lanes: dict[object, list[Entry]] = {}
    for entry in oldest_first:
        lanes.setdefault((entry.lane, entry.key), []).append(entry)
    return sorted(entry for lane in lanes.values() for entry in lane[: max(0, len(lane) - keep)])


def _is_run(path: str) -> bool:
    # Hidden files include those that a killed writer left half written.
    return path.endswith(".json") and not any(part.startswith(".") for part in path.split("/"))
