"""`regress run`."""

from __future__ import annotations

from typing import Any

import click

from regress.cli.exits import LOST, PASSED
from regress.cli.flags import configure, measuring, settings_file
from regress.cli.measuring import check_output, request_here, save, unless_interrupted
from regress.cli.output import STDOUT, say


@click.command("run")
@click.argument("suite", nargs=-1, metavar="[SUITE]...")
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to write the run; - is stdout.")
@click.option("--required-n", metavar="N", help="Trials needed to publish a value. Default: 5.")
@measuring
@settings_file
def command(output: str, **flags: Any) -> int:
    """Measure a suite and write its trials. The default suite is benchmarks/."""
    from regress.judge.publishability import readings
    from regress.model.notes import FAILURE_CODES
    from regress.pipeline.check import measure
    from regress.report.terminal.tables import render_readings

    options, settings = configure(flags)
    check_output(output, options)
    run = measure(request_here(options, settings))
    save(run, output)
    rows = readings(run, settings)
    say(render_readings(run, rows), to_stderr=output == STDOUT)
    codes = {row.refusal.code for row in rows if row.refusal}
    # Fewer trials than `required_n` are no loss where they were asked for: several runs can be joined later.
    lost = run.problems or codes & FAILURE_CODES or ("too_few_trials" in codes and not options.trials)
    return unless_interrupted(run, LOST if lost else PASSED)
