"""Judges a run against earlier jobs, against the base side measured with it, or against its own references."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Final

from regress.judge import results
from regress.judge.acceptance import apply_acceptances
from regress.judge.base_side import BaseSide, absent_rows, gone_cases
from regress.judge.baseline.window import History
from regress.judge.comparability import mismatch
from regress.judge.coverage import broken_on_both, require_comparison, unmatched_patterns, with_possible_renames
from regress.judge.decision import decide
from regress.judge.evidence import RowEvidence, examine
from regress.judge.explain.changes import with_diagnostics
from regress.judge.kernels.gates import judge_kernels, unjudged_targets
from regress.judge.methods.reference import against_own
from regress.judge.outcome import JUDGED, conclude, settings_json, side_of
from regress.judge.reach import unaffected_results
from regress.judge.unfinished import nothing_finished, with_unfinished
from regress.model import renames
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.launches import COMPILES
from regress.model.metrics import metric_named
from regress.model.notes import BASE_FAILED, Note, unimportable_file
from regress.model.report import Report, Result, SideInfo
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.model.units import UNNAMED_METRICS

_NO_ROWS: Final = Note("no_cases", "Head holds no results. Check the suite, the files and any -k pattern.")
_NOTHING_JUDGED: Final = Note("nothing_judged", "No row could be judged. See the reason beside each.")
_NOTHING_SHARED: Final = Note(
    "nothing_judged", "The two sides have no row in common. Check that they name the same suite and benchmarks."
)
_OWN_REFERENCE: Final = Note("against_reference", "Each row is set against its own reference, which is shown as base.")


def compare(
    base: Sequence[Run], head: Run, settings: Settings, *, stored: bool = False, base_commit: str | None = None
) -> Report:
    """`base` is the jobs of a store, oldest first, or without `stored` the one run that a user gave.

    A store may hold nothing comparable yet. Two given sides of which no row can be judged are lost evidence.
    """
    stored = stored or len(base) != 1 or head.base is not None
    head, failures = _without_base_failures(head)
    measured = renames.like(head, [head.base])[0] if head.base else None
    if measured and measured.base:  # Head's side of the cases that only base declares.
        head = replace(head, rows=(*head.rows, *measured.base.rows))
    commit = (measured and measured.origin.commit) or base_commit
    side = BaseSide(renames.like(head, base), measured, commit, head.origin.key, stored)
    side, head = side.follow_renames(head, settings)
    rows, expected = _examine_all(side, head, settings, base_failed=bool(failures)), side.expected(settings)
    absent = _without_changed_units(list(absent_rows(expected.values(), head)), rows)
    found = with_diagnostics(rows, decide(rows, head, settings, keep_history=stored))
    found, kernels = judge_kernels(rows, found, base_was_measured=measured is not None)
    found = with_unfinished(rows, found)
    absent = [row for row in absent if row.key.metric != COMPILES]  # It is counted from cases, which say if they lack.
    found += [results.missing_result(row, settings) for row in absent]
    if absent and stored and side.newest:
        found = with_possible_renames(found, gone_cases(absent, head))
    found += unaffected_results(head, settings)
    broken = broken_on_both(head, side.newest)
    problems = tuple(note for note in head.problems if note not in broken)
    problems = problems or _nothing_judged(rows, found, head, stored and not broken)
    problems = problems or (() if head.origin.shard else unjudged_targets(found))
    if head.unaffected and not rows and not problems:  # Base was wanted for the cases that head may have removed.
        problems, failures = failures, ()
    found = apply_acceptances(found, head, settings)
    unmatched = unmatched_patterns([*(row.key for row in head.rows), *expected, *head.unaffected], head, settings)
    excused = (Note(note.code, f"On both commits, {note.message}") for note in broken)
    caveats = (*failures, *excused, *head.caveats, *_of_base(base, head), *unmatched)
    first_run = stored and head.base is None and not failures
    problems = problems or nothing_finished(found, head, may_lack_baseline=first_run)
    outcome, gate = conclude(found, bool(problems), settings, may_lack_baseline=first_run)
    old = _base_info(base, head, rows) if rows or not head.unaffected else SideInfo(Origin(commit))
    return Report(
        outcome, gate, old, side_of(head), tuple(found), settings_json(settings), problems, caveats, kernels=kernels
    )


def against_reference(run: Run, settings: Settings) -> Report:
    if not any(row.reference for row in run.rows):
        raise RegressError("The file holds no reference timings to set it against. Give two sides: BASE and HEAD.")
    rows = [against_own(row, settings) for row in run.rows]
    found = apply_acceptances(decide(rows, run, settings, keep_history=False), run, settings)
    problems = run.problems or _nothing_judged(rows, found, run, stored=False)
    outcome, gate = conclude(found, bool(problems), settings, may_lack_baseline=False)
    caveats = (_OWN_REFERENCE, *run.caveats, *unmatched_patterns([row.key for row in run.rows], run, settings))
    return Report(outcome, gate, SideInfo(), side_of(run), tuple(found), settings_json(settings), problems, caveats)


def _without_base_failures(head: Run) -> tuple[Run, tuple[Note, ...]]:
    """Takes out the notes that base failed, which are a problem or a caveat by what is left to compare."""
    failures = tuple(note for note in (*head.problems, *head.caveats) if note.code == BASE_FAILED)
    if failures:
        head = replace(head, problems=_others(head.problems), caveats=_others(head.caveats))
    return head, failures


def _others(notes: Iterable[Note]) -> tuple[Note, ...]:
    return tuple(note for note in notes if note.code != BASE_FAILED)


def _examine_all(base: BaseSide, head: Run, settings: Settings, *, base_failed: bool) -> list[RowEvidence]:
    """Where base was to be measured, stored jobs answer for it only if they hold its own commit."""
    history, base_rows = History(base.jobs, settings, head), base.measured.by_key() if base.measured else {}
    stored_keys = {row.key for job in base.own_jobs for row in job.rows}
    found = []
    for row in head.rows:
        store_answers = row.key in stored_keys or not (base.measured or base_failed)
        evidence = examine(row, base_rows.get(row.key), history, settings, head.origin.shared_runner, store_answers)
        require_comparison(evidence, knows_base=row.key in stored_keys or row.key in base_rows, base_failed=base_failed)
        found.append(evidence)
    return found


def _without_changed_units(absent: list[Row], rows: Sequence[RowEvidence]) -> list[Row]:
    """Where a format names the metric by its unit, a change of unit looks like one row gone and one new: refuse it."""
    gone = {row.key.case: row for row in absent if row.key.metric in UNNAMED_METRICS}
    matched = set()
    for evidence in rows:
        is_new = evidence.row.key.metric in UNNAMED_METRICS and not (evidence.is_tested or evidence.refusal)
        if is_new and (old := gone.pop(evidence.row.key.case, None)) and old.unit != evidence.row.unit:
            evidence.refusal = mismatch(old, evidence.row)
            matched.add(old.key)
    return [row for row in absent if row.key not in matched]


def _nothing_judged(rows: Sequence[RowEvidence], found: Sequence[Result], head: Run, stored: bool) -> tuple[Note, ...]:
    if head.unaffected:
        return ()
    if not rows:
        return () if head.origin.shard and not found else (_NO_ROWS,)
    if timed := [evidence for evidence in rows if not metric_named(evidence.row.key.metric).exact]:
        # Counts of kernels come free with a measurement, and cannot stand in for it.
        rows, found = timed, [result for result in found if result.gated or not metric_named(result.key.metric).exact]
    if any(result.verdict in JUDGED or result.lost for result in found):
        return ()
    two_sides = head.base is not None and head.base.rows and not head.origin.shard
    if stored and not two_sides and any(evidence.is_sound for evidence in rows):
        return ()
    if head.origin.shard and all(each.head_refusal and each.head_refusal.code == "declined" for each in rows):
        return ()  # Other shards may have measured something.
    return (_NOTHING_JUDGED if any(evidence.refusal for evidence in rows) else _NOTHING_SHARED,)


def _of_base(base: Sequence[Run], head: Run) -> list[Note]:
    """What the other side has to say. That its own base failed is of no concern here."""
    sides = [*base[-1:], *([head.base] if head.base else [])]
    said = {unimportable_file(note) for note in head.problems} - {None}
    problems = [note for side in sides for note in _others(side.problems) if unimportable_file(note) not in said]
    notes = [Note(note.code, f"In base: {note.message}") for note in problems]
    return notes + [note for side in sides for note in _others(side.caveats) if note not in head.caveats]


def _base_info(base: Sequence[Run], head: Run, rows: Sequence[RowEvidence]) -> SideInfo:
    if head.base is not None and (not base or any(evidence.live for evidence in rows)):
        return side_of(head.base)
    if not base:
        return SideInfo()
    return side_of(base[-1], max([1, *(len(evidence.window.rows) for evidence in rows)]))
