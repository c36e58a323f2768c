"""`regress bisect`."""

from __future__ import annotations

from functools import partial
from typing import Any, Final

import click

from regress.cli import exits
from regress.cli.flags import CHECKING, configure, setting_flags
from regress.cli.measuring import request_here
from regress.cli.output import STDOUT, check_profile_folder, check_writable, deliver, save_profiles, say, write

_EXITS: Final = {"found": exits.FAILED, "no_regression": exits.PASSED, "undecided": exits.LOST}


@click.command("bisect")
@click.argument("good")
@click.argument("bad")
@setting_flags(
    *CHECKING, without=["all", "results", "mode", "base_ref", "base_python", "upgrade", "baselines", "fail_on"]
)
@click.option("--json", "json_path", metavar="FILE", help="Write the culprits as JSON; - is stdout.")
@click.option("--profile", "profile_dir", metavar="DIR", help="Write each culprit's profiles into a folder of DIR.")
def command(good: str, bad: str, json_path: str | None, profile_dir: str | None, **flags: Any) -> int:
    """Find the commits between GOOD and BAD that made a suite slower. Your checkout stays as it is.

    Exit codes: 1 a culprit was found, 0 nothing regressed, 3 it could not tell.
    """
    from regress.formats.native.bisection import dumps
    from regress.pipeline.bisect.job import bisect
    from regress.pipeline.redaction import errors_redacted
    from regress.pipeline.request import INTERRUPTED
    from regress.report.terminal.bisection import render

    options, settings = configure(flags)
    check_writable(json_path, inputs=options.suite)
    check_profile_folder(profile_dir, None)
    request = request_here(options, settings)
    with errors_redacted(request):
        found = bisect(request, good, bad)
    code = deliver(
        _EXITS[found.conclusion],
        lambda: say(render(found), to_stderr=json_path == STDOUT),
        lambda: None if json_path is None else write(json_path, dumps(found)),
        *(
            partial(save_profiles, f"{profile_dir}/{culprit.commit[:7]}", culprit.run, culprit.report)
            for culprit in found.culprits
            if profile_dir and culprit.run
        ),
    )
    return exits.INTERRUPTED if INTERRUPTED in found.problems else code
