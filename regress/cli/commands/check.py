"""`regress check`."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from regress.cli.flags import CHECKING, configure, setting_flags, with_variadic
from regress.cli.measuring import drop_lapsed, request_here, unless_interrupted
from regress.cli.output import check_output, check_profile_folder, check_writable, emit, reporting


@click.command("check", cls=with_variadic("--results"))
@setting_flags(*CHECKING)
@click.option("-o", "--output", metavar="FILE", help="Also write the trials, for a later --results.")
@click.option("--profile", "profile_dir", metavar="DIR", help="Write the profiles of changed rows, and a flame graph.")
@click.option("--release-notes", "notes_path", metavar="FILE", help="Write a short Markdown summary of what changed.")
@reporting
def command(
    output: str | None,
    json_path: str | None,
    markdown_path: str | None,
    hud_dir: str | None,
    profile_dir: str | None,
    notes_path: str | None,
    **flags: Any,
) -> int:
    """Measure a suite, judge it and report. The default suite is benchmarks/."""
    from regress.pipeline.check import check
    from regress.pipeline.redaction import errors_redacted
    from regress.store.opening import open_store

    options, settings = configure(flags)
    inputs = (*options.results, *options.suite, *filter(None, [output]))
    check_writable(json_path, markdown_path, hud_dir, inputs=inputs, notes_path=notes_path)
    check_output(output, (*options.results, *options.suite))
    check_profile_folder(profile_dir, hud_dir)
    with open_store(options.baselines, Path.cwd(), os.environ) as store:
        request, lapsed = drop_lapsed(request_here(options, settings, store))
        with errors_redacted(request):
            report, run = check(request)
    report = replace(report, caveats=(*report.caveats, *lapsed))
    code = emit(report, run, settings, json_path, markdown_path, hud_dir, output, profile_dir, notes_path)
    return unless_interrupted(run, code)
