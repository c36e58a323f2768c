"""One step of a workflow, from the event to the outputs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Final, TextIO

from regress.action.check import Host, StepResult, judge
from regress.action.deliver import comment
from regress.action.deliver.summary import verdict_outputs
from regress.action.fork_comment import relay
from regress.action.runtime.event import Event
from regress.action.runtime.inputs import Inputs
from regress.action.runtime.ownership import owner_restored
from regress.action.runtime.runner import Runner
from regress.action.runtime.step import Step
from regress.pipeline.origin import run_url

_NO_VERDICT: Final = {"regressions": "0", "report": "", "hud-dir": ""}
_NOTHING_TO_JUDGE: Final = {"deletion": "The push deleted a branch or a tag", "closed": "The pull request is closed"}


def run(workspace: Path, environ: Mapping[str, str], stream: TextIO, host: Host) -> StepResult:
    runner = Runner(environ, stream)
    runner.stage({"outcome": "error", **_NO_VERDICT})
    step = None
    try:
        with owner_restored(workspace, environ):
            step = Step(workspace, environ, Inputs.read(environ), Event.read(environ), runner)
            result = _dispatch(step, host)
    except Exception as error:  # Every failure must reach the summary, and none may read as a regression.
        reason = runner.fail(error)
        if step and step.event.pull:
            comment.withdraw(step, step.event.pull.number, step.stamp, reason, run_url(environ) or "")
        result = StepResult("pass", complete=False)
    finally:
        runner.write_outputs()
    return StepResult(result.gate, result.complete and not runner.unwritten)


def _dispatch(step: Step, host: Host) -> StepResult:
    if reason := _NOTHING_TO_JUDGE.get(step.event.kind):
        step.runner.say(f"{reason}, so there is nothing to judge.")
        step.runner.stage({"outcome": "skipped"})
    elif step.event.kind == "workflow_run":
        report = relay(step)
        step.runner.stage(verdict_outputs(report) if report else {"outcome": "skipped"})
    else:
        return judge(step, host)
    return StepResult("pass")
