"""Prepares result files for the store: the commit of each, and which of them are one job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from regress.git import Git
from regress.judge.merge import merge
from regress.model.commit_names import may_be_hash
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.run import Run
from regress.store.file_names import HASH


def full_commit(ref: str, git: Git | None) -> str:
    """A hash that the clone lacks stands as given, and so does any label outside a repository."""
    if found := git.resolve(ref) if git else ref:
        return found
    if len(ref) >= 7 and HASH.fullmatch(ref.lower()):
        return ref.lower()
    raise RegressError(f"--commit {ref!r} names no commit of this repository. Give a hash, a branch or a tag.")


def at_commits(runs: Sequence[Run], git: Git | None, commit: str | None) -> list[Run]:
    """File each run under `commit`, else under its own, else under HEAD, noting any edits that HEAD lacks."""
    head = git.resolve("HEAD") if git else None
    full = {own: _expand_hash(own, git) for own in {run.origin.commit for run in runs} if own and not commit}
    edited = git is not None and git.is_dirty()
    branch = git.branch() if git and edited else None

    def with_commit(origin: Origin) -> Origin:
        if commit or origin.commit:
            return replace(origin, commit=commit or full[origin.commit or ""])
        return replace(origin, commit=head, dirty=origin.dirty or edited, branch=origin.branch or branch)

    return [replace(run, origin=with_commit(run.origin)) for run in runs]


def join_files(runs: Sequence[Run]) -> list[Run]:
    """Join other tools' files of one commit and machine, unless they repeat a row that is a whole job's evidence.

    Five pytest-benchmark files are five trials of one job; five nightly values are five jobs.
    """
    groups: dict[object, list[Run]] = {}
    for place, run in enumerate(runs):
        machines = frozenset(tuple(sorted(row.environment.hardware.items())) for row in run.rows)
        alone = run.format == "regress" or run.origin.shard is not None
        job = run.origin.commit, run.origin.job, run.origin.key, machines
        groups.setdefault(place if alone else job, []).append(run)
    return [job for group in groups.values() for job in ([merge(group)] if _is_one_job(group) else group)]


def _is_one_job(runs: Sequence[Run]) -> bool:
    keys = [row.key for run in runs for row in run.rows if row.evidence != "iteration"]
    return len(runs) > 1 and len(keys) == len(set(keys))


def _expand_hash(own: str, git: Git | None) -> str:
    return own if git is None or len(own) >= 40 or (own.isdigit() and not may_be_hash(own)) else git.resolve(own) or own
