"""The label that declares a pull request's regressions and losses intended.

It accepts the findings that the comment showed when it was given. The first run to see a new label copies them into the
comment's record, where later runs, the merge queue and the push after the merge find them. Only where no comment
can hold a verdict does the label accept whatever is found, and then in the one commit that it was given to.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Final, NamedTuple

from regress.action.deliver import comment
from regress.action.record import Record
from regress.action.runtime.event import Event
from regress.action.runtime.step import Step
from regress.judge.acceptance import Grant, apply_grants, findings, is_accepted, narrow
from regress.model.notes import Note
from regress.model.report import Report
from regress.model.settings import Acceptance, Settings
from regress.publish.github import pulls as github_pulls
from regress.publish.github.client import Forbidden, GitHub, GitHubError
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


class Labelled(NamedTuple):
    report: Report  #: With the labels applied.
    grants: list[Grant]
    record: Record  #: For the comment, on a pull request.


def parse_acceptances(description: str) -> list[Acceptance]:
    """The lines `regress-accept: PATTERN reason`. One without a pattern narrows to nothing, never to everything."""
    return [
        Acceptance(line["quoted"] or line["word"].rstrip(":,"), line["reason"].strip(" \t\r-–—:`"))
        for line in _LINE.finditer(_EXAMPLES.sub("", description))
    ]


def apply_labels(step: Step, head: str, report: Report, settings: Settings) -> Labelled:
    """Call it after measuring, so that a label given meanwhile is not taken for one given to this report."""
    label, grants, record = step.inputs.accept_label, [], Record()
    step, pulls = _current_pulls(step, head)
    for pull in pulls:
        asked = _acceptances_of(pull, label)
        if not asked and not step.event.pull:
            continue
        earlier = comment.read(step, pull.number)
        if asked and earlier is None and step.event.pull and comment.can_hold(step, pull.number, findings(report)):
            earlier = Record()  # Nothing was shown so far.
        record = _next_record(step, pull, earlier, report)
        # A pull request has passed its check by the time that it is merged, even if it has no comment to say with what.
        unlimited = not step.event.pull and (earlier is None or earlier.shared or _given_after_merge(step, pull))
        grants += [Grant(asked, None if unlimited else record.granted)] if asked else []
    report = apply_grants(report, grants, settings)
    can_help = report.outcome == "regressed" or any(result.lost for result in report.results)
    if step.event.is_proposal and report.gate != "pass" and can_help:
        advice = (
            f"The label {label} was given before this was shown, or the description names other cases. It accepts "
            "only cases and sizes that were shown first. To accept these, remove the label and add it again."
            if grants
            else f"If this is intended, a maintainer can accept it with the label {label}."
        )
        report = replace(report, caveats=(Note("not_accepted", advice), *report.caveats))
    return Labelled(report, grants, record)


def relayed_record(step: Step, pull: PullRequest, report: Report) -> Record:
    """The record for a report that a run without a token to comment has judged, and applied the label to."""
    accepted = replace(report, results=tuple(filter(is_accepted, report.results)))
    record = _next_record(step, pull, comment.read(step, pull.number), accepted, is_relayed=True)
    return replace(record, shown=findings(report))


def _next_record(
    step: Step, pull: PullRequest, earlier: Record | None, report: Report, *, is_relayed: bool = False
) -> Record:
    asked = _acceptances_of(pull, step.inputs.accept_label)
    record = Record(findings(report), shared=earlier is not None and earlier.shared)
    if not asked:
        return record
    event = _label_event(step, pull)
    if earlier is None or earlier.shared:
        counts = is_relayed or _given_to_this_head(step, pull)
        return replace(record, granted=narrow(record.shown, asked) if counts else (), label_event=event)
    if event and earlier.label_event:
        is_new = event > earlier.label_event
    else:
        is_new = earlier.label_event is None or (_started_by_label(step) and step.stamp.attempt <= 1)
    if is_new:
        return replace(record, granted=narrow(earlier.shown, asked), label_event=event)
    return replace(record, granted=earlier.granted, label_event=event or earlier.label_event)


def _acceptances_of(pull: PullRequest, label: str) -> list[Acceptance]:
    """Anyone can write a description, so it only narrows what the label grants."""
    asked = (parse_acceptances(pull.description) or [Acceptance("*")]) if pull.has_label(label) else []
    return [Acceptance(pattern, reason or f"the label {label}") for pattern, reason in asked if pattern]


def _label_event(step: Step, pull: PullRequest) -> int:
    """The timeline shows a label that was given again even if that started no run, or its run was cancelled."""
    with suppress(GitHubError):
        if step.github:
            return github_pulls.label_event(step.github, pull.number, step.inputs.accept_label)
    return 0


def _given_after_merge(step: Step, pull: PullRequest) -> bool:
    """The commits of a merged pull request cannot change, so a label given then accepts all that they brought."""
    with suppress(GitHubError):
        if step.github and pull.merged:
            return github_pulls.is_labelled_since_merge(step.github, pull, step.inputs.accept_label)
    return False


def _started_by_label(step: Step) -> bool:
    action, name = step.event.text("action"), step.event.text("label", "name")
    return action == "labeled" and name.lower() == step.inputs.accept_label.lower()


def _given_to_this_head(step: Step, pull: PullRequest) -> bool:
    """Whether the label is known to be no older than the commit that this run judges."""
    then = step.event.pull
    if then is None or then.head != pull.head:
        return False
    label = step.inputs.accept_label
    if step.event.text("action") in ("opened", "") or _started_by_label(step) or not then.has_label(label):
        return True
    with suppress(GitHubError):
        return step.github is not None and github_pulls.is_labelled_since_push(step.github, pull, label)
    return False


def _current_pulls(step: Step, head: str) -> tuple[Step, list[PullRequest]]:
    """After an outage the step comes back without its token, so that no further request waits for minutes."""
    label, pulls = step.inputs.accept_label, [step.event.pull] if step.event.pull else []
    try:
        pulls = _pulls_behind(step.event, step.github, head) if step.github else pulls
    except GitHubError as error:
        if not isinstance(error, Forbidden):
            step = replace(step, inputs=replace(step.inputs, github_token=""))
        if not pulls:
            step.runner.remark(
                "warning", f"The label {label} was not looked for: {error}. The job needs `pull-requests: read`."
            )
    if any(parse_acceptances(pull.description) and not pull.has_label(label) for pull in pulls if not pull.merged):
        step.runner.remark("notice", f"The description asks to accept a regression. That takes the label {label}.")
    return step, pulls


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
