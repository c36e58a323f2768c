"""The commits of a range, as a line that can be halved."""

from __future__ import annotations

import re
from typing import Final

from regress.git import Git
from regress.model.errors import RegressError
from regress.pipeline.default_branch import DefaultBranch
from regress.remote import Remote

#: Commits by which a shallow clone is deepened while it lacks an end of the range.
_DEEPER: Final = (50, 500, 5000)
#: More history brings a hash or `HEAD~20` within reach, but no branch or tag.
_IN_HISTORY: Final = re.compile(r"[0-9a-fA-F]{7,64}|.+[~^].*")


class Commits:
    def __init__(self, git: Git, remote: Remote | None) -> None:
        self._git, self._remote = git, remote or Remote.of(git)

    def resolve(self, ref: str) -> str:
        git = self._git
        for more in _DEEPER:
            may_be_deeper = _IN_HISTORY.fullmatch(ref) and git.resolve(ref) is None and git.is_shallow()
            if may_be_deeper and (tip := self._remote.branch(git)):
                self._remote.obtain(git, tip[1])
                self._remote.deepen(git, tip[1], more)
        if commit := git.resolve(ref):
            return commit
        advice = "run 'git fetch --unshallow --tags'" if git.is_shallow() else "fetch it"
        raise RegressError(f"{ref}: this repository has no such commit. Check the name, or {advice}.")

    def line(self, good: str, bad: str) -> list[str]:
        """From `good` to `bad`. Where `good` is on another branch, the commit at which the two parted comes second."""
        try:
            fork = DefaultBranch(self._git, self._remote).merge_base(bad, [good], good[:7])
        except RegressError:
            advice = "Run 'git fetch --unshallow'" if self._git.is_shallow() else "Name two commits of one branch"
            raise RegressError(f"This clone has no history that joins {good[:7]} and {bad[:7]}. {advice}.") from None
        if fork == bad:
            fault = "the same commit" if good == bad else "in the wrong order"
            raise RegressError(f"GOOD ({good[:7]}) and BAD ({bad[:7]}) are {fault}. Name the older commit first.")
        return [*([] if fork == good else [good]), *self._descent(fork, bad)]

    def merged(self, parent: str, commit: str) -> list[list[str]]:
        """For each branch that `commit` merged into `parent`, its line from where it left."""
        others = [other for other in self.parents(commit) if other != parent]
        forks = [(self._git.answer("merge-base", parent, other), other) for other in others]
        return [self._descent(fork, other) for fork, other in forks if fork and fork != other]

    def parents(self, commit: str) -> list[str]:
        return self._git.parents(commit)

    def subject(self, commit: str) -> str:
        return self._git.run("log", "-1", "--no-show-signature", "--format=%s", commit, "--")

    def _descent(self, ancestor: str, tip: str) -> list[str]:
        """Each commit is a parent of the next: its first parent, wherever that leads back to `ancestor`."""
        listing = self._git.run("rev-list", "--ancestry-path", "--parents", f"{ancestor}..{tip}", "--")
        parents = {commit: others for commit, *others in map(str.split, listing.splitlines())}
        line = [tip]
        while line[-1] != ancestor:
            line.append(next(each for each in parents[line[-1]] if each == ancestor or each in parents))
        return line[::-1]
