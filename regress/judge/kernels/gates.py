"""The verdicts of cases that were compiled for a target.

A row has the largest figure of its case's kernels, behind which another kernel could get worse unseen. So the gates
look at each kernel. Figures of code are not times, and so only three things fail a case: a kernel no longer compiles,
it no longer fits, or it spills more.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final, NamedTuple

from regress.judge.evidence import RowEvidence
from regress.judge.kernels.compiles import judge_compiles
from regress.judge.kernels.diffs import with_diffs
from regress.judge.kernels.pairing import (
    Pair,
    choices,
    compared_launches,
    launches_of,
    pair,
    stops_elsewhere,
    worsenings,
)
from regress.judge.outcome import JUDGED
from regress.model.key import CaseId
from regress.model.launches import SPILL_BYTES, KernelResult, Launch, target_of
from regress.model.notes import KERNEL_FAULTS, MEND_BASE, NEWLY_DECLINED, NOT_IN_BASE, Note
from regress.model.report import Result
from regress.model.run import Row

#: Inductor's autotuner drops a configuration that spills more than this: 16 registers of 4 bytes.
SPILL_ALLOWANCE: Final = 64

SPILLS: Final = "spills"

_UNSEEN: Final = Note("declined", "It now stops at a check of values, before kernels that base launched.")
_ACCEPT_UNSEEN: Final = Note(NEWLY_DECLINED, "If that is intended, use the accept label or --accept.")


class _Growth(NamedTuple):
    launch: Launch
    old: int
    new: int
    is_shared: bool  #: Base has the same configuration.


def judge_kernels(
    rows: Sequence[RowEvidence], results: list[Result], *, base_was_measured: bool
) -> tuple[list[Result], tuple[KernelResult, ...]]:
    """`results` has one result for each of `rows`. Gives them with the gates applied, and the kernels."""
    if not any(launches_of(each.row) is not None for each in rows):
        return results, ()
    earlier = [each.base_row or (None if base_was_measured else each.window.newest) for each in rows]
    judged, kernels = [], list[KernelResult]()
    for evidence, before, result in zip(rows, earlier, results, strict=True):
        if result.key.metric == SPILL_BYTES and launches_of(evidence.row) is not None:
            result, own = _judge_case(evidence, before, result)
            kernels += own
        judged.append(result)
    return judge_compiles(rows, earlier, judged), with_diffs(kernels)


def unjudged_targets(results: Sequence[Result]) -> tuple[Note, ...]:
    """One target's kernels cannot stand in for another's."""
    cases = [each for each in results if each.key.metric == SPILL_BYTES and each.verdict != "missing"]
    told = {target_of(each.key.case) for each in cases if each.verdict in (*JUDGED, "new") or each.lost}
    targets = sorted(filter(None, {target_of(each.key.case) for each in cases} - told))
    advice = "See the reason beside each, or leave this target out."
    return tuple(Note("nothing_judged", f"No case could be judged on {target}. {advice}") for target in targets)


def _judge_case(evidence: RowEvidence, before: Row | None, result: Result) -> tuple[Result, list[KernelResult]]:
    row, old, new = evidence.row, launches_of(before) or (), launches_of(evidence.row) or ()
    fault, old_fault = _fault(row), before and _fault(before)
    if row.refusal and row.refusal.code == "invalid_value":  # A listing cannot be read, even if base's cannot either.
        return replace(result, lost=result.gated), []
    refusals = [each.refusal for each in (row, before) if each and each.refusal]
    if any(each.code == "wrong_code" for each in refusals):
        return result, []
    # Whatever ends a case, the launches that it reached are judged, and later ones are neither gone nor new.
    every, is_stopped = pair(old, new), stops_elsewhere(row, before)
    pairs = [each for each in every if each.head or not (row.refusal or is_stopped)]
    findings = dict(_new_faults(pairs))
    if is_broken := bool(fault and before and not before.refusal):
        findings |= {id(each): each.fault for each in new if each.fault and each.fault == fault}
    if not findings and (result.method or refusals):
        ended_early = (before and before.refusal) or stops_elsewhere(before, row)
        added = set(map(id, new)) - set(map(id, compared_launches(row, before)))
        seen = [each for each in pairs if each.figures or not (ended_early or id(each.head) in added)]
        findings = dict(_spills(seen, evidence.limits.threshold))
    if findings or is_broken:
        result = _regressed(result, list(dict.fromkeys(findings.values())))
    elif is_stopped and len(pairs) < len(every):
        result = replace(result, verdict="refused", method=None, change=None, refusal=_UNSEEN, lost=result.gated)
        result = replace(result, caveats=(*result.caveats, _ACCEPT_UNSEEN))
    elif old_fault and not row.refusal and result.verdict in ("refused", "new"):
        mended = Note("mended", f"In base, {old_fault.message}.")
        result = replace(result, verdict="improved", method="exact", refusal=None, lost=False, caveats=(mended,))
    elif result.verdict == "regressed" and launches_of(before) is not None:
        is_small = (result.head or 0) - (result.base or 0) <= SPILL_ALLOWANCE
        result = replace(result, verdict="unchanged") if is_small else replace(result, gated=False)
    return result, _kernels(row.key.case, pairs, findings)


def _regressed(result: Result, findings: Sequence[Note]) -> Result:
    """Why the case went no further is then only a caveat, unless that is the finding."""
    caveats = tuple(each for each in result.caveats if each.code not in (NEWLY_DECLINED, MEND_BASE, NOT_IN_BASE))
    if result.refusal and result.refusal not in findings:
        caveats += (result.refusal,)
        result = replace(result, refusal=None)
    diagnostics = (*[each for each in findings if each != result.refusal][:3], *result.diagnostics)
    return replace(result, verdict="regressed", method="exact", lost=False, caveats=caveats, diagnostics=diagnostics)


def _fault(row: Row) -> Note | None:
    return row.refusal if row.refusal and row.refusal.code in KERNEL_FAULTS else None


def _new_faults(pairs: Sequence[Pair]) -> Iterator[tuple[int, Note]]:
    """Launches that base could run and head cannot, whether or not the project catches the error.

    A kernel may fall back on another configuration in the same call, or on a further launch of its own. That does not
    excuse a launch outside an autotuner that has base's arguments and no longer compiles.
    """
    replaced = {
        id(each.head) for call in choices(pairs) if not all(each.newest.fault for each in call) for each in call
    }
    for place, (old, new) in enumerate(pairs):
        if old and new and new.fault and not old.fault and id(new) not in replaced:
            further = (each.head for each in pairs[place:] if each.head and not (each.base and not each.base.fault))
            is_broken = new.fault.code == "does_not_compile" and not new.config and new.arguments == old.arguments
            if is_broken or all(each.fault for each in further if each.name == new.name):
                yield id(new), new.fault


def _spills(pairs: Sequence[Pair], threshold: float) -> Iterator[tuple[int, Note]]:
    """The `id` of each of head's launches that fails, with the reason.

    A new kernel is set against the most that its case spilled before. An autotuner avoids the configurations that
    spill, so in one call it takes at least half of those that both sides have, or else the one that spills least.
    """
    before = [each.base for each in pairs if each.base and not each.base.fault]
    most = max(map(_spilled, before), default=0)

    def growth(each: Pair) -> _Growth:
        old, new = each.base if each.figures else None, each.newest
        return _Growth(new, _spilled(old) if old else most, _spilled(new), bool(old and old.config == new.config))

    def has_grown(old: int, new: int) -> bool:
        return new - old > max(SPILL_ALLOWANCE, threshold * old)

    calls = ([growth(each) for each in call if not each.newest.fault] for call in choices(pairs if before else ()))
    for configs in filter(None, calls):
        grown = [has_grown(each.old, each.new) for each in configs if each.is_shared]
        best_grew = has_grown(min(each.old for each in configs), min(each.new for each in configs))
        fails = best_grew or (bool(grown) and 2 * sum(grown) >= len(grown))
        for launch, few, many, _ in configs:
            if fails and has_grown(few, many):
                yield id(launch), Note(SPILLS, f"The spills of {launch.name} grew from {few:,} to {many:,} bytes.")


def _spilled(launch: Launch) -> int:
    return launch.figures.spill_bytes if launch.figures and not launch.fault else 0


def _kernels(case: CaseId, pairs: Sequence[Pair], findings: dict[int, Note]) -> list[KernelResult]:
    def kernel(each: Pair) -> KernelResult:
        launch, finding = each.newest, findings.get(id(each.head))
        old, new = (side.figures if side else None for side in each)
        notes = () if finding or each.status == "same" else tuple(_notes(each))
        notes += tuple(worsenings(*each.figures)) if each.figures else ()
        return KernelResult(
            case, launch.name, each.status, old, new, launch.file, launch.line, launch.config, finding, notes
        )

    return list(map(kernel, pairs))


def _notes(each: Pair) -> Iterator[str]:
    old, new = each
    if new and new.fault and not (old and old.fault):
        yield ("the autotuner skips it: " if new.config else "") + new.fault.message.removeprefix(f"{new.name} ")
    if old and new and each.figures and _spilled(new) > _spilled(old):
        yield "it spills more"
