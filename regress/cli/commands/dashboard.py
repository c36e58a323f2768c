"""`regress dashboard`."""

from __future__ import annotations

import os
from pathlib import Path

import click

from regress.cli.flags import configure, setting_flags
from regress.cli.output import say
from regress.model.errors import RegressError
from regress.model.words import counted
from regress.pipeline.origin import server_url
from regress.report.escape import is_web_address


@click.command("dashboard")
@click.argument("files", nargs=-1, metavar="[PATH...]")
@click.option("-o", "--output", required=True, metavar="DIR", help="The site's folder.")
@click.option(
    "--repo-url",
    metavar="URL",
    help="The repository's web address, for links. Default: that in the results, or on GitHub.",
)
@setting_flags("store", "threshold", "required_n")
def command(files: tuple[str, ...], output: str, repo_url: str | None, **flags: object) -> None:
    """Build a static site of every benchmark over time.

    It reads the store or, with PATH, files and folders of HUD records or other results.
    """
    from regress.pipeline.history import build_site, open_history
    from regress.report.dashboard import site

    if files and flags["baselines"]:
        raise click.UsageError("Give PATH or --baselines, not both.")
    options, settings = configure(flags)
    server, repository = _web_place(repo_url)
    site.plotly_script()
    site.check_folder(Path(output))
    history = open_history(files, options.baselines, settings)
    site.write(build_site(history, settings, server, repository), Path(output))
    say(f"Built the dashboard of {counted(len(history.timeline.jobs), 'job')}. Open {Path(output) / site.PAGE}\n")


def _web_place(url: str | None) -> tuple[str, str | None]:
    if url is None:
        return server_url(os.environ), None
    parts = url.rstrip("/").removesuffix(".git").split("/", 3)
    if not is_web_address(url) or len(parts) < 4:
        raise RegressError("--repo-url is not a repository's web address. Give one like https://github.com/OWNER/NAME.")
    return "/".join(parts[:3]), parts[3]
