"""Regressions that a maintainer declared intended, by a label on the pull request."""

from __future__ import annotations

import re
from typing import Final

from regress.action.runtime.event import Event
from regress.action.runtime.step import Step
from regress.model.settings import Acceptance
from regress.publish.github import pulls as github_pulls
from regress.publish.github.client import GitHub, GitHubError
from regress.publish.github.pulls import PullRequest

KEYWORD: Final = "regress-accept"

#: A pull request template may show the syntax in either.
_EXAMPLES: Final = re.compile(r"<!--.*?(?:-->|\Z)|^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.DOTALL | re.MULTILINE)
_LINE: Final = re.compile(
    rf"^[ \t*`-]*{KEYWORD}[*`]*:(?:\*\*)?[ \t]*(?:`(?P<quoted>[^`\r\n]+)`|(?P<word>[^\s`]*))(?P<reason>.*)",
    re.IGNORECASE | re.MULTILINE,
)
_QUEUED: Final = re.compile(r"/pr-(\d+)-[0-9a-f]+$")
_MOST_COMMITS: Final = 20  #: Of one push; each costs a request.


def requested(description: str) -> list[Acceptance]:
    """The lines `regress-accept: PATTERN reason`. One without a pattern narrows to nothing, never to everything."""
    return [
        Acceptance(line["quoted"] or line["word"].rstrip(":,"), line["reason"].strip(" \t\r-–—:`"))
        for line in _LINE.finditer(_EXAMPLES.sub("", description))
    ]


def granted(pull: PullRequest, label: str) -> list[Acceptance]:
    """Anyone can write a description, so it only narrows what the label grants."""
    if label.lower() not in (name.lower() for name in pull.labels):
        return []
    asked = requested(pull.description) or [Acceptance("*")]
    return [Acceptance(pattern, reason or f"the label {label}") for pattern, reason in asked if pattern]


def grants(step: Step, head: str) -> list[Acceptance]:
    """What the labels of the pull requests behind the event accept."""
    label, pulls = step.inputs.accept_label, [step.event.pull] if step.event.pull else []
    try:
        pulls = _pulls_behind(step.event, step.github, head) if step.github else pulls
    except GitHubError as error:
        if not pulls:
            step.runner.remark(
                "warning", f"The label {label} was not looked for: {error}. The job needs `pull-requests: read`."
            )
    if any(requested(pull.description) and not granted(pull, label) for pull in pulls if not pull.merged):
        step.runner.remark("notice", f"The description asks to accept a regression. That takes the label {label}.")
    return [acceptance for pull in pulls for acceptance in granted(pull, label)]


def _pulls_behind(event: Event, github: GitHub, head: str) -> list[PullRequest]:
    """The pull requests that the event measures, as they are now: a re-run's payload lacks a label added since."""
    if event.pull:
        return [github_pulls.by_number(github, event.pull.number)]
    if event.kind == "merge_group" and (queued := _QUEUED.search(event.text("merge_group", "head_ref"))):
        return [github_pulls.by_number(github, int(queued[1]))]
    if event.kind == "main":  # A merge queue lands several pull requests in one push.
        pushed = [commit["id"] for commit in event.payload.get("commits") or ()]
        return github_pulls.merged_as(github, list(dict.fromkeys([head, *reversed(pushed)]))[:_MOST_COMMITS])
    return []
