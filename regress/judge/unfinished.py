"""The verdicts of the cases that a budget left unfinished.

The user chose the budget, so such a case does not fail the check by itself. It does if its few trials already show it
to be worse, or if no other case was judged.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import log, log1p
from typing import Final

from regress.judge.evidence import RowEvidence
from regress.judge.methods.paired import paired_test
from regress.judge.methods.sequential import batch_after
from regress.judge.outcome import JUDGED
from regress.judge.results import SUSPECT
from regress.judge.verdict import ends_suspect, worsening
from regress.model.metrics import metric_named
from regress.model.notes import BUDGET_SPENT, UNFINISHED, Note
from regress.model.report import Result
from regress.model.run import Run

#: A single trial, or only its warm-up, shows a change of this size. One process can be twice as slow by chance.
_BEYOND_NOISE: Final = log(3)

_NOTHING_FINISHED: Final = Note("nothing_judged", "The budget ran out before any case was judged. Raise --budget.")


def with_unfinished(rows: Sequence[RowEvidence], found: Sequence[Result]) -> list[Result]:
    """`found` has the result of each of the `rows`."""
    return [
        _unfinished_result(evidence, result) if is_unfinished(result) else result
        for evidence, result in zip(rows, found, strict=True)
    ]


def is_unfinished(result: Result) -> bool:
    return any(note.code == UNFINISHED.code for note in result.caveats)


def nothing_finished(found: Sequence[Result], head: Run, *, may_lack_baseline: bool) -> tuple[Note, ...]:
    """Cases that needed no trials, and counts that come free with a measurement, do not stand in for a timed case."""
    if not any(note.code == BUDGET_SPENT for note in head.caveats):
        return ()
    timed = [result for result in found if not metric_named(result.key.metric).exact]
    gated = [result for result in timed if result.gated]
    finished = {result.verdict for result in gated or timed or found if result.method or not is_unfinished(result)}
    enough = (JUDGED - {"unaffected"}) | ({"new"} if may_lack_baseline else set())
    return () if finished & enough else (_NOTHING_FINISHED,)


def _unfinished_result(evidence: RowEvidence, result: Result) -> Result:
    """A row that was decided or refused before the budget ran out stays so, and loses the caveat."""
    if result.verdict == "regressed" and _lacks_confirmation(result):
        is_suspect = result.gated
    elif _lacks_trials(result) or result.verdict == "inconclusive":
        is_suspect = SUSPECT in result.caveats or _seems_worse(evidence)
    else:
        return replace(result, caveats=tuple(note for note in result.caveats if note.code != UNFINISHED.code))
    caveats = tuple(dict.fromkeys((*result.caveats, *([SUSPECT] if is_suspect else []))))
    return replace(result, verdict="inconclusive", refusal=None, lost=is_suspect, caveats=caveats)


def _lacks_confirmation(result: Result) -> bool:
    return result.method != "exact" and result.n_head < result.required_n + batch_after(result.required_n)


def _lacks_trials(result: Result) -> bool:
    """A row is also `new` if base's turn never came."""
    return result.verdict == "new" or (result.refusal is not None and result.refusal.code == "too_few_trials")


def _seems_worse(evidence: RowEvidence) -> bool:
    """By the lockstep trials that are too few for a verdict."""
    row, limits = evidence.row, evidence.limits
    own = row.own_suites.pairs if row.own_suites and row.own_suites.gates else None
    untested = (None if evidence.live else row.pairs, None if evidence.own_suites else own)
    found = [pairs for pairs in untested if pairs]
    least = [min(worsening(ratio, limits) for ratio in pairs.log_ratios) for pairs in found]
    if limits.gated and any(each > max(_BEYOND_NOISE, log1p(limits.resolution)) for each in least):
        return True
    tests = (paired_test(pairs, limits) for pairs in found if len(pairs.log_ratios) > 1)
    return any(ends_suspect(test, limits) for test in tests)
