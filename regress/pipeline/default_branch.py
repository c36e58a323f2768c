"""Which branch is a repository's default, and where head left it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.model.errors import RegressError
from regress.remote import Remote

MAIN: Final = ("main", "master")
_ALSO_USUAL: Final = ("trunk", "develop", "development", "dev", "default", "mainline")

#: Commits by which a shallow clone is deepened, step by step. The last is all of them.
_DEEPER: Final = (50, 500, 5000, 1 << 30)


class DefaultBranch:
    def __init__(self, git: Git, remote: Remote | None) -> None:
        self._git = git
        self._remote = remote or Remote.of(git)
        self._remotes = sorted(git.run("remote").split(), key=lambda name: (name != "upstream", name != "origin"))
        self._current = git.branch()
        self._branches: dict[str, list[str]] = {}  #: The commits of each name: the local branch and every remote's.
        for line in git.run(
            "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes"
        ).splitlines():
            commit, _, ref = line.partition(" ")
            if (name := self.short(ref)) != "HEAD":
                self._branches.setdefault(name, []).append(commit)

    def short(self, ref: str) -> str:
        """A branch's name without its place."""
        places = ("refs/heads/", *(f"refs/remotes/{remote}/" for remote in self._remotes), "refs/remotes/origin/")
        return next((ref.removeprefix(place) for place in places if ref.startswith(place)), ref)

    @cached_property
    def declared(self) -> str | None:
        """The name that a pull request or a remote gives."""
        if target := self._git.environ.get("GITHUB_BASE_REF"):
            return target
        heads = (self._git.answer("symbolic-ref", "--quiet", f"refs/remotes/{name}/HEAD") for name in self._remotes)
        name = next((self.short(ref) for ref in heads if ref), None)
        is_plain = len(self._usual) == 1 and self._branches.keys() <= {*self._usual, self._current}
        if name is None and self._remotes and not (is_plain and self._usual[0] in MAIN):
            name = self._answer[0] if self._answer else None
        # The HEAD of somebody's working copy is only the branch that they have checked out.
        if name not in self._usual and Path(self._remote.url.removeprefix("file://"), ".git").is_dir():
            return next(
                (usual for usual in MAIN if usual in self._branches or self._remote.branch(self._git, usual)), name
            )
        return name

    @cached_property
    def names(self) -> list[str]:
        """The default branch. Where nothing declares it, those that may be it, the likeliest first."""
        if self.declared:
            return [self.declared]
        is_sole = len(self._branches) == 1 and not self._remotes
        return self._usual or (list(self._branches) if is_sole else [])

    def is_checked_out(self) -> bool:
        return self._current in self.names[:1] or (not self.declared and self._current in MAIN)

    def fork_point(self, head: str) -> str:
        """The newest commit that head shares with the default branch."""
        if not self.names:
            raise RegressError(
                "The default branch is not known, so neither is the commit that this work starts from. "
                "Name it with --base-ref, or run 'git remote set-head origin --auto'."
            )
        tips = [tip for name in self.names if name != self._current for tip in self._tips(name)]
        return self.merge_base(head, tips, self.names[0])

    def merge_base(self, head: str, tips: Sequence[str], name: str) -> str:
        """The newest commit that head shares with one of `tips`. A shallow clone is deepened until that is certain."""
        git = self._git
        try:
            for commits in _DEEPER:
                if not any(self._is_cut_off(head, tip) for tip in tips):
                    break
                # Any commit that the remote has will do: it deepens all that the clone has of it.
                anchor = self._answer[1] if self._answer else tips[-1]
                self._remote.obtain(git, anchor)
                self._remote.deepen(git, anchor, commits)
        except RegressError as error:
            raise RegressError(
                f"This shallow clone does not reach the merge base with {name}. {error} "
                "Run 'git fetch --unshallow', or name a commit with --base-ref."
            ) from None
        found = {commit for tip in tips if (commit := git.answer("merge-base", head, tip))}
        if not found:
            raise RegressError(
                f"No merge base with {name} was found. Fetch that branch, or name a commit with --base-ref."
            )
        return max(sorted(found), key=lambda commit: int(git.run("rev-list", "--count", commit, "--")))

    def obtain(self, commit: str) -> None:
        try:
            self._remote.obtain(self._git, commit)
        except RegressError as error:
            raise RegressError(f"This clone lacks its base. {error} Or name another with --base-ref.") from None

    @cached_property
    def _usual(self) -> list[str]:
        names = dict.fromkeys([*MAIN, self._git.answer("config", "init.defaultBranch") or "", *_ALSO_USUAL])
        return [name for name in names if name in self._branches]

    @cached_property
    def _answer(self) -> tuple[str, str] | None:
        return self._remote.branch(self._git)

    def _tips(self, name: str) -> list[str]:
        if name in self._branches:
            return self._branches[name]
        found = self._answer if self._answer and self._answer[0] == name else self._remote.branch(self._git, name)
        if found:
            self.obtain(found[1])
        return [found[1]] if found else []

    def _is_cut_off(self, head: str, tip: str) -> bool:
        """Whether history ends on the way from either commit to their merge base, where it may hide a newer one."""
        if not self._git.is_shallow():
            return False
        ends = self._git.run("rev-list", "--max-parents=0", f"{head}...{tip}", "--").split()
        return any(map(self._git.parents, ends))
