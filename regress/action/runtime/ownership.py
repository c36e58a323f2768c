"""A Docker action runs as root, and a root-owned file breaks the next checkout on a runner that persists."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

#: The runner mounts this as HOME and deletes it after the job; pip's cache lands in it.
_MOUNTED_HOME: Final = "/github/home"


@contextmanager
def owner_restored(workspace: Path, environ: Mapping[str, str]) -> Iterator[None]:
    """However the block ends, hand what root owns in the workspace to the workspace's owner."""
    owner = workspace.stat()
    try:
        yield
    finally:
        if os.geteuid() == 0 and owner.st_uid != 0:
            _hand_over(workspace, owner)
            if environ.get("HOME") == _MOUNTED_HOME:
                _hand_over(Path(_MOUNTED_HOME), owner)


def _hand_over(root: Path, owner: os.stat_result) -> None:
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in (*folders, *files)):
            with suppress(OSError):  # Gone meanwhile, or on a read-only mount.
                if path.lstat().st_uid == 0:
                    os.lchown(path, owner.st_uid, owner.st_gid)
