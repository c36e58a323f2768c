"""`regress run`."""

from __future__ import annotations

from typing import Any

import click

from regress.cli.exits import LOST, PASSED
from regress.cli.flags import configure, setting_flags
from regress.cli.measuring import request_here, unless_interrupted
from regress.cli.output import STDOUT, check_output, deliver, save, say


@click.command("run")
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to write the run; - is stdout.")
@setting_flags("measuring", "required_n", without=["base_python"])
def command(output: str, **flags: Any) -> int:
    """Measure a suite and write its trials. The default suite is benchmarks/."""
    from regress.judge.outcome import measurement_is_lost
    from regress.judge.publishability import readings
    from regress.pipeline.check import measure
    from regress.pipeline.redaction import errors_redacted
    from regress.report.terminal.tables import render_readings

    options, settings = configure(flags)
    check_output(output, (*options.results, *options.suite))
    request = request_here(options, settings)
    with errors_redacted(request):
        run = measure(request)
    rows = readings(run, settings)
    lost = measurement_is_lost(run, settings, few_trials_asked=bool(options.trials))
    code = deliver(
        LOST if lost else PASSED,
        lambda: save(run, output),
        lambda: say(render_readings(run, rows), to_stderr=output == STDOUT),
    )
    return unless_interrupted(run, code)
