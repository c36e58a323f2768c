"""Finds the base commit from a shallow checkout, which gains that commit's objects and nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Final

from regress.action.runtime.event import Event
from regress.git import Git
from regress.model.errors import RegressError
from regress.pipeline.origin import server_url
from regress.remote import Remote

#: Commits of ancestry to fetch. A baseline further back than this is not found.
_DEPTH: Final = 2000


class Workspace:
    def __init__(self, workspace: Path, environ: Mapping[str, str], token: str, scratch: Path) -> None:
        git = Git.around(workspace, environ)
        head = git.resolve("HEAD") if git else None
        if git is None or head is None:
            raise RegressError(f"{workspace} holds no git checkout. Run actions/checkout before this step.")
        self.git, self.head = git, head
        self.remote = _remote(git, environ, token)
        self._scratch = scratch
        self._ref = environ.get("GITHUB_REF", "")
        self._default = ""  #: The default branch, once an event has named it.
        self._history: Git | None = None
        self._fetched: dict[str, str] = {}

    def base(self, event: Event) -> str | None:
        """The commit that the event's change is judged against.

        None before a repository's second commit, and where the event does not tell. The check then searches further.
        """
        self._default = event.text("repository", "default_branch")
        parents = self.git.parents(self.head)
        parent = parents[0] if parents else None
        if event.pull:
            if parents[1:] == [event.pull.head]:  # The test merge. The event's `base.sha` may be older.
                return parent
            return self._fork_point(event.pull.base) or event.pull.base
        if event.kind == "merge_group":
            return event.commit("merge_group", "base_sha") or parent
        if event.kind == "again":
            return self.head
        if event.kind == "main":
            before = event.commit("before")
            shared = self._shared_with(before) if before and before != parent else None
            return parent if shared in (None, self.head) else shared
        default = f"refs/heads/{self._default}"
        fork_point = self._fork_point(default) if self._default else None
        on_branch = self._ref.startswith("refs/heads/") and self._ref != default
        return parent if fork_point == self.head and not on_branch else fork_point

    def named(self, ref: str) -> str:
        """The commit of `ref`, which the checkout need not have. For the default branch, where head left it."""
        if ref.removeprefix("origin/") == self._default:
            fork_point = self._fork_point(f"refs/heads/{self._default}")
            if fork_point and fork_point != self.head:
                return fork_point
        return self.git.resolve(ref) or self._ancestry_of(ref.removeprefix("origin/"))

    def obtain(self, commit: str) -> None:
        """Bring the files of `commit` into the checkout's object store, moving no ref."""
        self.remote.obtain(self.git, commit)

    def history(self, *commits: str) -> Git | None:
        """A repository that knows the ancestors of `commits`, or None where the checkout does."""
        if not self.git.is_shallow():
            return None
        for commit in commits:
            self._ancestry_of(commit)
        return self._history

    def _shared_with(self, before: str) -> str | None:
        """The newest commit that the branch had both before a push and after it."""
        if shared := (self.history(self.head) or self.git).answer("merge-base", before, self.head):
            return shared
        with suppress(RegressError):  # After a force push the server may have dropped the commit.
            return self._fork_point(before)
        return None

    def _fork_point(self, ref: str) -> str | None:
        if not self.git.is_shallow() and (known := self.git.resolve(ref.replace("heads/", "remotes/origin/", 1))):
            return self.git.answer("merge-base", known, self.head)
        return self._scratch_git().answer("merge-base", self._ancestry_of(ref), self._ancestry_of(self.head))

    def _ancestry_of(self, ref: str) -> str:
        if ref not in self._fetched:
            git, name = self._scratch_git(), f"refs/fetched/{len(self._fetched)}"
            # Trees are wanted too: they tell when a committed baseline arrived.
            options = (f"--depth={_DEPTH}", "--filter=blob:none")
            self.remote.fetch(git, f"the history of {ref}", *options, "origin", f"+{ref}:{name}")
            commit = git.run("rev-parse", f"{name}^{{commit}}")
            self._fetched[ref] = self._fetched[commit] = commit
        return self._fetched[ref]

    def _scratch_git(self) -> Git:
        if self._history is None:
            self._history = self.remote.scratch(self._scratch / "history")
        return self._history


def _remote(git: Git, environ: Mapping[str, str], token: str) -> Remote:
    remote, server = Remote.of(git), server_url(environ)
    repository = environ.get("GITHUB_REPOSITORY")
    # The checkout may be of a fork, and baselines are this repository's. A mirror or an SSH remote is left alone.
    if repository and remote.url.startswith(f"{server}/"):
        remote = replace(remote, url=f"{server}/{repository}")
    return remote.with_token(server, token) if token else remote
