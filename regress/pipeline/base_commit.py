"""Which commit a check compares with."""

from __future__ import annotations

from typing import NamedTuple

from regress.git import Git
from regress.measure.checkouts.checkouts import Checkouts
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.pipeline.request import CheckRequest

_DEFAULT_BRANCHES = (
    "refs/remotes/origin/HEAD",
    *(f"refs/{place}/{name}" for place in ("heads", "remotes/origin") for name in ("main", "master")),
)


_LAST_CHANGE_ONLY = Note(
    "base_guessed", "There is no main or master branch, so only the last change was measured. Name --base-ref for more."
)


class BaseCommit(NamedTuple):
    named: str | None  #: By the user or by the event.
    to_measure: str | None  #: None where only head is measured.
    caveats: tuple[Note, ...] = ()


def choose_base(request: CheckRequest, git: Git | None) -> BaseCommit:
    options = request.options
    named = request.base_commit or (named_base(git, options.base_ref) if options.base_ref else None)
    base = None if options.results else _to_measure(request, git, named)
    guessed = base and not named and git and not knows_default_branch(git)
    return BaseCommit(named, base, (_LAST_CHANGE_ONLY,) if guessed else ())


def open_checkouts(request: CheckRequest) -> Checkouts:
    return Checkouts(request.root, request.environ, request.options, request.progress, isolate=request.isolate)


def _to_measure(job: CheckRequest, git: Git | None, named: str | None) -> str | None:
    is_rerun = git is not None and job.base_commit is not None and job.base_commit == git.resolve("HEAD")
    if job.options.mode == "stored" or is_rerun:
        return None
    base = named or usual_base(git)
    if base is None and job.options.mode == "paired" and not job.to_store:
        raise RegressError("--mode paired found no earlier commit to measure. Name one with --base-ref.")
    return base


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
