"""`regress convert`."""

from __future__ import annotations

from typing import Final

import click

from regress.api import load
from regress.cli.flags import configure, setting_flags
from regress.cli.output import STDOUT, check_output, warn, write
from regress.model.errors import RegressError
from regress.model.run import Run
from regress.model.settings import Settings

FORMATS: Final = ("regress", "hud", "kernelindex", "trials", "kernel-table", "csv")


@click.command("convert")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--to", required=True, type=click.Choice(FORMATS, case_sensitive=False), help="The format to write.")
@click.option("-o", "--output", default=STDOUT, metavar="OUT", help="The file to write.  [default: stdout]")
@setting_flags("required_n", "max_noise")
def command(files: tuple[str, ...], to: str, output: str, **flags: object) -> None:
    """Write result files of any readable format in another."""
    from regress.formats.native import run as native

    _, settings = configure(flags)
    check_output(output, files)
    run = load(*files)
    for note in (*run.problems, *run.caveats):
        warn(note.message)
    write(output, native.dumps(run) if to == "regress" else _encode(run, to, settings))


def _encode(run: Run, to: str, settings: Settings) -> bytes:
    from regress.formats.registry import WRITERS
    from regress.judge.publishability import readings

    writer, takes = WRITERS[to]
    held = [reading for reading in readings(run, settings) if writer.holds(reading)]
    if not held:
        raise RegressError(f"There is nothing to write: {to} takes {takes}. `regress show` lists the rows.")
    if left := len(run.rows) - len(held):
        warn(f"Left out {left} of {len(run.rows)} rows: {to} takes {takes}. `regress show` lists the rows.")
    return writer.dumps(held, run.origin)
