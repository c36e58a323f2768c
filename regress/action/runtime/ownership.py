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
    """However the block ends, hand what root owns in the workspace and in pip's cache to the workspace's owner."""
    owner = workspace.stat()
    if os.geteuid() != 0 or owner.st_uid == 0:
        yield
        return
    shared = [workspace, *([Path(_MOUNTED_HOME)] if environ.get("HOME") == _MOUNTED_HOME else [])]
    cache = _pip_cache(workspace, environ)
    temp = [Path(environ["RUNNER_TEMP"])] if environ.get("RUNNER_TEMP") else []
    if top := next((folder for folder in (*shared, *temp) if folder.resolve() in cache.parents), None):
        shared.append(top.resolve() / cache.relative_to(top.resolve()).parts[0])
        with suppress(OSError):  # pip turns its cache off unless the folder belongs to the user who runs it.
            cache.mkdir(parents=True, exist_ok=True)
            os.lchown(cache, 0, 0)
    try:
        yield
    finally:
        for folder in shared:
            _hand_over(folder, owner)


def _pip_cache(workspace: Path, environ: Mapping[str, str]) -> Path:
    usual = Path(environ.get("XDG_CACHE_HOME") or Path(environ.get("HOME", "/"), ".cache"), "pip")
    return (workspace / (environ.get("PIP_CACHE_DIR") or usual)).resolve()


def _hand_over(root: Path, owner: os.stat_result) -> None:
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in (".", *folders, *files)):
            with suppress(OSError):  # Gone meanwhile, or on a read-only mount.
                if path.lstat().st_uid == 0:
                    os.lchown(path, owner.st_uid, owner.st_gid)
