"""`regress dashboard`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regress.cli.options import configure, storing
from regress.cli.outputs import say
from regress.model.errors import RegressError

if TYPE_CHECKING:
    from regress.git import Git
    from regress.model.run import Run


@click.command("dashboard")
@click.argument("files", nargs=-1, metavar="[PATH...]")
@click.option("-o", "--output", required=True, metavar="DIR", help="The site's folder.")
@click.option("--repo-url", metavar="URL", help="The repository's web address, for links. Default: on GitHub.")
@click.option("--threshold", multiple=True, metavar="[METRIC=]PCT", help="The smallest step that counts.")
@click.option("--required-n", metavar="N", help="Trials needed to show a value. Default: 5.")
@storing
def command(files: tuple[str, ...], output: str, repo_url: str | None, **flags: object) -> None:
    """Build a static site of every benchmark over time.

    It reads the store or, with PATH, files and folders of HUD records or other results.
    """
    from regress.git import Git
    from regress.report.dashboard import site
    from regress.report.numbers import counted

    if files and flags["baselines"]:
        raise click.UsageError("Give PATH or --baselines, not both.")
    options, settings = configure(flags)
    server, repository = _web_place(repo_url)
    site.plotly_script()
    site.check_folder(Path(output))
    git = Git.around(Path.cwd(), os.environ)
    jobs = _jobs(files, options.baselines, git)
    built = site.build(jobs, settings, server=server, repository=repository, subjects=_subjects(jobs, git))
    site.write(built, Path(output))
    say(f"Built the dashboard of {counted(len(jobs), 'job')}. Open {Path(output) / site.PAGE}\n")


def _web_place(url: str | None) -> tuple[str, str | None]:
    from regress.action.origin import server_url
    from regress.report.text import is_web_address

    if url is None:
        return server_url(os.environ), None
    parts = url.rstrip("/").removesuffix(".git").split("/", 3)
    if not is_web_address(url) or len(parts) < 4:
        raise RegressError("--repo-url is not a repository's web address. Give one like https://github.com/OWNER/NAME.")
    return "/".join(parts[:3]), parts[3]


def _jobs(files: Sequence[str], baselines: str, git: Git | None) -> list[Run]:
    from regress.formats.registry import read_history
    from regress.store.baseline import timeline
    from regress.store.opening import open_store

    if files:
        return read_history(files, Path.cwd())
    with open_store(baselines, Path.cwd(), os.environ) as store:
        if jobs := timeline(store, git, None):
            return jobs
        raise RegressError(
            f"{store.name} holds no run of this branch. Store one with `regress baseline save FILE`, "
            "or name the store with --baselines."
        )


def _subjects(jobs: Sequence[Run], git: Git | None) -> dict[str, str]:
    """The first line of each measured commit that this clone has."""
    from regress.store.layout import HASH

    commits = {job.origin.commit for job in jobs if job.origin.commit and HASH.fullmatch(job.origin.commit)}
    if git is None or not commits:
        return {}
    options = ("--no-walk", "--ignore-missing", "--no-show-signature", "--format=%H %s", "--stdin")
    log = git.attempt("log", *options, stdin="\n".join(commits).encode()).stdout.decode(errors="replace")
    return {line.partition(" ")[0]: line.partition(" ")[2] for line in log.split("\n")}
