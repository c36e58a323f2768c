"""From the `baselines` setting to a store."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Final

from regress.config.secrets import Secrets
from regress.git import Git
from regress.model.errors import RegressError
from regress.reaper import Reaper
from regress.remote import Remote
from regress.store.branch import Branch
from regress.store.folder import CommittedFolder, Folder
from regress.store.store import Files, Store

BRANCH_PREFIX: Final = "git:"

#: The default folder's name, so that a checkout of the branch is a folder store.
_FOLDER_ON_BRANCH: Final = "baselines"


@contextmanager
def open_store(
    spec: str,
    root: Path,
    environ: Mapping[str, str],
    *,
    at: str | None = None,
    remote: Remote | None = None,
    history: Git | None = None,
) -> Iterator[Store]:
    """Open a folder under `root`, or `git:BRANCH`. Nothing is created until a run is saved.

    With `at`, a tracked folder is read as that commit has it; saving still writes to the work tree.
    `remote` stands in for the checkout's `origin`, and `history` for its ancestry.
    """
    git, secrets = Git.around(root, environ), Secrets(environ)
    if not spec.startswith(BRANCH_PREFIX):
        files, tracked_as = _folder(spec, root, git, at)
        yield Store(files, secrets, tracked_as=tracked_as, history=history)
        return
    if remote is None:
        if git is None:
            raise RegressError(f"{spec} needs a git repository, and {root} is in none. Give --baselines a folder.")
        remote = Remote.of(git)
    with closing(Reaper()) as reaper:  # It deletes the scratch repository even if this process is killed.
        branch = Branch(remote, spec.removeprefix(BRANCH_PREFIX), _FOLDER_ON_BRANCH, reaper.scratch)
        yield Store(branch, secrets, is_folder=False, history=history)


def _folder(spec: str, root: Path, git: Git | None, at: str | None) -> tuple[Files, str | None]:
    """The folder, and its path in the repository if it lies in one."""
    # Links are not followed here: a pull request could turn the folder into one.
    folder = Folder(Path(os.path.normpath(root.resolve() / Path(spec).expanduser())), spec.rstrip("/") or spec)
    if folder.root == root.resolve() or (git and folder.root == git.root):
        raise RegressError(f"--baselines {spec!r} is the project itself. Give the runs a folder of their own.")
    if git is None or not folder.root.is_relative_to(git.root):
        return folder, None
    prefix = folder.root.relative_to(git.root).as_posix()
    if at and (git.files("--", prefix) or git.run("ls-tree", "--full-tree", at, "--", prefix)):
        return CommittedFolder(folder, git, at, prefix), prefix
    return folder, prefix
