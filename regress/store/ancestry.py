"""Puts stored runs in the order of a commit's first-parent history."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from regress.git import Git
from regress.model.commit_names import may_be_hash
from regress.model.errors import RegressError
from regress.model.run import Run
from regress.store.file_names import HASH, Entry
from regress.store.store import Store


class Lineage(NamedTuple):
    """Each list is oldest first."""

    ancestors: list[Entry]  #: At the commit or before it.
    unplaced: list[Entry]  #: Without a commit, or at one that the repository does not have.
    elsewhere: list[Entry]  #: On another branch, or later.
    behind: Mapping[str | None, int]  #: For each ancestor's `commit`, how many commits back it lies.


def lineage(store: Store, git: Git | None, commit: str | None) -> Lineage:
    """Sort the store's runs by `commit`, or by HEAD. Without a repository, time stands in for ancestry."""
    entries = store.entries()
    tip = git.resolve(commit or "HEAD") if git and entries else None
    if git and entries and commit and tip is None:
        raise RegressError(f"{commit} is no commit of this repository. Fetch it, or name another.")
    if git is None or tip is None:
        return Lineage(entries, [], [], {})
    git = store.history or git
    line = git.run("rev-list", "--first-parent", "--reverse", tip, "--").split()
    places = _places(entries, line)
    strays = [entry for entry in entries if entry not in places]
    if strays and store.tracked_as:
        places |= _places_by_file(strays, git, store.tracked_as, line)
        strays = [entry for entry in strays if entry not in places]
    known = _places(strays, git.run("rev-list", "--all").split()) if strays else {}
    ancestors = sorted(places, key=lambda entry: (places[entry], entry))
    return Lineage(
        ancestors,
        [entry for entry in strays if entry not in known],
        [entry for entry in strays if entry in known],
        {entry.commit: len(line) - 1 - places[entry] for entry in ancestors},
    )


def subjects_of(jobs: Iterable[Run], git: Git | None) -> dict[str, str]:
    """The first line of each measured commit that this clone has."""
    commits = {job.origin.commit for job in jobs if job.origin.commit and HASH.fullmatch(job.origin.commit)}
    if git is None or not commits:
        return {}
    options = ("--no-walk", "--ignore-missing", "--no-show-signature", "--format=%H %s", "--stdin")
    log = git.attempt("log", *options, stdin="\n".join(commits).encode()).stdout.decode(errors="replace")
    return {line.partition(" ")[0]: line.partition(" ")[2] for line in log.split("\n")}


def _places(entries: Sequence[Entry], commits: Sequence[str]) -> dict[Entry, int]:
    lengths = {len(entry.commit) for entry in entries if entry.commit}
    index = {commit[:length]: place for length in lengths for place, commit in enumerate(commits)}
    return {entry: index[entry.commit] for entry in entries if entry.commit in index and may_be_hash(entry.commit)}


def _places_by_file(strays: Sequence[Entry], git: Git, folder: str, line: Sequence[str]) -> dict[Entry, int]:
    """Place a committed run at the commit that brought its file.

    Baselines are often refreshed in a pull request, and no merge leaves that branch on the first-parent line.
    """
    options = ("--first-parent", "-m", "--no-renames", "--diff-filter=A", "--name-only", "--no-show-signature")
    log = git.run("-c", "core.quotePath=false", "log", *options, "--format=%x00%H", line[-1], "--", folder)
    place = {commit: number for number, commit in enumerate(line)}
    added: dict[str, int] = {}
    for record in log.split("\0")[1:]:
        commit, *paths = record.splitlines()
        for path in paths:
            added.setdefault(path.removeprefix(f"{folder}/"), place[commit])
    committed = [entry for entry in strays if entry.path in added]
    unmerged = _places(committed, git.run("rev-list", "--all", f"^{line[-1]}", "--").split()) if committed else {}
    return {entry: added[entry.path] for entry in committed if entry not in unmerged}
