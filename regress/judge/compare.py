"""Judges a run against earlier jobs, against the base side measured with it, or against its own references."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from regress.judge import results
from regress.judge.baseline.window import History
from regress.judge.comparability import mismatch
from regress.judge.decision import decide
from regress.judge.evidence import RowEvidence, examine
from regress.judge.explain.changes import explained
from regress.judge.methods.reference import against_own
from regress.judge.outcome import JUDGED, conclude, settings_json, side_of
from regress.model.errors import RegressError
from regress.model.metrics import metric_named
from regress.model.notes import Note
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


def compare(base: Sequence[Run], head: Run, settings: Settings, *, stored: bool = False) -> Report:
    """`base` is the jobs of a store, oldest first, or without `stored` the one run that a user gave.

    A store may hold nothing comparable yet. Two given sides of which no row can be judged are lost evidence.
    """
    stored = stored or len(base) != 1 or head.base is not None
    history, base_rows = History(base, settings), head.base.by_key() if head.base else {}
    cases = [examine(row, base_rows.get(row.key), history, settings, head.origin.shared_runner) for row in head.rows]
    absent = _without_changed_units(list(_absent({**history.current(), **base_rows}.values(), head)), cases)
    found = explained(cases, decide(cases, head, settings, keep_history=stored))
    found += [results.missing(row, settings) for row in absent]
    problems = head.problems or _nothing_judged(cases, found, head, stored)
    caveats = (*head.caveats, *_of_base(base, head))
    outcome, gate = conclude(found, bool(problems), settings)
    old = _base_side(base, head, cases)
    return Report(outcome, gate, old, side_of(head), tuple(found), settings_json(settings), problems, caveats)


def against_reference(run: Run, settings: Settings) -> Report:
    if not any(row.reference for row in run.rows):
        raise RegressError("The file holds no reference timings to set it against. Give two sides: BASE and HEAD.")
    cases = [against_own(row, settings) for row in run.rows]
    found = decide(cases, run, settings, keep_history=False)
    problems = run.problems or _nothing_judged(cases, found, run, stored=False)
    outcome, gate = conclude(found, bool(problems), settings)
    caveats = (_OWN_REFERENCE, *run.caveats)
    return Report(outcome, gate, SideInfo(), side_of(run), tuple(found), settings_json(settings), problems, caveats)


def _absent(expected: Iterable[Row], head: Run) -> Iterator[Row]:
    """The rows that head was asked for and lacks. One shard cannot tell which those are without a selection."""
    if head.origin.shard and head.origin.shard.count > 1 and not head.selection:
        return
    present = {row.key for row in head.rows}
    failed = {row.key[:3] for row in head.rows if row.refusal}  # Its other metrics are not news.
    for row in expected:
        asked = row.key not in present and (not head.selection or any(map(row.key.matches, head.selection)))
        if asked and row.key[:3] not in failed:
            yield row


def _without_changed_units(absent: list[Row], cases: Sequence[RowEvidence]) -> list[Row]:
    """Where a format names the metric by its unit, a change of unit looks like one row gone and one new: refuse it."""
    gone = {row.key[:3]: row for row in absent if row.key.metric in UNNAMED_METRICS}
    matched = set()
    for case in cases if gone else ():
        is_new = not (case.is_tested or case.refusal) and case.row.key.metric in UNNAMED_METRICS
        if is_new and (old := gone.pop(case.row.key[:3], None)) and old.unit != case.row.unit:
            case.refusal = mismatch(old, case.row)
            matched.add(old.key)
    return [row for row in absent if row.key not in matched]


def _nothing_judged(cases: Sequence[RowEvidence], found: Sequence[Result], head: Run, stored: bool) -> tuple[Note, ...]:
    if not cases:
        return () if head.origin.shard and not found else (_NO_ROWS,)
    if timed := [case for case in cases if not metric_named(case.row.key.metric).exact]:
        # Counts of kernels come free with a measurement, and cannot stand in for it.
        cases, found = timed, [result for result in found if result.gated or not metric_named(result.key.metric).exact]
    if any(result.verdict in JUDGED or result.lost for result in found):
        return ()
    two_sides = head.base is not None and not head.origin.shard
    if stored and not two_sides and any(case.is_sound for case in cases):
        return ()
    if head.origin.shard and all(case.head_refusal and case.head_refusal.code == "declined" for case in cases):
        return ()  # Other shards may have measured something.
    return (_NOTHING_JUDGED if any(case.refusal for case in cases) else _NOTHING_SHARED,)


def _of_base(base: Sequence[Run], head: Run) -> list[Note]:
    sides = [*base[-1:], *([head.base] if head.base else [])]
    notes = [Note(note.code, f"In base: {note.message}") for side in sides for note in side.problems]
    return notes + [note for side in sides for note in side.caveats if note not in head.caveats]


def _base_side(base: Sequence[Run], head: Run, cases: Sequence[RowEvidence]) -> SideInfo:
    if head.base is not None and (not base or any(case.live for case in cases)):
        return side_of(head.base)
    if not base:
        return SideInfo()
    return side_of(base[-1], max([1, *(len(case.window.rows) for case in cases)]))
