"""The one open issue of a key."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Final, Literal, NamedTuple
from urllib.parse import quote

from regress.publish.github.client import GitHub
from regress.publish.github.comment import own_login

#: A closed issue is looked for among this many of the author's that changed last.
_RECENT: Final = 100


class Found(NamedTuple):
    number: int
    text: str  #: What follows the marker.


@dataclass(frozen=True)
class Issue:
    github: GitHub
    key: str
    author: str | None = None  #: Needed for a GitHub App, whose token cannot ask for its own login.

    def find(self, state: Literal["open", "closed"]) -> Found | None:
        """Only the Action's own count, since anybody can open an issue that looks the same."""
        listed = self.github.pages(self._path, state=state, creator=self._login, sort="updated")
        for issue in islice(listed, _RECENT if state == "closed" else None):
            text, login = issue.get("body") or "", (issue.get("user") or {}).get("login") or ""
            if text.startswith(self._marker) and login.lower() == self._login.lower():
                return Found(issue["number"], text.removeprefix(self._marker))
        return None

    def open(self, title: str, text: str) -> None:
        body = {"title": title, "body": self._marker + text}
        self.github.create(self._path, body, lambda: self.find("open") is not None)

    def edit(self, number: int, title: str, text: str) -> None:
        self.github.edit(f"{self._path}/{number}", {"title": title, "body": self._marker + text})

    def close(self, number: int, text: str) -> None:
        body = {"body": self._marker + text, "state": "closed", "state_reason": "completed"}
        self.github.edit(f"{self._path}/{number}", body)

    @property
    def _marker(self) -> str:
        return f"<!-- regress-issue:{quote(self.key, safe='')} -->\n"

    @property
    def _path(self) -> str:
        return f"{self.github.repository_path}/issues"

    @cached_property
    def _login(self) -> str:
        return self.author or own_login(self.github)
