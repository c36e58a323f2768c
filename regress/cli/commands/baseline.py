"""`regress baseline`: save, list and prune stored runs."""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regress.cli.flags import configure, storing
from regress.git import Git
from regress.model.errors import RegressError
from regress.model.notes import FAILURE_CODES
from regress.model.run import Run
from regress.model.words import counted
from regress.pipeline.origin import job_key
from regress.report.escape import for_log, plain
from regress.report.terminal.columns import Column, align

if TYPE_CHECKING:
    from regress.store.file_names import Entry
    from regress.store.store import Store


@click.group("baseline")
def command() -> None:
    """Save, list and prune stored runs."""


@command.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--commit", metavar="SHA", help="The commit that was measured.  [default: the run's, else HEAD]")
@storing
def save(files: tuple[str, ...], commit: str | None, **flags: object) -> None:
    """Store result files of any readable format.

    A github-action-benchmark data.js or an asv results folder is stored commit by commit.
    """
    from regress.store.commits import at_commits, full_commit, join_files

    with _open_store(flags) as (store, git):
        runs = [run for name in files for run in _read(name, one_commit=bool(commit))]
        if key := job_key(os.environ):
            runs = [replace(run, origin=replace(run.origin, key=key)) for run in runs]
        runs = join_files(at_commits(runs, git, full_commit(commit, git) if commit else None))
        saved = store.save_all(runs)
    for run, is_new in zip(runs, saved, strict=True):
        rows = counted(len(run.rows), "row") + (f" at {_commit(run)}" if run.origin.commit else "")
        click.echo(f"Saved {rows} in {store.name}." if is_new else f"Already in {store.name}: {rows}.")
    for warning in _warnings([run for run, is_new in zip(runs, saved, strict=True) if is_new], git):
        click.echo(f"regress: warning: {warning}", err=True)


@command.command("list")
@storing
def list_(**flags: object) -> None:
    """Show the stored runs, oldest first."""
    with _open_store(flags) as (store, git):
        entries, elsewhere = _in_order(store, git)
        lines = []
        for start in range(0, len(entries), 100):  # A large store does not fit in memory.
            batch = entries[start : start + 100]
            lines += [_line(run, entry in elsewhere) for entry, run in zip(batch, store.load(batch), strict=True)]
    if not lines:
        click.echo(f"No runs in {store.name} yet. Store one with `regress baseline save FILE`.")
        return
    titles = ("Commit", "Measured", "Key", "Rows", "Format", "Machine", "Notes")
    columns = [Column(title, [plain(line[n]) for line in lines], title == "Rows") for n, title in enumerate(titles)]
    click.echo(for_log("\n".join(align(columns))))


@command.command()
@click.option(
    "--keep",
    type=click.IntRange(min=0),
    default=1000,
    show_default=True,
    metavar="N",
    help="Runs to keep for each key and set of suites on each kind of machine.",
)
@click.option("--dry-run", is_flag=True, help="Name the files and remove nothing.")
@storing
def prune(keep: int, dry_run: bool, **flags: object) -> None:
    """Remove all but the newest runs."""
    from regress.store.store import surplus

    with _open_store(flags) as (store, git):
        entries, elsewhere = _in_order(store, git)
        # Runs of other branches are counted apart, so that they cannot push out this branch's baseline.
        old = surplus([entry for entry in entries if entry not in elsewhere], keep) + surplus(sorted(elsewhere), keep)
        if dry_run:
            for entry in old:
                click.echo(store.files.place(entry.path))
        else:
            store.remove(old)
    verb = "Would remove" if dry_run else "Removed"
    click.echo(f"{verb} {counted(len(old), 'run')} from {store.name}, leaving {len(entries) - len(old)}.")


@contextmanager
def _open_store(flags: Mapping[str, object]) -> Iterator[tuple[Store, Git | None]]:
    from regress.store.opening import open_store

    options, _ = configure(flags)
    with open_store(options.baselines, Path.cwd(), os.environ) as store:
        yield store, Git.around(Path.cwd(), os.environ)


def _read(name: str, one_commit: bool) -> list[Run]:
    from regress.formats.registry import read_history

    runs = read_history([name], Path.cwd())
    if any(run.unaffected for run in runs):
        raise RegressError(f"{name} lacks the cases that its change did not reach. Measure again, with --all.")
    if not runs or not all(run.rows for run in runs):
        raise RegressError(f"{name} holds a run with no rows, so nothing was saved. Measure again, or leave it out.")
    if one_commit and len(commits := {run.origin.commit for run in runs} - {None}) > 1:
        raise RegressError(f"{name} holds {len(commits)} commits. Leave out --commit to store each under its own.")
    return runs


def _warnings(runs: Sequence[Run], git: Git | None) -> Iterator[str]:
    yield from {note.message for run in runs for note in run.caveats if note.code == "suites_share_names"}
    if dirty := sum(run.origin.dirty for run in runs):
        yield f"{counted(dirty, 'run')} measured uncommitted changes, and will stand for the commit all the same."
    if failed := sum(bool(row.refusal and row.refusal.code in FAILURE_CODES) for run in runs for row in run.rows):
        yield f"{counted(failed, 'row')} failed and will give no baseline. `regress show FILE` has the reasons."
    commits = {run.origin.commit for run in runs if run.origin.commit}
    if git and (unknown := sum(git.resolve(commit) is None for commit in commits)):
        yield (
            f"this clone lacks {counted(unknown, 'commit')} just saved. Runs at known ancestors are preferred; "
            "fetch the history, or name a commit with --commit."
        )


def _in_order(store: Store, git: Git | None) -> tuple[list[Entry], set[Entry]]:
    from regress.store.ancestry import lineage

    found = lineage(store, git, None)
    return list(heapq.merge(found.ancestors, found.unplaced, found.elsewhere)), set(found.elsewhere)


def _line(run: Run, elsewhere: bool) -> tuple[str, ...]:
    origin, shard = run.origin, run.origin.shard
    machines = {
        hardware.get("gpu") or hardware.get("cpu", "") for hardware in (r.environment.hardware for r in run.rows)
    }
    refused = sum(row.refusal is not None for row in run.rows)
    accepted = counted(len(run.accepted), "case") if len(run.accepted) > 3 else " ".join(run.accepted)
    notes = (
        f"shard {shard.index}/{shard.count}" if shard else "",
        f"{refused} refused" if refused else "",
        f"accepted {accepted}" if run.accepted else "",
        "uncommitted changes" if origin.dirty else "",
        "not on this branch" if elsewhere else "",
    )
    machine = ", ".join(sorted(machines - {""}))
    remarks = ", ".join(filter(None, notes))
    return _commit(run), origin.created or "", origin.key or "", str(len(run.rows)), run.format, machine, remarks


def _commit(run: Run) -> str:
    return plain(run.origin.commit or "")[:12]
