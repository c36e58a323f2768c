"""`regress calibrate`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Final

import click

from regress.cli.exits import LOST, PASSED
from regress.cli.flags import configure, limiting, measuring
from regress.cli.measuring import request_here, unless_interrupted
from regress.cli.output import STDOUT, check_writable, say, write
from regress.model.errors import RegressError

TRIALS: Final = 10


@click.command("calibrate")
@click.argument("suite", nargs=-1, metavar="[SUITE]...")
@measuring
@limiting
@click.option("--json", "json_path", metavar="FILE", help="Write the rows as JSON; - is stdout.")
def command(json_path: str | None, **flags: Any) -> int:
    """Measure a suite against a second checkout of itself: what can this runner resolve?"""
    from regress.judge.calibration import calibrations
    from regress.measure.checkouts.checkouts import WORKSPACE
    from regress.model.notes import FAILURE_CODES
    from regress.pipeline.check import measure
    from regress.report.terminal import calibration

    options, settings = configure(flags)
    check_writable(json_path, inputs=options.suite)
    if options.command:
        raise RegressError("calibrate needs a suite, and --command has none. Use 'regress check --base-ref HEAD'.")
    trials = options.trials or max([TRIALS, *(rule.required_n or 0 for rule in settings.rules)])
    job = request_here(replace(options, mode="paired", trials=trials), settings)
    if job.origin.commit is None:
        raise RegressError("calibrate checks the project out again, which needs a git repository with a commit.")
    run = measure(job, WORKSPACE)
    rows = calibrations(run, settings)
    say(calibration.render(rows, run.problems), to_stderr=json_path == STDOUT)
    if json_path is not None:
        write(json_path, calibration.dumps(rows, run.problems))
    lost = any(row.refusal and row.refusal.code in {*FAILURE_CODES, "too_few_trials"} for row in rows)
    return unless_interrupted(run, LOST if lost or run.problems else PASSED)
