"""The one comment of a key on a pull request, edited in place."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Literal, NamedTuple
from urllib.parse import quote

from regress.publish.github.client import Forbidden, GitHub, GitHubError

ACTIONS_BOT: Final = "github-actions[bot]"

_STAMP: Final = re.compile(r"\s*<!-- run (\d{1,20})\.(\d{1,9}) head (\w*) -->")

Posted = Literal["created", "updated", "superseded"]


class Stamp(NamedTuple):
    """Which run wrote a comment. Run ids grow with time, and a re-run keeps its id."""

    run: int
    attempt: int
    head: str


class Found(NamedTuple):
    id: int
    stamp: Stamp
    text: str  #: What follows the marker and the stamp.


@dataclass(frozen=True)
class Comment:
    github: GitHub
    number: int
    key: str
    author: str | None = None  #: Needed for a GitHub App, whose token cannot ask for its own login.

    def post(self, markdown: str, stamp: Stamp, current_head: str | None = None) -> Posted:
        """Create or edit, unless a later run, or a run of the pull request's `current_head`, has written."""
        if posted := self.revise(markdown, stamp, current_head):
            return posted
        body = self._body(markdown, stamp)
        self.github.create(self._path, body, lambda: any(found.stamp == stamp for found in self._find()))
        with contextlib.suppress(GitHubError):  # The comment is there; the next run tidies up if this fails.
            self._keep_one(self._find())
        return "created"

    def revise(self, markdown: str, stamp: Stamp, current_head: str | None = None) -> Posted | None:
        """As `post`, but None where there is no comment yet."""
        kept = self._keep_one(self._find())
        if kept is None:
            return None
        if kept.stamp[:2] > stamp[:2] or stamp.head != current_head == kept.stamp.head:
            return "superseded"
        self.github.edit(self._path_of(kept), self._body(markdown, stamp))
        return "updated"

    def read(self) -> Found | None:
        return max(self._find(), key=_rank, default=None)

    def _body(self, markdown: str, stamp: Stamp) -> dict[str, str]:
        return {"body": f"{self._marker}\n<!-- run {stamp.run}.{stamp.attempt} head {stamp.head} -->\n{markdown}"}

    @property
    def _marker(self) -> str:
        return f"<!-- regress:{quote(self.key, safe='')} -->"

    @property
    def _path(self) -> str:
        return f"{self.github.repository_path}/issues/{self.number}/comments"

    def _path_of(self, comment: Found) -> str:
        return f"{self.github.repository_path}/issues/comments/{comment.id}"

    def _keep_one(self, found: list[Found]) -> Found | None:
        """Two runs may both have created a comment. Each picks the same one to keep: the later run's."""
        ranked = sorted(found, key=_rank, reverse=True)
        for extra in ranked[1:]:
            with contextlib.suppress(Forbidden):  # The other run was quicker.
                self.github.delete(self._path_of(extra))
        return ranked[0] if ranked else None

    def _find(self) -> list[Found]:
        found = []
        for comment in self.github.pages(self._path):
            text, login = comment.get("body") or "", (comment.get("user") or {}).get("login")
            if text.startswith(self._marker) and login and self._is_ours(login):
                stamp = _STAMP.match(text, len(self._marker))
                written = Stamp(int(stamp[1]), int(stamp[2]), stamp[3]) if stamp else Stamp(0, 0, "")
                found.append(Found(comment["id"], written, text[stamp.end() :] if stamp else ""))
        return found

    def _is_ours(self, login: str) -> bool:
        return login == ACTIONS_BOT or login.lower() == (self.author or self._own_login).lower()

    @cached_property
    def _own_login(self) -> str:
        return own_login(self.github)


def own_login(github: GitHub) -> str:
    try:
        user = github.get("/user")
    except Forbidden:  # As for every installation token, GITHUB_TOKEN included.
        return ACTIONS_BOT
    return str(user.get("login")) if isinstance(user, dict) else ACTIONS_BOT


def _rank(comment: Found) -> tuple[int, int, int]:
    return comment.stamp.run, comment.stamp.attempt, -comment.id
