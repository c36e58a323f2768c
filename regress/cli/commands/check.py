"""`regress check`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from regress.cli.flags import configure, judging, measuring, with_variadic
from regress.cli.measuring import check_output, request_here, save, unless_interrupted
from regress.cli.output import check_writable, emit, reporting


@click.command("check", cls=with_variadic("--results"))
@click.argument("suite", nargs=-1, metavar="[SUITE]...")
@click.option(
    "--mode", metavar="auto|stored|paired", help="Against stored runs, base in lockstep, or as needed (auto)."
)
@click.option("--base-ref", metavar="REF", help="The commit to compare with. Default: where head's changes start.")
@click.option("--results", multiple=True, metavar="FILE...", help="Judge these files, and measure nothing.")
@click.option("-o", "--output", metavar="FILE", help="Also write the trials, for a later --results.")
@measuring
@judging
@reporting
def command(
    output: str | None, json_path: str | None, markdown_path: str | None, hud_dir: str | None, **flags: Any
) -> int:
    """Measure a suite, judge it and report. The default suite is benchmarks/."""
    from regress.pipeline.check import check
    from regress.store.opening import open_store

    options, settings = configure(flags)
    check_writable(
        json_path, markdown_path, hud_dir, inputs=(*options.results, *options.suite, *filter(None, [output]))
    )
    check_output(output, options)
    with open_store(options.baselines, Path.cwd(), os.environ) as store:
        report, run = check(request_here(options, settings, store))
    if output is not None:
        save(run, output)
    return unless_interrupted(run, emit(report, run, settings, json_path, markdown_path, hud_dir))
