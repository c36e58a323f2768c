"""Check a commit out apart from the workspace, without writing to the user's repository."""

from __future__ import annotations

import shutil
from pathlib import Path

from regress.git import Git
from regress.model.errors import RegressError

_REPOSITORY_VARIABLES = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"})


def check_out(git: Git, commit: str, folder: Path) -> None:
    """The new repository borrows the objects and copies the tags, so that a build can ask git for a version."""
    folder.mkdir(parents=True, exist_ok=True)
    environ = {name: value for name, value in git.environ.items() if name not in _REPOSITORY_VARIABLES}
    apart = Git(folder, environ)
    apart.run("init", "--quiet", "--template=", f"--object-format={git.run('rev-parse', '--show-object-format')}")
    common = (git.root / git.run("rev-parse", "--git-common-dir")).resolve()
    (folder / ".git/objects/info").mkdir(exist_ok=True)
    (folder / ".git/objects/info/alternates").write_text(f"{common / 'objects'}\n")
    if (common / "shallow").is_file():
        shutil.copyfile(common / "shallow", folder / ".git/shallow")
    if (common / "lfs").is_dir():
        apart.run("config", "lfs.storage", str(common / "lfs"))
    _fetch_lazy_blobs(git, commit)
    tags = git.run("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    apart.attempt("update-ref", "--stdin", stdin=f"{tags}\n".encode() if tags else b"")
    apart.run("-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--detach", commit)
    _submodules(git, commit, folder)


def copy_workspace(git: Git, folder: Path) -> None:
    """HEAD, with the edits and new files that are not committed yet."""
    check_out(git, git.run("rev-parse", "HEAD"), folder)
    changed = git.run("diff", "--name-only", "--no-renames", "-z", "HEAD").split("\0")
    for name in filter(None, [*changed, *git.files("--others", "--exclude-standard")]):
        source, copy = git.root / name, folder / name
        if source.is_dir() and not source.is_symlink():
            continue
        copy.unlink(missing_ok=True)
        if source.is_file() or source.is_symlink():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy, follow_symlinks=False)


def _fetch_lazy_blobs(git: Git, commit: str) -> None:
    """A partial clone fetches files on demand, which only its own configuration can do. A diff asks for them all."""
    if git.answer("config", "--get-regexp", r"^remote\..*\.promisor$"):
        git.attempt("diff", "--shortstat", git.run("hash-object", "-t", "tree", "--stdin"), commit)


def _submodules(git: Git, commit: str, folder: Path) -> None:
    """Those that the workspace has checked out."""
    for record in git.run("ls-tree", "-r", "-z", commit).split("\0"):
        info, _, path = record.partition("\t")
        if info.startswith("160000") and (git.root / path / ".git").exists():
            inner, pinned = Git(git.root / path, git.environ), info.split()[2]
            if inner.resolve(pinned) is None:
                raise RegressError(
                    f"The submodule {path} lacks commit {pinned[:7]}, which base uses. "
                    f"Run 'git -C {path} fetch origin {pinned}'."
                )
            check_out(inner, pinned, folder / path)
