"""Tells of a regression on the default branch: on the pull request that brought it, or else in one issue."""

from __future__ import annotations

import json
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Final

from regress.action.merged import Past
from regress.action.runtime.step import Step
from regress.judge.follow_up import regressions, row_id
from regress.judge.standing import Change, is_news, is_within, worsening
from regress.model.bisection import Culprit
from regress.model.key import Key
from regress.model.report import Report, Result
from regress.model.settings import Settings
from regress.publish.github import pulls
from regress.publish.github.client import Forbidden, GitHub, GitHubError
from regress.publish.github.comment import Comment
from regress.publish.github.issue import Issue
from regress.report.comment import after_merge

_RECORD: Final = re.compile(r"<!-- (standing|mended) ([A-Za-z0-9+/=]+) -->\n")
_MOST_CHANGES: Final = 300  #: So that the record fits in an issue.

#: What still stands of an issue's changes and of this run's.
_Left = Callable[[Sequence[Change], Sequence[Change]], list[Change]]


def notify(
    step: Step, report: Report, culprits: Sequence[Culprit], past: Past, base: str, settings: Settings
) -> tuple[str, ...]:
    """Returns the rows that somebody now knows of."""
    open_rows = {result.key: result for result in regressions(report)}
    if step.github is None or not step.inputs.notify:
        return ()
    changes, commented, commits = [], set[Key](), past.commits(base)
    try:
        for number, own in _by_pull(step.github, culprits, open_rows).items():
            if number and _comment(step, step.github, number, own, report):
                commented.update(result.key for culprit in own for result in culprit.report.results)
            else:
                changes += [_change(result, each.parent, each.commit) for each in own for result in each.report.results]
        placed = {result.key for culprit in culprits for result in regressions(culprit.report)}
        unplaced = [each for each in open_rows.values() if each.key not in placed and is_news(each)]
        known = past.told_since(base, report) if unplaced else set()
        author = step.event.text("head_commit", "author", "username") if changes and len(commits) == 2 else ""
        good = (report.base.commits_behind and report.base.origin.commit) or commits[0]
        changes += [_change(each, good, commits[-1]) for each in unplaced if row_id(each.key) not in known]
        issue = Issue(step.github, step.inputs.comment_key, step.inputs.comment_author or None)
        left = partial(past.still_standing, base=base, report=report, settings=settings)
        _follow(step, issue, changes, report, past.span(base), author, left)
    except GitHubError as error:
        if changes or (open_rows and not commented and not isinstance(error, Forbidden)):
            advice = "Give the job `issues: write`, or set `notify: false`. " if isinstance(error, Forbidden) else ""
            step.runner.remark("warning", f"Nobody was told of the regression: {error}. {advice}The verdict stands.")
        return tuple(sorted(map(row_id, commented)))
    return tuple(sorted(map(row_id, commented | {change.key for change in changes})))


def _by_pull(github: GitHub, culprits: Sequence[Culprit], open_rows: dict[Key, Result]) -> dict[int, list[Culprit]]:
    """With only the rows that fail the run. Zero stands for commits of no known pull request."""
    found: dict[int, list[Culprit]] = {}
    for culprit in culprits:
        if results := tuple(each for each in regressions(culprit.report) if each.key in open_rows):
            try:
                number = next((pull.number for pull in pulls.merged_as(github, [culprit.commit])), 0)
            except Forbidden:
                number = 0
            found.setdefault(number, []).append(replace(culprit, report=replace(culprit.report, results=results)))
    return found


def _comment(step: Step, github: GitHub, number: int, culprits: Sequence[Culprit], report: Report) -> bool:
    """A later run that finds the same edits the comment, which notifies nobody."""
    comment = Comment(github, number, f"{step.inputs.comment_key} after the merge", step.inputs.comment_author or None)
    try:
        posted = comment.post(after_merge.comment(culprits, report, step.inputs.accept_label), step.stamp)
    except Forbidden as error:
        advice = "Give the job `pull-requests: write`."
        step.runner.remark("warning", f"Pull request {number} was not told of its regression: {error}. {advice}")
        return False
    step.runner.say(f"The comment on pull request {number}, which brought a regression, was {posted}.")
    return True


def _change(result: Result, good: str, bad: str) -> Change:
    return Change(result.key, good, bad, worsening(result), result.change)


def _follow(
    step: Step, issue: Issue, fresh: Sequence[Change], report: Report, commits: Sequence[str], author: str, left: _Left
) -> None:
    """Open, update or close the issue. `author` is given only where head's own commit is known to be the cause."""
    found = issue.find("open")
    before, _ = _read(found.text if found else "")
    if fresh and not found and (closed := issue.find("closed")):
        # Somebody closed it by hand, or this is an old job run again.
        seen, was_mended = _read(closed.text)
        known = {each[:3] for each in seen}
        dismissed = {each.key for each in seen if not was_mended and is_within(each, commits)}
        fresh = [each for each in fresh if each[:3] not in known and each.key not in dismissed]
    changes = left(before, fresh)
    if found and before and not changes:
        text = _RECORD.sub("", found.text, count=1)
        _closing(
            step, lambda: issue.close(found.number, _record("mended", before) + after_merge.mended(commits[-1], text))
        )
        return
    if changes == before:
        return
    title = after_merge.issue_title(changes, step.inputs.comment_key)
    text = _record("standing", changes) + after_merge.issue(changes, report, author if {*fresh} & {*changes} else "")
    if found:
        issue.edit(found.number, title, text)
    else:
        issue.open(title, text)
    step.runner.say(f"Issue {found.number} was updated." if found else "An issue was opened for the regression.")


def _closing(step: Step, close: Callable[[], None]) -> None:
    try:
        close()
    except GitHubError as error:
        step.runner.remark("warning", f"The regression's issue was not closed: {error}. It takes `issues: write`.")
    else:
        step.runner.say("The regression is gone, and its issue was closed.")


def _record(state: str, changes: Sequence[Change]) -> str:
    worst = sorted(changes, key=lambda change: -abs(change.size))[:_MOST_CHANGES]
    return f"<!-- {state} {b64encode(zlib.compress(json.dumps(worst).encode())).decode()} -->\n"


def _read(text: str) -> tuple[list[Change], bool]:
    """The changes in an issue, and whether they were mended. A damaged record holds none."""
    if not (record := _RECORD.match(text)):
        return [], False
    try:
        changes = [
            Change(Key.of(suite, name, dict(params), metric), str(good), str(bad), float(size), shown and float(shown))
            for (suite, name, params, metric), good, bad, size, shown in json.loads(
                zlib.decompress(b64decode(record[2]))
            )
        ]
    except (ValueError, TypeError, zlib.error):
        return [], False
    return changes, record[1] == "mended"
