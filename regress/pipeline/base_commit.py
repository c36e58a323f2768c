"""Which commit a check compares with."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from regress.git import Git
from regress.measure import Testbed
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.pipeline.default_branch import MAIN, DefaultBranch
from regress.pipeline.request import CheckRequest


class BaseCommit(NamedTuple):
    named: str | None  #: The commit that head's changes start from, where baselines end. None if that is not known.
    to_measure: str | None  #: None where only head is measured.
    caveats: tuple[Note, ...] = ()


class _Start(NamedTuple):
    commit: str | None
    caveats: tuple[Note, ...] = ()


def choose_base(request: CheckRequest, git: Git | None) -> BaseCommit:
    options = request.options
    measures = not options.results and options.mode != "stored"
    if request.base_commit:
        is_rerun = git is not None and request.base_commit == git.resolve("HEAD")
        return BaseCommit(request.base_commit, request.base_commit if measures and not is_rerun else None)
    if options.base_ref:
        start = _start_at_ref(request, git, options.base_ref)
    else:
        try:
            start = _usual_start(request, git, measures=measures)
        except RegressError as error:
            if measures:
                raise
            start = _Start(None, (Note("base_unknown", f"Stored runs of this branch may be in the baseline. {error}"),))
    if start.commit is None and measures and options.mode == "paired" and not request.to_store:
        raise RegressError("--mode paired found no earlier commit to measure. Name one with --base-ref.")
    return BaseCommit(start.commit, start.commit if measures else None, start.caveats)


def open_testbed(request: CheckRequest) -> Testbed:
    return Testbed(
        request.root,
        request.environ,
        replace(request.options, budget=request.time_left()),
        request.progress,
        isolate=request.isolate,
        job_python=request.job_python,
        remote=request.remote,
    )


def _start_at_ref(request: CheckRequest, git: Git | None, ref: str) -> _Start:
    """The commit of `ref`. For the default branch it is the merge base, since later commits are not head's change."""
    if git is None:
        raise RegressError(f"--base-ref {ref} needs a git repository. Run regress inside one, or use --mode stored.")
    commit, head = git.resolve(ref), git.resolve("HEAD")
    if commit is None:
        raise RegressError(f"--base-ref {ref}: this repository has no such commit. Check the name, or fetch it.")
    full_name = git.answer("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", ref) or ""
    if head is None or not full_name.startswith(("refs/heads/", "refs/remotes/")):
        return _Start(commit)
    default = DefaultBranch(git, request.remote)
    try:
        fork = default.merge_base(head, [commit], ref)
    except RegressError:
        fork = None
    if fork == commit:
        return _Start(commit)
    if fork and (fork != head or git.is_dirty()) and default.short(full_name) in (*MAIN, *default.names):
        message = (
            f"{ref} has moved on, so base is {fork[:7]}, where this work left it. "
            f"To compare with its newest commit, give --base-ref {commit[:7]}."
        )
        return _Start(fork, (Note("base_moved_on", message),))
    message = f"{ref} is not a known ancestor of head, so the changes that only {ref} has are in the comparison too."
    return _Start(commit, (Note("base_not_ancestor", message),))


def _usual_start(request: CheckRequest, git: Git | None, *, measures: bool) -> _Start:
    """Where this branch left the default one. On that branch: HEAD if there are edits, else the commit before."""
    head = git.resolve("HEAD") if git else None
    if git is None or head is None:
        return _Start(None)
    parents, branch, dirty = git.parents(head), git.branch(), git.is_dirty()
    if not parents:
        return _Start(head if dirty else None)
    default = DefaultBranch(git, request.remote)
    if not default.is_checked_out():
        fork = default.fork_point(head)
        if fork != head or dirty:
            return _Start(fork)
        if branch:
            message = f"{branch} has no commit that {default.names[0]} lacks, so it was compared with itself."
            return _Start(head, (Note("base_is_head", f"{message} Name another base with --base-ref."),))
    if dirty or not measures:  # Stored runs of this very commit are the default branch's, and show what an upgrade did.
        return _Start(head)
    default.obtain(parents[0])
    if branch is None or branch in MAIN or default.declared:
        return _Start(parents[0])
    message = (
        f"{branch} was taken for the default branch, so only its last commit was measured. Name --base-ref for more."
    )
    return _Start(parents[0], (Note("base_guessed", message),))
