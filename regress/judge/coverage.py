"""What the gate did not cover: rows that a failed base left uncompared, and patterns that match no row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.judge.evidence import RowEvidence
from regress.judge.publishability import is_timed
from regress.model.key import Key, glob_matches
from regress.model.metrics import METRICS, metric_named
from regress.model.notes import BASE_FAILED, FAILURE_CODES, Note
from regress.model.run import Run
from regress.model.settings import Settings

_NOT_COMPARED: Final = Note(BASE_FAILED, "Base failed, so there is nothing to compare this with.")


def refuse_without_base(rows: Sequence[RowEvidence]) -> None:
    """A base that failed may well have the rows that it did not report, so none of them is new."""
    for evidence in rows:
        if not evidence.is_tested:
            evidence.refusal = evidence.refusal or _NOT_COMPARED


def lost_with_base(rows: Sequence[RowEvidence], base_failed: bool, stored: bool) -> list[Key]:
    """The gated timings that head measured, if base's failure left every one of them uncompared.

    Counts and sizes come free with a timing, and cannot stand in for it. A harness that reports no timing has its
    other measurements in their place. A failure in a `stored` job is history, and not this base's.
    """
    if not base_failed and not any(each.refusal for each in rows):
        return []
    measured = [each for each in rows if each.is_sound and not metric_named(each.row.key.metric).exact]
    gated = [each for each in measured if each.limits.gated] or measured
    timings = [each for each in gated if is_timed(each.row)] or gated
    if any(each.is_tested for each in timings):
        return []
    beside = [each for each in timings if each.base_row or not stored]
    failed = base_failed or any(each.refusal and each.refusal.code in FAILURE_CODES for each in beside)
    return [each.row.key for each in timings] if failed else []


def unmatched_patterns(keys: Sequence[Key], head: Run, settings: Settings) -> Iterator[Note]:
    """A misspelt pattern changes the gate in silence. A run of part of a suite cannot tell that one is misspelt."""
    whole_suites = all(pattern.rstrip("*").endswith("::") for pattern in head.selection)
    if not whole_suites or head.problems or not keys or (head.origin.shard and head.origin.shard.count > 1):
        return
    for benchmark, metric in dict.fromkeys((rule.benchmark, rule.metric) for rule in settings.rules):
        matching = [key for key in keys if benchmark == "*" or key.matches(benchmark)]
        # One of regress's own metrics may merely not have been measured.
        metrics = {*METRICS, *(key.metric for key in matching)}
        if not matching:
            yield _unmatched(f"The rule for the benchmark '{benchmark}'")
        elif not any(glob_matches(metric, name) for name in metrics):
            yield _unmatched(f"The rule for the metric '{metric}'" + ("" if benchmark == "*" else f" of '{benchmark}'"))
    for pattern in dict.fromkeys(each.pattern for each in settings.accept):
        if not any(key.matches(pattern) for key in keys):
            yield _unmatched(f"The accept pattern '{pattern}'")


def _unmatched(what: str) -> Note:
    return Note("unmatched_pattern", f"{what} matches no result of this run, so it had no effect. Check its spelling.")
