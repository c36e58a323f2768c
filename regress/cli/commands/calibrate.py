"""`regress calibrate`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Final

import click

from regress.cli.exits import LOST, PASSED
from regress.cli.flags import configure, setting_flags
from regress.cli.measuring import request_here, unless_interrupted
from regress.cli.output import STDOUT, check_writable, deliver, say, write
from regress.model.errors import RegressError

TRIALS: Final = 10


@click.command("calibrate")
@setting_flags("measuring", "judging", without=["accept", "fail_on", "ignore_environment", "drift", "resolution"])
@click.option("--json", "json_path", metavar="FILE", help="Write the rows as JSON; - is stdout.")
def command(json_path: str | None, **flags: Any) -> int:
    """Measure a suite against a second checkout of itself: what can this runner resolve?"""
    from regress.judge.calibration import calibrations
    from regress.judge.outcome import measurement_is_lost
    from regress.measure import WORKSPACE
    from regress.pipeline.check import measure
    from regress.pipeline.redaction import errors_redacted
    from regress.report.terminal import calibration

    options, settings = configure(flags)
    check_writable(json_path, inputs=options.suite)
    if options.command:
        raise RegressError("calibrate needs a suite, and --command has none. Use 'regress check --base-ref HEAD'.")
    trials = options.trials or max([TRIALS, *(rule.required_n or 0 for rule in settings.rules)])
    request = request_here(replace(options, mode="paired", trials=trials), settings)
    if request.origin.commit is None:
        raise RegressError("calibrate checks the project out again, which needs a git repository with a commit.")
    with errors_redacted(request):
        run = measure(request, WORKSPACE)
    rows = calibrations(run, settings)
    code = deliver(
        LOST if measurement_is_lost(run, settings, few_trials_asked=False) else PASSED,
        lambda: say(calibration.render(rows, run.problems), to_stderr=json_path == STDOUT),
        lambda: None if json_path is None else write(json_path, calibration.dumps(rows, run.problems)),
    )
    return unless_interrupted(run, code)
