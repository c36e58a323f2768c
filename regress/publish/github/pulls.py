"""Pull requests, as events and the API describe them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from regress.publish.github.client import GitHub, GitHubError


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    head: str
    base: str  #: May be older than the commit that GitHub merged onto.
    base_branch: str
    head_branch: str
    head_repository: str  #: Empty once a fork is deleted.
    labels: tuple[str, ...]
    description: str
    merged: str  #: When, or empty.

    def has_label(self, label: str) -> bool:
        return label.lower() in (name.lower() for name in self.labels)

    @classmethod
    def of(cls, data: Any) -> PullRequest:
        try:
            head, base = data.get("head") or {}, data.get("base") or {}
            return cls(
                number=int(data["number"]),
                head=head.get("sha") or "",
                base=base.get("sha") or "",
                base_branch=base.get("ref") or "",
                head_branch=head.get("ref") or "",
                head_repository=(head.get("repo") or {}).get("full_name") or "",
                labels=tuple(label["name"] for label in data.get("labels") or ()),
                description=data.get("body") or "",
                merged=str(data.get("merged_at") or ""),
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise GitHubError("GitHub's description of the pull request is incomplete") from None


def by_number(github: GitHub, number: int) -> PullRequest:
    return PullRequest.of(github.get(f"{github.repository_path}/pulls/{number}"))


def label_event(github: GitHub, number: int, label: str) -> int:
    """The id of the event that last gave `label`, or zero. Ids grow with time."""
    return max((event["id"] for event in _label_events(github, number, label)), default=0)


def is_labelled_since_push(github: GitHub, pull: PullRequest, label: str) -> bool:
    """The timeline dates a commit as its author does, so the time of the push comes from the branch's activity."""
    pushes = github.get(f"/repos/{pull.head_repository}/activity", ref=f"refs/heads/{pull.head_branch}")
    given = max((event["created_at"] for event in _label_events(github, pull.number, label)), default="")
    return bool(pushes) and pushes[0]["after"] == pull.head and given > pushes[0]["timestamp"]


def is_labelled_since_merge(github: GitHub, pull: PullRequest, label: str) -> bool:
    return any(event["created_at"] > pull.merged for event in _label_events(github, pull.number, label))


def _label_events(github: GitHub, number: int, label: str) -> list[dict[str, Any]]:
    events = github.pages(f"{github.repository_path}/issues/{number}/timeline")
    return [e for e in events if e.get("event") == "labeled" and e["label"]["name"].lower() == label.lower()]


def by_head(github: GitHub, repository: str, branch: str, commit: str) -> list[PullRequest]:
    """The open pull requests whose head is still `commit` of `repository`."""
    head = f"{repository.partition('/')[0]}:{branch}"
    pulls = map(PullRequest.of, github.pages(f"{github.repository_path}/pulls", state="open", head=head))
    return [pull for pull in pulls if pull.head == commit and pull.head_repository == repository]


def merged_as(github: GitHub, commits: Sequence[str]) -> list[PullRequest]:
    """The merged pull requests that brought `commits`."""
    found = (data for commit in commits for data in github.pages(f"{github.repository_path}/commits/{commit}/pulls"))
    return list({pull.number: pull for pull in map(PullRequest.of, found) if pull.merged}.values())
