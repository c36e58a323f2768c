"""`regress history`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regress.cli.flags import configure, storing
from regress.cli.output import STDOUT, check_writable, say, write
from regress.model.errors import RegressError

if TYPE_CHECKING:
    from regress.git import Git
    from regress.model.run import Run


@click.command("history")
@click.argument("files", nargs=-1, metavar="[PATH...]")
@click.option("--since", metavar="REF", help="Only what changed after this commit. Default: the first job.")
@click.option("-k", "patterns", multiple=True, metavar="PATTERN", help="Only the cases that match. May be repeated.")
@click.option("--threshold", multiple=True, metavar="[METRIC=]PCT", help="The smallest step or creep that counts.")
@click.option("--required-n", metavar="N", help="Trials needed to use a value. Default: 5.")
@click.option("--json", "json_path", metavar="FILE", help="Write the steps and creep as JSON; - is stdout.")
@storing
def command(
    files: tuple[str, ...], since: str | None, patterns: tuple[str, ...], json_path: str | None, **flags: object
) -> None:
    """Find the commits where benchmarks stepped, and those that creep.

    It reads the store or, with PATH, files and folders of results.
    """
    from regress.formats.native import history as history_json
    from regress.git import Git
    from regress.judge.history.trends import trends
    from regress.pipeline.history import jobs_of
    from regress.report.terminal import history
    from regress.store.ancestry import subjects_of

    if files and flags["baselines"]:
        raise click.UsageError("Give PATH or --baselines, not both.")
    options, settings = configure(flags)
    check_writable(json_path, inputs=files)
    git = Git.around(Path.cwd(), os.environ)
    jobs = _narrowed(jobs_of(files, options.baselines, git), patterns)
    found = trends(jobs, settings, _place_of(since, jobs, git) if since else 0)
    say(history.render(found, subjects_of(jobs, git) if found.steps else {}), to_stderr=json_path == STDOUT)
    if json_path is not None:
        write(json_path, history_json.dumps(found))


def _narrowed(jobs: list[Run], patterns: Sequence[str]) -> list[Run]:
    from dataclasses import replace

    from regress.model.key import select

    if not patterns:
        return jobs
    wanted = set(select({row.key for job in jobs for row in job.rows}, patterns))
    if not wanted:
        raise RegressError(f"No benchmark matches -k {' or '.join(patterns)}. Leave -k out to see them all.")
    return [replace(job, rows=tuple(row for row in job.rows if row.key in wanted)) for job in jobs]


def _place_of(ref: str, jobs: Sequence[Run], git: Git | None) -> int:
    """The last job of that commit, or else of its nearest measured ancestor."""
    places = {job.origin.commit: place for place, job in enumerate(jobs) if job.origin.commit}
    if git and (commit := git.resolve(ref)):
        ancestors = (git.answer("rev-list", "--first-parent", commit) or "").split()
        return next((places[each] for each in ancestors if each in places), 0)
    named = [place for commit, place in places.items() if len(ref) >= 4 and commit.startswith(ref.lower())]
    if len(named) != 1:
        raise RegressError(
            f"--since {ref} names {'several commits' if named else 'no commit of this repository or history'}. "
            "Give a tag, a branch or a longer hash; `regress baseline list` shows the stored ones."
        )
    return named[0]
