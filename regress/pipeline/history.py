"""Reads a history of jobs, for `regress history` and for the dashboards of the command line and the Action."""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, TypeVar

from regress.formats.registry import read_history
from regress.git import Git
from regress.judge.history.series import Timeline, timeline_of
from regress.judge.history.trends import trends_of
from regress.model.commit_names import is_hash, may_be_hash
from regress.model.errors import RegressError
from regress.model.run import Run
from regress.model.settings import Settings
from regress.model.trends import CommitLog
from regress.report.dashboard import site
from regress.store.ancestry import lineage, subjects_of
from regress.store.file_names import Entry
from regress.store.opening import open_store
from regress.store.select import as_jobs
from regress.store.store import Store

#: Files read from a store at once. A branch store pays a round trip for each batch, and memory grows with its size.
_BATCH: Final = 50

_T = TypeVar("_T")


@dataclass(frozen=True)
class History:
    timeline: Timeline
    git: Git | None  #: Knows the commits, if any repository does.
    tip: str = "HEAD"

    def log(self, refs: str | None = None) -> CommitLog:
        """`refs` is a listing from `git ls-remote`, for a clone that lacks them."""
        names = [job.origin.commit for job in self.timeline.jobs if job.origin.commit]
        bases = {ratio.base for series in self.timeline.series for _, ratio in series.ratios}
        line = _first_parents(self.git, self.tip)
        origins = [job.origin for job in self.timeline.jobs]
        stored = {each.commit: each.subject for each in origins if each.commit and each.subject}
        branches = {each.branch: each.commit for each in origins if each.commit and each.branch}
        if self.git is None or not line:
            return CommitLog(subjects=stored, branches=branches)
        listing = refs or self.git.answer("show-ref", "--dereference") or ""
        depths = _depths(names, line)
        subjects = subjects_of(self.timeline.jobs, self.git)
        return CommitLog(
            subjects={
                name: subjects.get(line[depths[name]] if name in depths else name, stored.get(name, ""))
                for name in names
            },
            depths=_depths(bases, line) | depths,
            nearest=_nearest(self.git, self.tip, {line[depth]: name for name, depth in depths.items()}, depths),
            tags=_refs(listing, "refs/tags/"),
            branches=branches | _branches(listing),
        )

    def job_of(self, ref: str) -> int:
        """The last job of that commit, or else of its nearest measured ancestor."""
        places = {job.origin.commit: place for place, job in enumerate(self.timeline.jobs) if job.origin.commit}
        if ref in places:
            return places[ref]
        if line := _first_parents(self.git, ref):
            depths = _depths(places, line)
            return places[max(depths, key=depths.__getitem__)] if depths else 0
        named = [
            place
            for commit, place in places.items()
            if len(ref) >= 4 and is_hash(commit) and commit.startswith(ref.lower())
        ]
        if len(named) != 1:
            raise RegressError(
                f"--since {ref} names {'several commits' if named else 'no commit of this repository or history'}. "
                "Give a tag, a branch or a longer hash; `regress baseline list` shows the stored ones."
            )
        return named[0]


def open_history(files: Sequence[str], baselines: str, settings: Settings, k: Sequence[str] = ()) -> History:
    """The jobs of `files`, or without any those of the store, with only the cases that match `k`."""
    git = Git.around(Path.cwd(), os.environ)
    if files:
        jobs = _in_commit_order(read_history(files, Path.cwd()), git)
        history = History(timeline_of(jobs, settings, k), git)
    else:
        with open_store(baselines, Path.cwd(), os.environ) as store:
            history = stored_history(store, git, None, settings, k)
            if not history.timeline.jobs:
                raise RegressError(
                    f"{store.name} holds no run of this branch. Store one with `regress baseline save FILE`, "
                    "or name the store with --baselines."
                )
    if k and not history.timeline.series:
        raise RegressError(f"No benchmark matches -k {' or '.join(k)}. Leave -k out to see them all.")
    return history


def stored_history(
    store: Store, git: Git | None, commit: str | None, settings: Settings, k: Sequence[str] = ()
) -> History:
    """Every job up to `commit` in ancestry order. Jobs of commits that the clone lacks are placed by their time."""
    found = lineage(store, git, commit)
    jobs = _load_jobs(store, list(heapq.merge(found.ancestors, found.unplaced)))
    return History(timeline_of(jobs, settings, k), store.history or git, commit or "HEAD")


def build_site(
    history: History, settings: Settings, server: str, repository: str | None, refs: str | None = None
) -> dict[str, bytes]:
    """The dashboard's files, by path."""
    log = history.log(refs)
    found = trends_of(history.timeline, settings, log)
    return site.build(history.timeline, found, log, server=server, repository=repository)


def _load_jobs(store: Store, entries: Sequence[Entry]) -> Iterator[Run]:
    """A batch never splits a commit, nor runs without one, so the shards of a job are joined."""
    batch: list[Entry] = []
    for siblings in _by_commit(entries, [entry.commit for entry in entries]):
        batch += siblings
        if len(batch) >= _BATCH and siblings[0].commit:
            yield from as_jobs(store.load(batch))
            batch = []
    yield from as_jobs(store.load(batch))


def _by_commit(items: Sequence[_T], commits: Sequence[str | None]) -> list[list[_T]]:
    """Each commit stands where it was first measured, so a late re-run of an old one is not the newest."""
    groups: dict[object, list[_T]] = {}
    for place, (item, commit) in enumerate(zip(items, commits, strict=True)):
        groups.setdefault(commit or place, []).append(item)
    return list(groups.values())


def _in_commit_order(jobs: Sequence[Run], git: Git | None) -> list[Run]:
    """By ancestry where the repository has every commit, and else by time."""
    commits = [job.origin.commit for job in jobs]
    depths = _depths(filter(None, commits), _first_parents(git, "HEAD"))
    if all(commit in depths for commit in commits):
        return sorted(jobs, key=lambda job: depths[job.origin.commit or ""])
    return [job for siblings in _by_commit(jobs, commits) for job in siblings]


def _first_parents(git: Git | None, ref: str) -> list[str]:
    """Oldest first. Empty if there is no such commit."""
    tip = git.resolve(ref) if git else None
    return git.run("rev-list", "--first-parent", "--reverse", tip, "--").split() if git and tip else []


def _depths(names: Iterable[str], line: Sequence[str]) -> dict[str, int]:
    """The place in `line` of each name that is one of its hashes, or the start of one."""
    hashes = set(filter(may_be_hash, names))
    lengths = set(map(len, hashes))
    return {commit[:size]: depth for size in lengths for depth, commit in enumerate(line) if commit[:size] in hashes}


def _nearest(git: Git, tip: str, measured: Mapping[str, str], depths: Mapping[str, int]) -> dict[str, str]:
    """`measured` gives the names of measured commits by their full hashes."""
    if not measured:
        return {}
    oldest = min(measured, key=lambda commit: depths[measured[commit]])
    nearest = dict(measured)
    for line in git.run(
        "rev-list",
        "--parents",
        "--topo-order",
        "--reverse",
        tip,
        "--tags",
        "--branches",
        "--remotes",
        f"^{oldest}",
        "--",
    ).splitlines():
        commit, *parents = line.split()
        if commit not in measured and (found := [nearest[parent] for parent in parents if parent in nearest]):
            nearest[commit] = max(found, key=depths.__getitem__)
    return nearest


def _branches(listing: str) -> dict[str, str]:
    """A remote's branch goes by `origin/main`, and by `main` unless the clone has one of its own."""
    remote = _refs(listing, "refs/remotes/")
    return _refs(listing, "refs/remotes/origin/") | remote | _refs(listing, "refs/heads/")


def _refs(listing: str, prefix: str) -> dict[str, str]:
    """An annotated tag is listed twice, and its second line, marked `^{}`, has the commit."""
    lines = [line.split(maxsplit=1) for line in listing.splitlines()]
    return {ref.removeprefix(prefix).removesuffix("^{}"): commit for commit, ref in lines if ref.startswith(prefix)}
