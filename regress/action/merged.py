"""A run on the default branch: its base if it is scheduled, what was accepted since, and whose commit regressed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Final, NamedTuple

from regress.action import acceptance
from regress.action.runtime.event import Event
from regress.action.runtime.step import Step
from regress.action.workspace import Workspace
from regress.judge import follow_up
from regress.judge.acceptance import Grant, apply_grants, findings, is_accepted
from regress.judge.history.identity import Identities, identities, without_false_pairs
from regress.judge.history.moves import Places, moves_of
from regress.judge.standing import Change, is_news, is_within, still_standing
from regress.model.bisection import Culprit
from regress.model.errors import RegressError
from regress.model.key import Patterns
from regress.model.notes import Note
from regress.model.report import Report
from regress.model.run import FollowUp, Run
from regress.model.settings import Acceptance, Settings
from regress.pipeline.bisect.job import bisect
from regress.pipeline.redaction import errors_redacted
from regress.pipeline.request import INTERRUPTED, CheckRequest
from regress.progress import Progress
from regress.publish.github import pulls
from regress.publish.github.client import GitHubError
from regress.report.terminal import bisection as bisection_text
from regress.store.file_names import Entry, key_hash
from regress.store.store import Store

_BATCH: Final = 20
_MOST_COMMITS: Final = 20  #: Each costs a request.
_MOST_RUNS: Final = 100  #: Read again by each run while an issue is open.


class Past:
    """The commits up to head, and the stored runs of this job's key among them."""

    def __init__(self, store: Store, checkout: Workspace, key: str | None) -> None:
        self._store, self._checkout, self._key = store, checkout, key
        self._git = store.history or checkout.git
        self._runs: dict[str, list[Run]] = {}

    def checkpoint(self) -> str:
        """The commit of the last scheduled run that passed. Before any, the newest stored one without a regression."""
        if commit := self.last_scheduled.checkpoint:
            return commit
        runs = self._load(self._entries[::-1])
        sound = (run.origin.commit for run in runs if not run.follow_up.regressed and not run.origin.dirty)
        return next((commit for commit in sound if commit in self._places), None) or self._checkout.head

    @cached_property
    def last_scheduled(self) -> FollowUp:
        found = (run.follow_up for run in self._load(self._entries[::-1]))
        return next((each for each in found if each.checkpoint in self._places), FollowUp())

    def commits(self, base: str) -> list[str]:
        """From `base` to head, by first parents."""
        later = self._git.run("rev-list", "--first-parent", "--reverse", f"{base}..{self._checkout.head}", "--")
        return [base, *later.split()]

    def span(self, base: str) -> list[str]:
        """`base` and all that head has beyond it, oldest first."""
        later = self._git.run("rev-list", "--topo-order", "--reverse", f"{base}..{self._checkout.head}", "--")
        return [base, *later.split()]

    def identities(self, base: str, report: Report) -> Identities:
        return identities(self._runs_from(base), report)

    def accepted_since(self, base: str, report: Report, settings: Settings) -> Grant:
        return follow_up.accepted_since(self._named_runs(base, report), self._places, base, report, settings)

    def regressed_since(self, base: str, report: Report) -> dict[str, float]:
        """The regressions of the last scheduled run, and of all runs after `base`, with their sizes."""
        runs = (run for run in self._named_runs(base, report) if run.origin.commit != base)
        return dict.fromkeys(self.last_scheduled.regressed, 0.0) | follow_up.regressed_in(runs)

    def without_spent(self, base: str, settings: Settings, left_at: Callable[[str], Settings]) -> Settings:
        """Without the `accept` entries that a run after `base` used up. They would excuse later regressions too.

        `left_at` gives the settings without what has lapsed at a commit.
        """
        spent: list[Acceptance] = []
        for run in self._runs_from(base) if settings.accept else ():
            if run.origin.commit and run.origin.commit != base and (used := follow_up.used_entries(run, settings)):
                self._checkout.obtain(run.origin.commit)
                left = left_at(run.origin.commit).accept
                spent += [entry for entry in used if entry not in left]
        return replace(settings, accept=tuple(entry for entry in settings.accept if entry not in spent))

    def without_accepted(self, base: str, report: Report, culprits: Sequence[Culprit]) -> list[Culprit]:
        """Without the rows that were accepted by the run which first measured the culprit's commit."""
        left = list(culprits)
        for run in self._named_runs(base, report) if culprits else ():
            if run.accepted and not run.follow_up.checkpoint:
                bases = [row.ratio.base for row in run.rows if row.ratio and row.ratio.base in self._places]
                start = next(iter([*bases, *self._git.parents(run.origin.commit or "")]), base)
                brought = self._git.run("rev-list", f"{start}..{run.origin.commit}", "--").split()
                left = [_without(each, Patterns(run.accepted)) if each.commit in brought else each for each in left]
        return [each for each in left if each.report.results]

    def told_since(self, base: str, report: Report) -> set[str]:
        """The rows of which a run after `base` has told somebody."""
        runs = self._named_runs(base, report)
        return {row for run in runs if run.origin.commit != base for row in run.follow_up.told}

    def still_standing(
        self, known: Sequence[Change], fresh: Sequence[Change], base: str, report: Report, settings: Settings
    ) -> list[Change]:
        """What is left of the changes that an issue knows and of this run's, under head's names."""
        if not known and not fresh:
            return []
        start, commits = self._start(known, base), self.span(base)
        found, replaced = self.identities(start, report), {change.key for change in fresh}
        known = [change._replace(key=found.key(change.key)) for change in known]
        changes = [*(each for each in known if each.key not in replaced or not is_within(each, commits)), *fresh]
        later = self._later_runs()
        places = {**self._places, **{run.origin.commit: len(self._places) + n for n, run in enumerate(later)}}
        moves = moves_of([*self._named_runs(start, report), *later], places, start, settings)
        return still_standing(changes, report, commits, moves, places)

    def _later_runs(self) -> list[Run]:
        """Those of the pushes that followed head, and whose jobs ended before this one."""
        self._store.refresh()
        runs = self._load([each for each in self._stored() if each.commit not in self._places][-_BATCH:])
        after = {row.ratio.base: run for run in runs if not run.follow_up.checkpoint for row in run.rows if row.ratio}
        later, commit = [], self._checkout.head
        while run := after.pop(commit, None):
            later.append(run)
            commit = run.origin.commit or ""
        return later

    def _start(self, changes: Sequence[Change], base: str) -> str:
        """The commit from which the stored runs bear on `changes`, and on a run against `base`."""
        places = self._places
        limit = places[self._entries[-_MOST_RUNS].commit] if len(self._entries) > _MOST_RUNS else 0
        goods = (change.good for change in changes if places.get(change.good, -1) >= limit)
        return min([base, *goods], key=lambda commit: places.get(commit, -1))

    def _named_runs(self, base: str, report: Report) -> list[Run]:
        found = self.identities(base, report)
        return [follow_up.with_head_names(run, found) for run in self._runs_from(base)]

    def _runs_from(self, base: str) -> list[Run]:
        if base not in self._runs:
            commits = set(self.span(base))
            self._runs[base] = list(self._load([entry for entry in self._entries if entry.commit in commits]))
        return self._runs[base]

    def _stored(self) -> list[Entry]:
        return [entry for entry in self._store.entries() if entry.key == key_hash(self._key)]

    @cached_property
    def _entries(self) -> list[Entry]:
        """Oldest first. A `git pull` that is pushed leaves the branch's earlier commits behind a second parent."""
        ancestors = (each for each in self._stored() if each.commit in self._places)
        return sorted(ancestors, key=lambda entry: (self._places[entry.commit], entry))

    @cached_property
    def _places(self) -> Places:
        """In the order in which commits reached the branch. Of a merge's parents, it had the one with a run first."""
        listing = self._git.run("rev-list", "--parents", self._checkout.head, "--").splitlines()
        parents = {commit: others for commit, *others in map(str.split, listing)}
        stored = {entry.commit for entry in self._stored()}
        places: dict[str | None, int] = {}
        path = [self._checkout.head]
        while path:
            if waiting := [each for each in parents[path[-1]] if each not in places]:
                path.append(max(waiting, key=stored.__contains__))
            else:
                places[path.pop()] = len(places)
        return places

    def _load(self, entries: Sequence[Entry]) -> Iterator[Run]:
        for start in range(0, len(entries), _BATCH):
            yield from self._store.load(entries[start : start + _BATCH])


def _without(culprit: Culprit, accepted: Patterns) -> Culprit:
    results = tuple(result for result in culprit.report.results if not accepted.match(result.key))
    return replace(culprit, report=replace(culprit.report, results=results))


class Reviewed(NamedTuple):
    report: Report
    culprits: Sequence[Culprit]


def review(step: Step, request: CheckRequest, past: Past, base: str, report: Report) -> Reviewed:
    """The verdict of a run on the default branch, and the commits to blame for it.

    A scheduled run spans many merges. What was accepted in any of them is excused, at the size that it had.
    """
    commits, settings = past.commits(base), request.settings
    if step.event.kind == "main":
        culprits, notes = _find_culprits(step, request, commits, report) if step.inputs.notify else ([], [])
        return Reviewed(replace(report, caveats=(*notes, *report.caveats)), culprits)
    report = without_false_pairs(report, past.identities(base, report), settings)
    if not request.options.base_ref:
        report = follow_up.hold_open(report, past.regressed_since(base, report), settings)
    grants = [past.accepted_since(base, report, settings)] if report.outcome in ("regressed", "lost") else []
    found, notes = _find_culprits(step, request, commits, apply_grants(report, grants, settings))
    labelled = [_accept_by_labels(step, each, settings) for each in past.without_accepted(base, report, found)]
    report = apply_grants(report, [*grants, *(grant for _, grant in labelled)], settings)
    if report.outcome == "regressed" and len(commits) > 1:
        rerun = "" if found else " and re-run the job of its merge"  # Only a culprit's pull request is looked up.
        advice = (
            f"Scheduled runs fail until this is mended or accepted. To accept it, add the label "
            f"{step.inputs.accept_label} to the pull request that brought it{rerun}, "
            "or add an accept entry to the settings."
        )
        notes.append(Note("not_accepted", advice))
    return Reviewed(replace(report, caveats=(*notes, *report.caveats)), [culprit for culprit, _ in labelled])


def _find_culprits(
    step: Step, request: CheckRequest, commits: Sequence[str], report: Report
) -> tuple[list[Culprit], list[Note]]:
    """The commits that brought the report's regressions, and what its reader should know of them."""
    regressed = follow_up.regressions(report)
    if not regressed or len(commits) < 2:
        return [], []
    if len(commits) == 2 or (step.event.kind == "main" and _is_one_pull(step, commits[1:])):
        own = tuple(each for each in regressed if is_news(each))
        is_certain = own and not (report.base.commits_behind and any(each.method != "paired" for each in own))
        found = [Culprit(commits[-1], commits[0], "", replace(report, results=own))] if is_certain else []
        return found, [bisection_text.culprit_note(each) for each in found if step.event.kind == "again"]
    if request.options.results or request.options.mode == "stored":
        advice = f"To find the commit, run: regress bisect {commits[0][:12]} {commits[-1][:12]}"
        return [], [Note("not_bisected", advice)]
    options = replace(request.options, k=tuple(dict.fromkeys(each.key.full_id for each in regressed)))
    request = replace(request, options=options, to_store=False)
    try:
        with step.runner.commands_stopped() as log, errors_redacted(request):
            bisection = bisect(replace(request, progress=Progress(log)), commits[0], commits[-1])
            log.write(bisection_text.render(bisection))
    except RegressError as error:  # The verdict stands without it.
        return [], [Note("not_bisected", f"The commit was not found: {step.runner.masked(str(error))}")]
    if INTERRUPTED in bisection.problems:
        raise KeyboardInterrupt
    return list(bisection.culprits), bisection_text.notes(bisection)


def _is_one_pull(step: Step, commits: Sequence[str]) -> bool:
    with suppress(GitHubError):
        if step.github and len(commits) <= _MOST_COMMITS:
            numbers = {tuple(pull.number for pull in pulls.merged_as(step.github, [each])) for each in commits}
            return len(numbers) == 1 and len(numbers.pop()) == 1
    return False


def _accept_by_labels(step: Step, culprit: Culprit, settings: Settings) -> tuple[Culprit, Grant]:
    """The culprit as a push of its commit would be judged, and what its pull request's label accepts of it."""
    pushed = replace(step, event=Event("main", {}))
    own = acceptance.apply_labels(pushed, culprit.commit, culprit.report, settings).report
    accepted = findings(replace(own, results=tuple(filter(is_accepted, own.results))))
    return replace(culprit, report=own), Grant([Acceptance("*", f"the label {step.inputs.accept_label}")], accepted)
