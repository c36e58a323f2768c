"""Give a new checkout the real content of files that git stores through a filter, such as Git LFS."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.model.errors import RegressError
from regress.remote import Remote

#: A checkout starts with pointers, whatever the user's configuration says.
WITHOUT_LFS: Final = (
    *((f"filter.lfs.{step}", "") for step in ("process", "smudge", "clean")),
    ("filter.lfs.required", "false"),
)
_WITH_LFS: Final = (
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
    ("lfs.fetchinclude", ""),
    ("lfs.fetchexclude", ""),
    ("lfs.skipdownloaderrors", "false"),
    ("core.hooksPath", "/dev/null"),
)
_POINTER: Final = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:(\w+)")


def apply(apart: Git, remote: Remote, workspace: Git | None) -> list[str]:
    """Returns the LFS files that stay pointers, because the workspace has only pointers for them."""
    stored = [path for path in _files_with_filter(apart, "lfs") if _oid(apart.root / path)]
    kept = _pointers_in(workspace, stored) if workspace and stored else set()
    wanted = [path for path in stored if path not in kept]
    if workspace:
        for name in _own_filters(workspace):
            _through_workspace(apart, workspace, wanted if name == "lfs" else _files_with_filter(apart, name))
        for path in wanted:
            if (oid := _oid(apart.root / path)) and oid == _sha256(workspace.root / path):
                shutil.copyfile(workspace.root / path, apart.root / path)
    if missing := [path for path in wanted if _oid(apart.root / path)]:
        _download(apart, remote, workspace, missing)
    # Without its filter, git would take each file for edited, and a build would call its version dirty.
    apart.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=_nul_separated(wanted))
    return sorted(kept)


def _files_with_filter(git: Git, name: str) -> list[str]:
    paths = git.paths("ls-files", "-z", f":(attr:filter={name})")
    return [path for path in paths if not (git.root / path).is_symlink()]


def _own_filters(workspace: Git) -> set[str]:
    """Those that only the workspace's own configuration knows, git-lfs aside."""
    commands = workspace.settings(r"^filter\.[-_a-z0-9]+\.(smudge|process)$", "--local")
    return {key.split(".")[1] for key, command in commands if command and not re.search("git[- ]lfs", command)}


def _through_workspace(apart: Git, workspace: Git, paths: Sequence[str]) -> None:
    commit = apart.run("rev-parse", "HEAD")
    for path in paths:
        done = workspace.attempt("cat-file", "--filters", f"--path={path}", apart.run("rev-parse", f"{commit}:{path}"))
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip()
            raise RegressError(
                f"The git filter of {path} failed: {reason}. Check that {commit[:7]} can be checked out."
            )
        (apart.root / path).write_bytes(done.stdout)


def _pointers_in(workspace: Git, paths: Sequence[str]) -> set[str]:
    """A file that the workspace lacks follows its other LFS files."""
    others = [workspace.root / path for path in _files_with_filter(workspace, "lfs")]
    filled = [file for file in others if file.is_file() and file.stat().st_size]
    only_pointers = bool(filled) and all(map(_oid, filled))
    return {path for path in paths if (_oid(file) if (file := workspace.root / path).is_file() else only_pointers)}


def _download(apart: Git, remote: Remote, workspace: Git | None, paths: Sequence[str]) -> None:
    """git-lfs finds the workspace's objects through the alternates, and asks the server for the others."""
    if apart.answer("lfs", "version") is None:
        raise RegressError(f"{paths[0]} is stored in Git LFS, and git-lfs was not found. Install it.")
    storage = apart.root / ".git/lfs"
    own = workspace.settings(r"^(lfs\.|remote\.origin\.lfsurl$)", "--local") if workspace else []
    git = remote.git(apart.root, *own, ("remote.origin.url", remote.url), ("lfs.storage", str(storage)), *_WITH_LFS)
    git = Git(git.root, {name: value for name, value in git.environ.items() if not name.startswith("GIT_LFS_SKIP")})
    for path in paths:
        (apart.root / path).unlink()
    try:
        listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
        done = git.attempt("--literal-pathspecs", "checkout", "--quiet", *listed, stdin=_nul_separated(paths))
    finally:
        shutil.rmtree(storage, ignore_errors=True)  # Its error logs list the environment, with the token.
    if done.returncode:
        reason = remote.explain(done.stderr).partition("; Errors logged")[0][:400]
        raise RegressError(
            f"Git LFS files cannot be fetched from {remote}: {reason}. "
            "Check that they were pushed, and that the token may read them."
        )


def _nul_separated(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _oid(file: Path) -> str | None:
    """The hash of the content for which `file` is a pointer, if it is one."""
    found = _POINTER.match(file.read_bytes()) if file.is_file() and file.stat().st_size < 1024 else None
    return found[1].decode() if found else None


def _sha256(file: Path) -> str | None:
    if not file.is_file():
        return None
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
