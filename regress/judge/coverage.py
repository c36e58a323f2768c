"""What the gate did not cover, and whether a check may pass without it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from regress.judge.evidence import RowEvidence
from regress.model.key import CaseId, Key, glob_matches
from regress.model.metrics import METRICS
from regress.model.notes import BASE_FAILED, FAILURE_CODES, MEND_BASE, NOT_IN_BASE, Note, unimportable_file
from regress.model.report import Result
from regress.model.run import Run
from regress.model.settings import Settings

_NOT_COMPARED: Final = Note(BASE_FAILED, "Base failed, so there is nothing to compare this with.")
_MEND_BASE: Final = Note(
    MEND_BASE, "Mend base first. If this change mends it, let it through with the accept label or --accept."
)
_MAY_BE_RENAMED: Final = Note(
    "may_be_renamed",
    "This case is gone and another is new, so it may have been renamed, and neither was compared. "
    "Keep its file and parameters while you rename it, or let it through with the accept label or --accept.",
)


def require_comparison(evidence: RowEvidence, *, knows_base: bool, base_failed: bool) -> None:
    """Mark a gated row as lost if base has it too, and the two were not compared.

    `knows_base` says that the row of base itself is at hand, and not only that of an earlier commit. A base that
    failed as a whole may well have the rows that it did not report, so none of them is new.
    """
    if evidence.is_tested:
        return
    if evidence.head_refusal and not evidence.is_sound:
        is_unfinished = evidence.head_refusal.code == "too_few_trials" and evidence.base_row is not None
        evidence.lost |= evidence.limits.gated and (is_unfinished or (knows_base and evidence.is_newly_declined))
        return
    refusal = evidence.refusal = evidence.refusal or (_NOT_COMPARED if base_failed else None)
    if refusal is None:
        return
    if refusal.code == "declined" and evidence.base_row:  # The change makes it run for the first time.
        evidence.refusal, evidence.notes = None, (Note(NOT_IN_BASE, refusal.message),)
    elif base_failed or (refusal.code in FAILURE_CODES and knows_base):
        evidence.lost |= evidence.limits.gated
        evidence.notes = (_MEND_BASE,) if evidence.lost and refusal.code != "wrong_code" else ()
    elif evidence.base_row and refusal.code in ("too_few_trials", "unit_mismatch"):
        evidence.lost |= evidence.limits.gated


def with_possible_renames(results: Sequence[Result], gone: set[CaseId]) -> list[Result]:
    """A case that is `gone` went with its code, unless another is new: then a slowdown may hide behind a new name."""
    cases = {result.key.case for result in results if result.gated}
    if not cases - {result.key.case for result in results if result.verdict != "new"}:
        return list(results)
    return [
        replace(result, lost=True, caveats=(_MAY_BE_RENAMED,)) if result.gated and result.key.case in gone else result
        for result in results
    ]


def broken_on_both(head: Run, base: Run | None) -> tuple[Note, ...]:
    """Those of head's problems which say that a file does not import, if base's file does not either."""
    files = {unimportable_file(note) for note in base.problems} - {None} if base else set()
    return tuple(note for note in head.problems if unimportable_file(note) in files)


def unmatched_patterns(keys: Sequence[Key], head: Run, settings: Settings) -> Iterator[Note]:
    """A misspelt pattern changes the gate in silence. A run of part of a suite cannot tell that one is misspelt."""
    whole_suites = not head.excluded and all(pattern.rstrip("*").endswith("::") for pattern in head.selection)
    if not whole_suites or head.problems or not keys or (head.origin.shard and head.origin.shard.count > 1):
        return
    for benchmark, metric in dict.fromkeys((rule.benchmark, rule.metric) for rule in settings.rules):
        matching = [key for key in keys if benchmark == "*" or key.matches(benchmark)]
        # One of regress's own metrics may merely not have been measured.
        metrics = {*METRICS, *(key.metric for key in matching)}
        if not matching:
            yield _unmatched_note(f"The rule for the benchmark '{benchmark}'")
        elif not any(glob_matches(metric, name) for name in metrics):
            yield _unmatched_note(
                f"The rule for the metric '{metric}'" + ("" if benchmark == "*" else f" of '{benchmark}'")
            )
    ids = {key.full_id for key in keys} if settings.accept else set()
    for pattern in dict.fromkeys(each.pattern for each in settings.accept):
        if pattern not in ids and not any(key.matches(pattern) for key in keys):
            yield _unmatched_note(f"The accept pattern '{pattern}'")


def _unmatched_note(what: str) -> Note:
    return Note("unmatched_pattern", f"{what} matches no result of this run, so it had no effect. Check its spelling.")
