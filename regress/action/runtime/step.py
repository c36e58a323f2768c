"""What every part of one Action step works with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from regress.action.runtime.event import Event, stamp
from regress.action.runtime.inputs import Inputs
from regress.action.runtime.runner import Runner
from regress.publish.github.client import GitHub
from regress.publish.github.comment import Stamp


@dataclass(frozen=True)
class Step:
    workspace: Path
    environ: Mapping[str, str] = field(repr=False)
    inputs: Inputs
    event: Event
    runner: Runner

    @property
    def repository(self) -> str:
        return self.environ.get("GITHUB_REPOSITORY") or self.event.text("repository", "full_name")

    @cached_property
    def github(self) -> GitHub | None:
        """None without a token."""
        url = self.environ.get("GITHUB_API_URL") or "https://api.github.com"
        return GitHub(url, self.inputs.github_token, self.repository) if self.inputs.github_token else None

    @property
    def stamp(self) -> Stamp:
        head = self.event.pull.head if self.event.pull else ""
        return stamp(self.environ.get("GITHUB_RUN_ID"), self.environ.get("GITHUB_RUN_ATTEMPT"), head)

    @property
    def stores(self) -> bool:
        return self.event.stores and self.inputs.save_baseline

    @property
    def is_fork(self) -> bool:
        pull = self.event.pull
        return pull is not None and pull.head_repository.lower() not in ("", self.repository.lower())

    @property
    def untrusted(self) -> str | None:
        """Whose workflow this is, to begin a sentence, if GitHub keeps the repository's secrets from it."""
        if self.is_fork:
            return "A fork's"
        logins = (self.environ.get("GITHUB_ACTOR"), self.event.text("pull_request", "user", "login"))
        return "Dependabot's" if "dependabot[bot]" in logins else None
