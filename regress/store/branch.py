"""A folder on a git branch, read and written through a scratch repository."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final

from regress.model.errors import RegressError
from regress.remote import Remote

#: In each round one writer's push succeeds, so this many writers at once all get through.
_ATTEMPTS: Final = 30
#: Refusals that leave the branch where it was: a lock or an outage passes, a rule does not.
_UNEXPLAINED_ATTEMPTS: Final = 4


class Branch:
    """Fetches the tip alone, and of its files only those that are read. Never forces a push."""

    def __init__(self, remote: Remote, branch: str, prefix: str, scratch: Path) -> None:
        self.name = f"git:{branch}"
        self._remote, self._branch, self._prefix = remote, branch, prefix
        self._ref, self._what = f"refs/heads/{branch}", f"branch {branch}"
        self._git = remote.scratch(scratch)
        if branch.startswith("-") or self._git.answer("check-ref-format", self._ref) is None:
            raise RegressError(f"{branch!r} is not a valid branch name. Use one such as regress-baselines.")
        self._tip: str | None = None
        self._blobs: dict[str, str] | None = None

    def paths(self) -> list[str]:
        return list(self._listing())

    def forget(self) -> None:
        """The next listing has what other writers have stored meanwhile."""
        self._blobs = None

    def place(self, path: str) -> str:
        return f"{self._prefix}/{path} on branch {self._branch}"

    def read(self, paths: Sequence[str]) -> list[bytes]:
        blobs = [self._listing()[path] for path in paths]
        listed = self._git.run("rev-list", "--objects", "--missing=print", f"{self._tip}:{self._prefix}")
        if absent := set(blobs).intersection(re.findall(r"^\?(\w+)", listed, re.MULTILINE)):
            # Left alone, git would fetch them one round trip at a time.
            wanted = "\n".join(absent).encode()
            self._remote.fetch(self._git, self._what, "--filter=blob:none", "--stdin", "origin", stdin=wanted)
        return self._git.blobs(blobs)

    def change(self, add: Mapping[str, bytes], remove: Sequence[str]) -> None:
        """Commit on top of the tip, and again on top of a newer one for as long as another writer is quicker."""
        blobs = {path: self._git.run("hash-object", "-w", "--stdin", stdin=data) for path, data in add.items()}
        unexplained, reason = 0, ""
        self._listing()
        for attempt in range(_ATTEMPTS):
            parent, commit = self._tip, self._commit(blobs, remove)
            if commit is None:
                return
            done = self._git.attempt("push", "--quiet", "--no-thin", "origin", f"{commit}:{self._ref}")
            if done.returncode == 0:
                self._tip, self._blobs = commit, self._git.tree(commit, self._prefix)
                return
            reason = self._remote.explain(done.stderr)
            time.sleep(random.uniform(0, min(0.25 * 2**attempt, 2.0)))
            self._refresh()
            unexplained += self._tip == parent
            if unexplained == _UNEXPLAINED_ATTEMPTS:
                break
        raise RegressError(
            f"The push to branch {self._branch} of {self._remote} was rejected, so nothing was saved there: {reason}. "
            "Check that the token may write (in a workflow, `contents: write`) and that no rule protects the branch."
        )

    def _commit(self, blobs: Mapping[str, str], remove: Sequence[str]) -> str | None:
        """None if the tip already has the change, as after a push whose reply was lost."""
        present = self._listing()
        added = {path: blob for path, blob in blobs.items() if present.get(path) != blob}
        removed = {path: present[path] for path in remove if path in present and path not in blobs}
        if not added and not removed:
            return None
        lines = [f"100644 {blob}\t{self._prefix}/{path}\0" for path, blob in added.items()]
        lines += [f"0 {blob}\t{self._prefix}/{path}\0" for path, blob in removed.items()]
        self._git.run("read-tree", self._tip or "--empty")
        self._git.run("update-index", "-z", "--index-info", stdin="".join(lines).encode())
        tree = self._git.run("write-tree", "--missing-ok")
        message = f"Update {self._prefix}: {len(added)} written, {len(removed)} removed"
        parents = ("-p", self._tip) if self._tip else ()
        return self._git.run("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)

    def _listing(self) -> dict[str, str]:
        return self._refresh() if self._blobs is None else self._blobs

    def _refresh(self) -> dict[str, str]:
        # Only a listing that succeeds shows that the branch is absent: a failed fetch must not read as no history.
        heads = self._remote.ask(self._git, self._what, "ls-remote", "origin", self._ref).splitlines()
        if any(line.endswith(f"\t{self._ref}") for line in heads):
            self._remote.fetch(self._git, self._what, "--depth=1", "--filter=blob:none", "origin", f"+{self._ref}:tip")
            self._tip = self._git.run("rev-parse", "refs/heads/tip")
            self._blobs = self._git.tree(self._tip, self._prefix)
        else:
            self._tip, self._blobs = None, {}
        return self._blobs
