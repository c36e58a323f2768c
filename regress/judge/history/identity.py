"""Which case is which over several merges.

One comparison has to guess that a new case is a removed one under another name. The stored runs in between know more:
a rename takes the old name away and brings the new one in the same step.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Final

from regress.judge.outcome import conclude
from regress.model.key import CaseId, Key, Selection
from regress.model.notes import ONLY_IN_BASE, RENAMED, Note
from regress.model.report import Report, Result
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.model.suite_diff import moved_cases, similar_cases

_UNRELATED: Final = Note("unrelated", "An earlier merge added this case, so it is no removed one under a new name.")


@dataclass
class Identities:
    renamed: dict[CaseId, CaseId] = field(default_factory=dict)  #: Head's name for each former one.
    added: set[CaseId] = field(default_factory=set)  #: They are known to continue no earlier case.
    removed: set[CaseId] = field(default_factory=set)  #: They went in a step that brought no case in their place.

    def key(self, key: Key) -> Key:
        """The row's key in head."""
        return self.renamed.get(key.case, key.case).key(key.metric)

    def record(self, new: set[CaseId], gone: set[CaseId], unrelated: Collection[CaseId] = ()) -> None:
        """Add one step. Its run compared the `unrelated` cases with nothing, so they were not renamed."""
        former = moved_cases(new - {*unrelated}, gone)
        former |= similar_cases(new - {*unrelated, *former}, gone - {*former.values()})
        later = {old: case for case, old in former.items()}
        earlier = {old: later.get(case, case) for old, case in self.renamed.items() if old not in new}
        self.renamed = earlier | later
        new, gone = new - former.keys(), gone - later.keys()
        self.added = {later.get(case, case) for case in self.added} | (new & {*unrelated} if gone else new)
        self.removed |= set() if new else gone


def identities(runs: Iterable[Run], report: Report) -> Identities:
    """`runs` are oldest first, and lead up to the report's head. A run says nothing of a case that it left out."""
    found, known, covered = Identities(), set[CaseId](), list[Selection]()

    def new_among(cases: set[CaseId]) -> set[CaseId]:
        return {case for case in cases - known if any(each.match(case.key()) for each in covered)}

    for run in runs:
        keys = [*run.by_key(), *run.unaffected]
        cases, selection = {key.case for key in keys}, Selection(run.selection, run.excluded, keys)
        gone = set() if run.problems else {case for case in known - cases if selection.match(case.key())}
        compared = {row.key.case for row in run.rows if row.ratio or row.refusal or _was_paired(row)}
        found.record(new_among(cases), gone, cases - compared if any(row.ratio for row in run.rows) else ())
        known = (known | cases) - gone
        covered += [] if run.problems else [selection]
    cases = {each.key.case for each in report.results if not _is_removed(each)}
    found.record(new_among(cases), known - cases)
    return found


def without_false_pairs(report: Report, found: Identities, settings: Settings) -> Report:
    """What the merges in between passed as new or as removed is just that."""

    def judge(result: Result) -> Result:
        if result.key.case in found.added and _was_paired(result) and result.head is not None:
            new = Result(result.key, "new", result.unit, result.better, result.gated, caveats=(_UNRELATED,))
            facts = replace(new, head=result.head, n_head=result.n_head, evidence=result.evidence)
            return replace(facts, required_n=result.required_n, publishable=result.publishable)
        if result.key.case in found.removed and result.verdict == "missing" and result.lost:
            return replace(result, lost=False, caveats=())
        return result

    results = tuple(map(judge, report.results))
    if results == report.results:
        return report
    outcome, gate = conclude(results, bool(report.problems), settings, may_lack_baseline=False)
    return replace(report, outcome=outcome, gate=gate, results=results)


def without_false_ratios(run: Run, report: Report) -> Run:
    """The trials of a false pair must not enter the history."""
    keys = {result.key for result in report.results if _UNRELATED in result.caveats}
    if not keys or run.base is None:
        return run
    refused = (Row(key, refusal=_UNRELATED) for key in keys)
    return replace(run, base=replace(run.base, rows=(*(row for row in run.base.rows if row.key not in keys), *refused)))


def _was_paired(each: Row | Result) -> bool:
    return any(note.code in (RENAMED, "moved") for note in each.caveats)


def _is_removed(result: Result) -> bool:
    return result.verdict == "missing" or any(note.code == ONLY_IN_BASE for note in result.caveats)
