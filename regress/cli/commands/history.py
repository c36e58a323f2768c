"""`regress history`."""

from __future__ import annotations

import click

from regress.cli.exits import PASSED
from regress.cli.flags import configure, setting_flags
from regress.cli.output import STDOUT, check_writable, deliver, say, write


@click.command("history")
@click.argument("files", nargs=-1, metavar="[PATH...]")
@click.option("--since", metavar="REF", help="Only what changed after this commit. Default: the first job.")
@click.option("--json", "json_path", metavar="FILE", help="Write what was found as JSON; - is stdout.")
@setting_flags("k", "store", "threshold", "required_n")
def command(files: tuple[str, ...], since: str | None, json_path: str | None, **flags: object) -> int:
    """Find the commits where benchmarks stepped, those that creep, and those that fail now.

    It reads the store or, with PATH, files and folders of results.
    """
    from regress.formats.native import history as history_json
    from regress.judge.history.trends import trends_of
    from regress.pipeline.history import open_history
    from regress.report.terminal.history import render

    if files and flags["baselines"]:
        raise click.UsageError("Give PATH or --baselines, not both.")
    options, settings = configure(flags)
    check_writable(json_path, inputs=files)
    # The settings file's `k` narrows what is measured, and not what is looked at.
    history = open_history(files, options.baselines, settings, options.k if flags["k"] else ())
    log = history.log()
    found = trends_of(history.timeline, settings, log, history.job_of(since) if since else 0)
    writers = [lambda: say(render(found, log.subjects), to_stderr=json_path == STDOUT)]
    if json_path is not None:
        writers.append(lambda: write(json_path, history_json.dumps(found)))
    return deliver(PASSED, *writers)
