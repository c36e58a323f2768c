"""Decides all rows together: one correction over the family, then lockstep against the store, then acceptance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from regress.judge import results
from regress.judge.comparability import software_changes
from regress.judge.evidence import RowEvidence
from regress.judge.verdict import TestResult, verdicts, why_undecided
from regress.model.notes import Note
from regress.model.report import Result, Verdict
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings

_Decision = tuple[TestResult, Verdict, tuple[Note, ...]]

_NOT_CLEARED: Final = Note("not_cleared", "Lockstep could not decide, so the verdict against the stored jobs stands.")
_CLEARED: Final = Note(
    "cleared", "Head was worse than the stored jobs, but not than base in lockstep: the cause is not in this change."
)


def decide(cases: Sequence[RowEvidence], head: Run, settings: Settings, keep_history: bool) -> list[Result]:
    # One shard stands for all, so that the job as a whole holds alpha.
    shards = head.origin.shard.count if head.origin.shard else 1
    family = shards * sum(case.limits.gated and case.is_tested for case in cases)
    stored = iter(verdicts([(case.stored, case.limits) for case in cases if case.stored], settings.alpha, family))
    live = iter(verdicts([(case.live, case.limits) for case in cases if case.live], settings.alpha, family))
    accepted = (*settings.accept, *map(Acceptance, head.accepted))
    found = []
    for case in cases:
        old: _Decision | None = (case.stored, next(stored), ()) if case.stored else None
        new: _Decision | None = (case.live, next(live), ()) if case.live else None
        decision = _weighed(case, old, new) if old and new else old or new
        if decision is None:
            found.append(results.untested(case, keep_history))
            continue
        finding, verdict, notes = decision
        if verdict == "inconclusive":
            notes += why_undecided(finding, case.limits, settings.alpha, family)
        elif verdict == "regressed" and (note := _acceptance(case, accepted)):
            verdict, notes = "accepted", (*notes, note)
        found.append(results.tested(case, finding, verdict, notes, keep_history))
    return found


def _weighed(case: RowEvidence, stored: _Decision, live: _Decision) -> _Decision:
    """Lockstep is the better evidence, but cannot clear what it did not decide or could not see."""
    if stored[1] != "regressed" or live[1] == "regressed" or stored[0].method == "exact":
        return live
    if live[1] == "inconclusive":
        return stored[0], "regressed", (_NOT_CLEARED,)
    upgraded = _upgrades(case)
    if upgraded and not (case.base_row and software_changes(case.base_row, case.row)):
        message = f"Versions changed since the stored jobs ({upgraded}). Both sides of lockstep ran the new ones."
        return stored[0], "regressed", (Note("software_changed", message),)
    return live[0], live[1], (_CLEARED,)


def _upgrades(case: RowEvidence) -> str:
    return software_changes(case.window.rows[-1], case.row)


def _acceptance(case: RowEvidence, accepted: Sequence[Acceptance]) -> Note | None:
    for pattern, reason in accepted:
        if case.row.key.matches(pattern):
            return Note("accepted", f"Declared intended: {reason}" if reason else f"Declared intended by '{pattern}'.")
    return None
