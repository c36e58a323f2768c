"""The step's comment on a pull request."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from regress.action import record as records
from regress.action.record import Record
from regress.action.runtime.step import Step
from regress.judge.acceptance import Finding
from regress.model.report import Report
from regress.publish.github import pulls
from regress.publish.github.client import Forbidden, GitHub, GitHubError
from regress.publish.github.comment import Comment, Stamp
from regress.report.comment import markdown
from regress.report.escape import code, link, prose


def read(step: Step, number: int) -> Record | None:
    """The record in this key's comment, if there is one and it can be read."""
    if step.github is None or not step.inputs.comment:
        return None
    try:
        found = _comment(step, step.github, number).read()
    except GitHubError as error:
        step.runner.say(f"The earlier comment was not read: {error}.")
        return None
    if found is None or (record := records.loads(found.text)) is None:
        return None
    # The jobs of a matrix have one stamp. With one key too, each would take another's verdict for its own.
    return Record(shared=True) if found.stamp == step.stamp else record


def post(step: Step, number: int, stamp: Stamp, report: Report, record: Record) -> bool:
    """False, with the reason in the summary, where no comment could be written. `report` is masked already."""
    if step.github is None:
        step.runner.remark("warning", "No comment was posted: the input github-token is empty.")
        return False
    comment = _comment(step, step.github, number)
    hidden = records.dumps(record)
    text = hidden + markdown.render(report, limit=64000 - len(hidden))
    if step.inputs.comment_key != "default":
        text = f"{text.rstrip()}\n\n<sub>{code(step.inputs.comment_key)}</sub>\n"
    try:
        posted = comment.post(text, stamp, _current_head(step.github, number))
    except GitHubError as error:
        advice = _why_forbidden(step) if isinstance(error, Forbidden) else "Run the job again for a comment."
        step.runner.remark("warning", f"No comment was posted: {error}. {advice} The verdict stands.")
        return False
    outcome = "left as a later run wrote it" if posted == "superseded" else posted
    step.runner.say(f"The comment on pull request {number} was {outcome}.")
    return True


def can_hold(step: Step, number: int, shown: Sequence[Finding]) -> bool:
    """Whether a comment can record these findings. Only writing one tells whether the token may."""
    with suppress(GitHubError):
        if step.github and step.inputs.comment and records.dumps(Record(shown)):
            head = _current_head(step.github, number)
            return bool(_comment(step, step.github, number).post("The verdict follows.", step.stamp, head))
    return False


def withdraw(step: Step, number: int, stamp: Stamp, reason: str, url: str) -> None:
    """An earlier verdict must not seem to hold for a commit that could not be judged."""
    if step.github is None or not step.inputs.comment:
        return
    lines = (
        f"### 🟠 No verdict for {code(stamp.head[:7])}",
        prose(step.runner.masked(reason)),
        link("Workflow run", url),
    )
    record = read(step, number)  # What the label accepts outlives a failed run.
    text = (records.dumps(replace(record, report=None)) if record else "") + "\n\n".join(filter(None, lines))
    with suppress(GitHubError):  # The step fails already, and says why.
        _comment(step, step.github, number).revise(text, stamp, _current_head(step.github, number))


def _comment(step: Step, github: GitHub, number: int) -> Comment:
    return Comment(github, number, step.inputs.comment_key, step.inputs.comment_author or None)


def _current_head(github: GitHub, number: int) -> str | None:
    try:
        return pulls.by_number(github, number).head
    except Forbidden:  # Run ids alone then tell which run is the later.
        return None


def _why_forbidden(step: Step) -> str:
    if step.untrusted:
        return f"{step.untrusted} token is read-only: a workflow on `workflow_run` can comment for it."
    return "Give the job the permission `pull-requests: write`."
