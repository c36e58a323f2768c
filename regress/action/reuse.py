"""A label changes no code, so its event takes the verdict that the same head and base already have."""

from __future__ import annotations

from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from regress.action.deliver import comment
from regress.action.runtime.step import Step
from regress.action.workspace import Workspace
from regress.judge.outcome import settings_json
from regress.model.options import Options
from regress.model.report import Report
from regress.model.settings import Settings
from regress.version import __version__


class Fingerprint(NamedTuple):
    """Digests of all that a verdict depends on."""

    commits: str  #: The same in every job of a workflow.
    job: str


def fingerprint(step: Step, checkout: Workspace, base: str | None, options: Options, settings: Settings) -> Fingerprint:
    def digest(*facts: object) -> str:
        return sha256(repr(facts).encode()).hexdigest()

    # GitHub may make the test merge again, so its files count and its hash does not.
    files = checkout.git.run("rev-parse", f"{checkout.head}^{{tree}}")
    workflow, *runner = map(step.environ.get, ("GITHUB_WORKFLOW_REF", "GITHUB_JOB", "RUNNER_OS", "RUNNER_ARCH"))
    options = replace(options, results=("files",) if options.results else ())  # Their folder differs by runner.
    return Fingerprint(
        digest(__version__, workflow, step.inputs.comment_key, step.stamp.head, files, base),
        digest(runner, options, settings_json(settings)),
    )


def earlier_verdict(step: Step, wanted: Fingerprint, *, for_shard: bool) -> Report | None:
    """None means: measure. A re-run always does, and so does a fork, whose code may have written the report.

    A shard asks only whether these commits have a verdict. The job that merges the shards checks the rest.
    """
    pull, is_label = step.event.pull, step.event.text("action") in ("labeled", "unlabeled")
    if not pull or not is_label or step.stamp.attempt > 1 or step.is_fork:
        return None
    record = comment.read(step, pull.number)
    if record is None or record.commits != wanted.commits or not (for_shard or record.job == wanted.job):
        return None
    return record.report
