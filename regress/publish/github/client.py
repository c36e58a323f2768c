"""GitHub's REST API through PyGithub, with bounded waits.

PyGithub's own retries are off: they repeat a create, skip an edit, and sleep without limit.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final

from regress.model.errors import RegressError

_PATIENCE_S: Final = 180.0  #: For one request, with all its attempts and the pauses between them.
_LONGEST_PAUSE_S: Final = 15.0
_UNSTATED_LIMIT_S: Final = 60.0  #: GitHub's advice where a rate limit names no time.
_PAGE_SIZE: Final = 100
_MAX_PAGES: Final = 100


class GitHubError(RegressError):
    """The request failed, and repeating it now will not help."""


class Forbidden(GitHubError):
    """The token may not do this, or may not see it."""


class Uncertain(GitHubError):
    """The reply was lost or was a server error: the request may have been carried out."""


class _RateLimited(GitHubError):
    def __init__(self, delay_s: float) -> None:
        super().__init__(
            f"GitHub's rate limit was reached, and {delay_s:.0f} s more would pass the {_PATIENCE_S:.0f} s "
            "allowed for waiting"
        )
        self.delay_s = delay_s


class GitHub:
    def __init__(
        self, url: str, token: str, repository: str, sleep: Callable[[float], None] = time.sleep, timeout_s: int = 20
    ) -> None:
        self.repository_path = f"/repos/{repository}"
        self._url, self._token, self._timeout_s = url.rstrip("/"), token, timeout_s
        self._sleep = sleep

    def get(self, path: str, **query: str) -> Any:
        return self._repeat("GET", path, query=query)[1]

    def pages(self, path: str, **query: str) -> Iterator[dict[str, Any]]:
        # Page numbers, not the `Link` addresses: behind a proxy those name a host that must not get the token.
        for page in range(1, _MAX_PAGES + 1):
            headers, items = self._repeat("GET", path, query={**query, "per_page": _PAGE_SIZE, "page": page})
            if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                raise GitHubError(f"GET {path} did not answer with a list. Check GITHUB_API_URL")
            yield from items
            if 'rel="next"' not in headers.get("link", ""):
                return
        raise GitHubError(f"GET {path} has more than {_MAX_PAGES} pages")

    def edit(self, path: str, body: Mapping[str, str]) -> None:
        self._repeat("PATCH", path, body=body)

    def delete(self, path: str) -> None:
        self._repeat("DELETE", path)

    def create(self, path: str, body: Mapping[str, str], exists: Callable[[], bool]) -> None:
        """A request that failed may have been carried out all the same, so it is sent again only if not `exists()`."""
        self._repeat("POST", path, body=body, is_done=exists)

    def _repeat(
        self,
        verb: str,
        path: str,
        query: dict[str, Any] | None = None,
        body: Mapping[str, str] | None = None,
        is_done: Callable[[], bool] | None = None,
    ) -> tuple[dict[str, Any], Any]:
        """Send a request until it is answered, or until an outage or a rate limit has used up its time."""
        left_s, pause_s = _PATIENCE_S, 1.0
        while True:
            start = time.monotonic()
            try:
                return self._send(verb, path, query, body)
            except _RateLimited as limit:
                left_s -= time.monotonic() - start + limit.delay_s
                if left_s < 0:
                    raise
                self._sleep(limit.delay_s)
            except Uncertain:
                left_s -= time.monotonic() - start
                if left_s <= 0:
                    raise
                self._sleep(min(pause_s, left_s))
                left_s, pause_s = left_s - pause_s, min(2 * pause_s, _LONGEST_PAUSE_S)
                if is_done and is_done():
                    return {}, None

    def _send(
        self, verb: str, path: str, query: dict[str, Any] | None, body: Mapping[str, str] | None
    ) -> tuple[dict[str, Any], Any]:
        from github import Auth, Github, GithubException
        from requests import RequestException

        auth = Auth.Token(self._token) if self._token else None
        try:
            with Github(auth=auth, base_url=self._url, retry=None, timeout=self._timeout_s) as client:
                return client.requester.requestJsonAndCheck(verb, path, query, input=body)
        except GithubException as error:
            message = error.data.get("message") if isinstance(error.data, dict) else None
            reason = f"{verb} {path} answered {error.status}" + (f": {str(message)[:200]}" if message else "")
            delay_s = _rate_limit_delay(error.status, error.headers or {}, reason)
            raise (_RateLimited(delay_s) if delay_s else _kind(error.status)(reason.rstrip("."))) from None
        except (RequestException, ValueError) as error:  # The latter is a reply cut off inside its JSON.
            raise Uncertain(f"{verb} {path} got no usable reply ({type(error).__name__})") from None
        except (AssertionError, RuntimeError):  # How PyGithub refuses an address or a redirect.
            raise GitHubError(f"{verb} {path} led to an unusable address. Check GITHUB_API_URL") from None


def _kind(status: int) -> type[GitHubError]:
    if status == 501:  # Not implemented, which no waiting mends.
        return GitHubError
    return Uncertain if status >= 500 else Forbidden if status in (401, 403, 404) else GitHubError


def _rate_limit_delay(status: int, headers: Mapping[str, str], reason: str) -> float | None:
    """None for any other failure. A limit answers 403 or 429, and a 403 is otherwise a missing permission."""
    if status not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return max(float(after), 1.0)
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(float(reset) - time.time(), 0.0) + 1.0
    return _UNSTATED_LIMIT_S if status == 429 or "rate limit" in reason.lower() else None
