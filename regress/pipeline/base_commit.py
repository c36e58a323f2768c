"""Which commit a check compares with."""

from __future__ import annotations

from regress.git import Git
from regress.model.errors import RegressError

_DEFAULT_BRANCHES = (
    "refs/remotes/origin/HEAD",
    *(f"refs/{place}/{name}" for place in ("heads", "remotes/origin") for name in ("main", "master")),
)


def named_base(git: Git | None, ref: str) -> str:
    if git is None:
        raise RegressError(f"--base-ref {ref} needs a git repository. Run regress inside one, or use --mode stored.")
    commit = git.resolve(ref)
    if commit is None:
        raise RegressError(f"--base-ref {ref}: this repository has no such commit. Check the name, or fetch it.")
    return commit


def knows_default_branch(git: Git) -> bool:
    return any(map(git.resolve, _DEFAULT_BRANCHES))


def usual_base(git: Git | None) -> str | None:
    """Where this branch left the default one. On that branch: HEAD if there are edits, else the commit before."""
    head = git.resolve("HEAD") if git else None
    if git is None or head is None:
        return None
    branch = git.branch()
    if branch is None or not any(_short(git, name) == branch for name in _DEFAULT_BRANCHES):
        forks = (git.answer("merge-base", head, name) for name in _DEFAULT_BRANCHES if git.resolve(name))
        fork = max(filter(None, forks), key=lambda commit: _depth(git, commit), default=head)
        if fork != head:
            return fork
    return head if git.is_dirty() else git.resolve("HEAD^")


def _short(git: Git, name: str) -> str:
    return (git.answer("symbolic-ref", "--quiet", name) or name).split("/", 3 if "remotes" in name else 2)[-1]


def _depth(git: Git, commit: str) -> int:
    return int(git.run("rev-list", "--count", commit))
