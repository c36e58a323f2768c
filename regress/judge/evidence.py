"""Gathers what can be said of one row of head: its tests, or why there is none."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Final

from regress.judge.baseline.window import History, Window
from regress.judge.comparability import different_work
from regress.judge.methods.exact import exact_test
from regress.judge.methods.own_suites import own_suites_test
from regress.judge.methods.paired import paired_test, unpaired_test
from regress.judge.methods.welch import stored_finding
from regress.judge.publishability import count, is_lone, is_usable_lone, refusal_of, with_required_n
from regress.judge.row_settings import RowSettings, limits_of
from regress.judge.verdict import TestResult
from regress.model.notes import FAILURE_CODES, INTERPRETED, MISMATCH_CODES, Note
from regress.model.run import REQUIRED_N, Row
from regress.model.settings import Settings

_NO_WINDOW: Final = Window()
_NOW_INTERPRETED: Final = Note(
    "now_interpreted", "Base ran this on a GPU, and head runs it in Triton's interpreter. Was TRITON_INTERPRET left on?"
)
_CAUSE: Final = re.compile(r"^[\w.]+(?=:| \(at )|\bSIG[A-Z]+")


@dataclass(slots=True)
class RowEvidence:
    row: Row
    limits: RowSettings
    head_refusal: Note | None  #: Why head's row may not be published.
    window: Window = _NO_WINDOW
    base_row: Row | None = None  #: Base's row, where it was measured in the same job.
    stored: TestResult | None = None
    live: TestResult | None = None  #: Against `base_row`.
    own_suites: TestResult | None = None  #: Of each commit's own suite, where that gates.
    refusal: Note | None = None  #: Why there is no test, unless the row is new.
    lost: bool = False
    notes: tuple[Note, ...] = ()  #: Of a row that has no test.

    @property
    def is_tested(self) -> bool:
        return self.stored is not None or self.live is not None

    @property
    def is_sound(self) -> bool:
        return self.head_refusal is None or is_usable_lone(self.row, self.head_refusal)

    @property
    def is_newly_declined(self) -> bool:
        if self.head_refusal is None or self.head_refusal.code != "declined":
            return False
        earlier = self.base_row or self.window.newest
        return earlier is not None and was_measured(earlier)


def was_measured(row: Row) -> bool:
    """Base's trials stop when head fails, so its row counts even if it has too few."""
    return row.refusal is None or row.refusal.code == "too_few_trials"


def examine(
    row: Row, base_row: Row | None, history: History, settings: Settings, shared: bool, store_answers: bool = True
) -> RowEvidence:
    """Unless the `store_answers` for base, its jobs only show drift beside a test against `base_row`."""
    limits = limits_of(row, settings)
    row, window = with_required_n(row, limits), history.window(row, limits)
    if _has_left_gpu(row, base_row or window.newest):
        row = replace(row, caveats=tuple(_NOW_INTERPRETED if n.code == INTERPRETED else n for n in row.caveats))
        limits = limits_of(row, settings)
    if limits.required_n != REQUIRED_N:
        window = window._replace(rows=[with_required_n(each, limits) for each in window.rows])
    evidence = RowEvidence(row, limits, refusal_of(row, limits), window, base_row)
    if not evidence.is_sound:
        evidence.refusal, evidence.lost = evidence.head_refusal, _is_lost(evidence)
        return evidence
    live = _test_live(evidence, base_row) if base_row or row.pairs else None
    stored = _test_stored(evidence, shared) if store_answers or evidence.live else None
    if live and live.code == "wrong_code":
        evidence.stored, evidence.lost = None, True
    elif row.own_suites:
        evidence.own_suites = own_suites_test(row, limits)
    if not evidence.is_tested:
        evidence.refusal = live or stored
    return evidence


def _has_left_gpu(head: Row, base: Row | None) -> bool:
    """An interpreter's time does not gate, unless the change itself put the interpreter in a GPU's place."""
    if base is None or "gpu" not in base.environment.hardware:
        return False
    was, now = (any(note.code == INTERPRETED for note in row.caveats) for row in (base, head))
    return now and not was


def _is_lost(evidence: RowEvidence) -> bool:
    """Whether a measurement that should have come did not."""
    assert evidence.head_refusal is not None
    if evidence.head_refusal.code == "too_few_trials":
        return (
            bool(evidence.window.rows)
            or evidence.row.pairs is not None
            or _is_publishable(evidence.base_row, evidence.limits)
        )
    if evidence.head_refusal.code not in FAILURE_CODES:
        return False
    if evidence.head_refusal.code == "wrong_code" and evidence.base_row:  # One fault of the set-up marks both sides.
        return True
    before = refusal_of(evidence.base_row, evidence.limits) if evidence.base_row else evidence.window.obstacle
    return before is None or _kind(before) != _kind(evidence.head_refusal)


def _kind(failure: Note) -> tuple[str, str]:
    """Two crashes are alike if they are of one exception type or signal."""
    cause = _CAUSE.search(failure.message) if failure.code == "crashed" else None
    return failure.code, cause[0] if cause else ""


def _is_publishable(row: Row | None, limits: RowSettings) -> bool:
    return row is not None and refusal_of(row, limits) is None


def _test_live(evidence: RowEvidence, base_row: Row | None) -> Note | None:
    row, limits = evidence.row, evidence.limits
    if base_row is not None:
        before = base_row.refusal if row.pairs else refusal_of(base_row, limits)
        if before:
            return _of_base(before)
        if apart := different_work(base_row, row):  # Within a job, another device or timer is the change's doing.
            return apart
    if row.pairs and (n := len(row.pairs.log_ratios)) < max(2, limits.required_n):
        evidence.lost = not evidence.window.rows or len(row.values) < limits.required_n
        return Note("too_few_trials", f"{n} of the {limits.required_n} paired trials needed. Allow more time.")
    if row.pairs:
        evidence.live = paired_test(row.pairs, limits)
    elif base_row is not None and evidence.head_refusal is None:
        evidence.live = exact_test([base_row], row) or unpaired_test(base_row, row, limits)
    return evidence.head_refusal


def _test_stored(evidence: RowEvidence, shared: bool) -> Note | None:
    row, limits, window = evidence.row, evidence.limits, evidence.window
    if not window.rows:
        return _of_base(window.obstacle) if window.obstacle else None
    if row.pairs and len(row.values) < limits.required_n:
        return None
    jobs = len(window.rows)
    if jobs < limits.required_n:
        known = sum(1 if is_lone(each) else count(each) for each in window.rows)
        if evidence.head_refusal:
            evidence.lost = evidence.base_row is None and _is_publishable(window.rows[-1], limits)
            return evidence.head_refusal if jobs == 1 else _too_few_jobs(jobs, limits)
        if known < limits.required_n:
            return _too_few_jobs(jobs, limits)
    level = window.rows[window.steps[-1] :] if window.steps else window.rows
    evidence.stored = exact_test(level, row) or stored_finding(window, row, limits, shared)
    return None


def _too_few_jobs(jobs: int, limits: RowSettings) -> Note:
    needed = limits.required_n
    return Note(
        "too_few_trials",
        f"Lone values are judged against {needed} jobs, and base has {jobs}. Store {needed - jobs} more.",
    )


def _of_base(note: Note) -> Note:
    return note if note.code in MISMATCH_CODES else Note(note.code, f"In base: {note.message}")
