"""Decides all rows together: one correction over the family, then lockstep against the store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.judge import results
from regress.judge.comparability import software_changes
from regress.judge.evidence import RowEvidence
from regress.judge.methods.own_suites import lacks_own_trials, with_own_suites
from regress.judge.row_settings import RowSettings
from regress.judge.verdict import Decision, TestResult, verdicts, why_undecided
from regress.model.notes import Note
from regress.model.report import Result
from regress.model.run import Run
from regress.model.settings import Settings

_NOT_CLEARED: Final = Note("not_cleared", "Lockstep could not decide, so the verdict against the stored jobs stands.")
_CLEARED: Final = Note(
    "cleared", "Head was worse than the stored jobs, but not than base in lockstep: the cause is not in this change."
)


def decide(rows: Sequence[RowEvidence], head: Run, settings: Settings, keep_history: bool) -> list[Result]:
    # One shard stands for all, so that the job as a whole holds alpha.
    shards = head.origin.shard.count if head.origin.shard else 1
    family = shards * sum(each.is_tested + (each.own_suites is not None) for each in rows if each.limits.gated)
    stored = _decisions([(evidence.stored, evidence.limits) for evidence in rows if evidence.stored], settings, family)
    in_job = [(test, evidence.limits) for evidence in rows for test in (evidence.live, evidence.own_suites) if test]
    live = _decisions(in_job, settings, family)
    found = []
    for evidence in rows:
        old = next(stored) if evidence.stored else None
        new = next(live) if evidence.live else None
        decision = _weighed(evidence, old, new) if old and new else old or new
        own = next(live) if evidence.own_suites else None
        if evidence.row.own_suites or evidence.row.caveats:
            decision = with_own_suites(evidence.row, evidence.limits, decision, own)
        if decision is None:
            found.append(results.untested(evidence, keep_history))
            continue
        if decision.verdict == "inconclusive" and not lacks_own_trials(evidence.row, evidence.own_suites):
            decision = decision.noting(*why_undecided(decision.test, evidence.limits, settings.alpha, family))
        found.append(results.tested(evidence, decision, keep_history))
    return found


def _decisions(tests: Sequence[tuple[TestResult, RowSettings]], settings: Settings, family: int) -> Iterator[Decision]:
    return map(Decision, (test for test, _ in tests), verdicts(tests, settings.alpha, family))


def _weighed(evidence: RowEvidence, stored: Decision, live: Decision) -> Decision:
    """Lockstep is the better evidence, but cannot clear what it did not decide or could not see."""
    if stored.verdict != "regressed" or live.verdict == "regressed" or stored.test.method == "exact":
        return live
    if live.verdict == "inconclusive":
        return stored.noting(_NOT_CLEARED)
    upgraded = software_changes(evidence.window.rows[-1], evidence.row)
    if upgraded and not (evidence.base_row and software_changes(evidence.base_row, evidence.row)):
        message = f"Versions changed since the stored jobs ({upgraded}). Both sides of lockstep ran the new ones."
        return stored.noting(Note("software_changed", message))
    # An edit of the suite is part of this change, and may well be the cause.
    return live if evidence.row.own_suites else live.noting(_CLEARED)
