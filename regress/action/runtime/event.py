"""What the triggering event asks of the Action."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Literal

from regress.model.errors import RegressError
from regress.publish.github.comment import Stamp
from regress.publish.github.pulls import PullRequest

#: `main` is a push to the default branch, `again` a new measurement of its tip, and `other` any other ref or event.
Kind = Literal["pull_request", "merge_group", "main", "again", "other", "workflow_run", "deletion", "closed"]

_NAMED_AFTER_EVENTS: Final[tuple[Kind, ...]] = ("pull_request", "merge_group", "workflow_run")
_COMMIT: Final = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class Event:
    kind: Kind
    payload: Mapping[str, Any]
    pull: PullRequest | None = None

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Event:
        name = environ.get("GITHUB_EVENT_NAME")
        if not name:
            raise RegressError("GITHUB_EVENT_NAME is not set. Outside GitHub Actions, use `regress check`.")
        if name == "pull_request_target":
            raise RegressError(
                "pull_request_target would run a pull request's code with a token that can write. "
                "Use pull_request, and workflow_run to comment on forks."
            )
        payload = _payload(environ.get("GITHUB_EVENT_PATH"))
        kind = _kind(name, payload, environ.get("GITHUB_REF") or payload.get("ref"))
        if kind != "pull_request":
            return cls(kind, payload)
        return cls(kind, payload, PullRequest.of({"number": payload.get("number"), **payload.get("pull_request", {})}))

    @property
    def stores(self) -> bool:
        return self.kind in ("main", "again")

    @property
    def is_proposal(self) -> bool:
        """Not yet merged, so it has no say in its own rules and baselines."""
        return self.kind in ("pull_request", "merge_group")

    def text(self, *path: str) -> str:
        return _text(self.payload, *path)

    def commit(self, *path: str) -> str | None:
        """None for the zeros that stand for "no commit", at either hash length."""
        value = self.text(*path)
        return value if is_commit(value) else None


def is_commit(text: str) -> bool:
    return _COMMIT.fullmatch(text) is not None and text.strip("0") != ""


def stamp(run: str | None, attempt: str | None, head: str) -> Stamp:
    run_id, attempt_id = (int(text) if text and text.isdecimal() else 0 for text in (run, attempt))
    return Stamp(run_id, attempt_id, head)


def _kind(name: str, payload: Mapping[str, Any], ref: object) -> Kind:
    on_default = ref == f"refs/heads/{_text(payload, 'repository', 'default_branch')}"
    if name == "push":
        if payload.get("deleted") or set(_text(payload, "after")) == {"0"}:
            return "deletion"
        return "main" if on_default else "other"
    if name == "pull_request" and _text(payload, "pull_request", "state") == "closed":
        return "closed"
    if name == "schedule" or (name == "workflow_dispatch" and on_default):  # Schedules run on the default branch alone.
        return "again"
    return next((kind for kind in _NAMED_AFTER_EVENTS if kind == name), "other")


def _text(data: Any, *path: str) -> str:
    for name in path:
        data = data.get(name) if isinstance(data, Mapping) else None
    return "" if data is None else str(data)


def _payload(path: str | None) -> dict[str, Any]:
    try:
        payload = json.loads(Path(path).read_bytes()) if path else {}
    except (OSError, ValueError) as error:
        raise RegressError(f"{path}: the event cannot be read: {error}. Check GITHUB_EVENT_PATH.") from None
    if not isinstance(payload, dict):
        raise RegressError(f"{path}: the event is not a JSON object. Check GITHUB_EVENT_PATH.")
    return payload
