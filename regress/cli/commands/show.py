"""`regress show`."""

from __future__ import annotations

import click

from regress.api import load
from regress.cli.exits import PASSED
from regress.cli.flags import configure, setting_flags
from regress.cli.output import STDOUT, check_writable, deliver, say, write


@click.command("show")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@setting_flags("required_n", "max_noise")
@click.option("--json", "json_path", metavar="FILE", help="Write the rows as JSON; - is stdout.")
def command(files: tuple[str, ...], json_path: str | None, **flags: object) -> int:
    """Show what result files hold, and what of it is publishable."""
    from regress.formats.native.report import dumps_readings
    from regress.judge.publishability import readings
    from regress.report.terminal.tables import render_readings

    _, settings = configure(flags)
    check_writable(json_path, inputs=files)
    run = load(*files)
    rows = readings(run, settings)
    return deliver(
        PASSED,
        lambda: say(render_readings(run, rows), to_stderr=json_path == STDOUT),
        lambda: None if json_path is None else write(json_path, dumps_readings(run, rows)),
    )
