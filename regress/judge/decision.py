"""Decides all rows together: one correction over the family. Where lockstep ran, its verdict is final."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.judge import results
from regress.judge.evidence import RowEvidence
from regress.judge.methods.own_suites import lacks_own_trials, with_own_suites
from regress.judge.row_settings import RowSettings
from regress.judge.verdict import Decision, TestResult, verdicts, why_undecided
from regress.model.metrics import metric_named
from regress.model.notes import OUTPUT_CHANGED, Note
from regress.model.report import Result
from regress.model.run import Run
from regress.model.settings import Settings

_DRIFT: Final = Note(
    "cleared",
    "Head is worse than the stored jobs, but lockstep does not find it worse than base. "
    "The machine, a library or an earlier commit may have moved.",
)


def decide(rows: Sequence[RowEvidence], head: Run, settings: Settings, keep_history: bool) -> list[Result]:
    # The other shards are taken to have as many tests as this one, so that the job as a whole holds alpha.
    shards = head.origin.shard.count if head.origin.shard else 1
    family = shards * sum(each.is_tested + (each.own_suites is not None) for each in rows if _is_tried(each))
    stored = _decisions([(evidence.stored, evidence.limits) for evidence in rows if evidence.stored], settings, family)
    in_job = [(test, evidence.limits) for evidence in rows for test in (evidence.live, evidence.own_suites) if test]
    live = _decisions(in_job, settings, family)
    found = []
    for evidence in rows:
        old = next(stored) if evidence.stored else None
        new = next(live) if evidence.live else None
        decision = new or old
        # An edit of the suite is part of this change, and may well be why the stored jobs differ.
        if old and new and old.verdict == "regressed" != new.verdict and not evidence.row.own_suites:
            decision = new.noting(_DRIFT)
        own = next(live) if evidence.own_suites else None
        if evidence.row.own_suites or evidence.row.caveats:
            decision = with_own_suites(evidence.row, evidence.limits, decision, own)
        if decision is None:
            found.append(results.untested_result(evidence, keep_history))
            continue
        if decision.verdict == "inconclusive" and not lacks_own_trials(evidence.row, evidence.own_suites):
            decision = decision.noting(*why_undecided(decision.test, evidence.limits, settings.alpha, family))
        if decision.verdict == "improved" and any(note.code == OUTPUT_CHANGED for note in evidence.row.caveats):
            decision = decision._replace(verdict="inconclusive")  # Another answer is no gain.
        found.append(results.tested_result(evidence, decision, family, keep_history))
    return found


def _is_tried(evidence: RowEvidence) -> bool:
    """Whether it could fail by chance, which a figure that is read off a compiled program cannot."""
    return evidence.limits.gated and not metric_named(evidence.row.key.metric).exact


def _decisions(tests: Sequence[tuple[TestResult, RowSettings]], settings: Settings, family: int) -> Iterator[Decision]:
    return map(Decision, (test for test, _ in tests), verdicts(tests, settings.alpha, family))
