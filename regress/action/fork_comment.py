"""`workflow_run`: comments for a pull request whose own token could not.

This runs with a token that can write, and the report comes from the pull request's code. So the report is only
ever data: the pull request, the commit and the links come from the event, and nothing is run or stored.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Final

from regress.action.acceptance import relayed_record
from regress.action.deliver import comment
from regress.action.runtime.event import is_commit, stamp
from regress.action.runtime.step import Step
from regress.formats.native import report as report_json
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.report import Report
from regress.pipeline.redaction import masked
from regress.publish.github import pulls as github_pulls

#: About 50,000 rows.
MAX_REPORT_BYTES: Final = 50 * 2**20

_FROM_A_FORK: Final = Note("from_fork", "These figures come from a fork's own run, which could have altered them.")
_RUN_FAILED: Final = Note("run_failed", "The workflow run failed, although its report passes. See its log.")


def relay(step: Step) -> Report | None:
    """The report that was posted, or None where there is nothing to post."""
    event = step.event
    if event.text("workflow_run", "event") != "pull_request" or _field(step, "conclusion") in ("cancelled", "skipped"):
        step.runner.say("The workflow run did not judge a pull request, so there is nothing to post.")
        return None
    if step.github is None:
        raise RegressError("The input github-token is empty. On workflow_run it needs `pull-requests: write`.")
    head, source = event.commit("workflow_run", "head_sha") or "", _field(step, "head_repository", "full_name")
    pulls = github_pulls.by_head(step.github, source, _field(step, "head_branch"), head)
    mark = stamp(_field(step, "id"), _field(step, "run_attempt"), head)
    if not pulls:
        step.runner.remark("notice", f"No open pull request is at {head[:7]} any more, so nothing was posted.")
        return None
    try:
        report = masked(_without_trust(step, _load(step), head, source), step.runner.secrets)
    except RegressError as error:
        for pull in pulls:
            comment.withdraw(step, pull.number, mark, str(error), _field(step, "html_url"))
        raise
    for pull in pulls:
        if step.inputs.comment and not comment.post(
            step, pull.number, mark, report, relayed_record(step, pull, report)
        ):
            raise RegressError("The comment could not be posted. The job summary says why.")
    return report


def _field(step: Step, *path: str) -> str:
    return step.event.text("workflow_run", *path)


def _load(step: Step) -> Report:
    name = step.inputs.flags.get("results")
    if not name:
        raise RegressError("The input results is empty. On workflow_run, give it the downloaded report.")
    path = step.workspace / name
    if path.is_dir() and not path.is_symlink():
        path, name = path / "report.json", str(Path(name, "report.json"))
    if path.is_symlink() or not path.is_file():
        raise RegressError(f"{name} is absent or no plain file. Check that the first workflow uploaded its report.")
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise RegressError(
            f"{name} is over the limit of {MAX_REPORT_BYTES // 2**20} MiB. Split the suite by comment-key."
        )
    return report_json.loads(path.read_bytes(), name)


def _without_trust(step: Step, report: Report, head: str, source: str) -> Report:
    base = report.base.origin.commit or ""
    caveats = [_FROM_A_FORK] if source.lower() != step.repository.lower() else []
    if report.gate == "pass" and _field(step, "conclusion") == "failure":
        caveats.append(_RUN_FAILED)
    links = {"run": _field(step, "html_url"), "dashboard": step.inputs.dashboard_url}
    return replace(
        report,
        head=replace(report.head, origin=Origin(commit=head, created=report.head.origin.created)),
        caveats=(*caveats, *report.caveats),
        # A maintainer may paste this into a shell.
        reproduce=("regress", "check", "--base-ref", base[:12]) if is_commit(base) else (),
        links={name: address for name, address in links.items() if address},
    )
