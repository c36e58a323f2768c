"""Says why a result changed: what the compiler made of base and of head, and which phase of a compile grew."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from regress.judge.comparability import changed_conditions
from regress.judge.evidence import RowEvidence
from regress.judge.explain.kernels import kernel_notes
from regress.judge.explain.words import first_few, seconds, size
from regress.judge.kernels.pairing import pair
from regress.model.launches import Launch
from regress.model.notes import Note
from regress.model.report import Result
from regress.model.run import Row
from regress.model.structure import GraphBreak, Structure
from regress.stats.estimates import median

#: Peak memory is read once, and a library's workspace may come and go. Smaller changes are not worth a sentence.
_MEMORY_SHARE: Final = 0.05
_MEMORY_BYTES: Final = 2**16

_FIGURES: Final = {
    "registers": "registers",
    "spill_bytes": "spilled bytes",
    "shared_memory": "bytes of shared memory",
    "warps": "warps",
    "instructions": "instructions",
}


def with_diagnostics(rows: Sequence[RowEvidence], results: list[Result]) -> list[Result]:
    """`results`, one for each case, with diagnostics. One row of a benchmark holds the structure for all its rows."""
    structures = {
        evidence.row.key.case: structure_notes(before.structure, evidence.row.structure)
        for evidence in rows
        if evidence.row.structure and (before := _before(evidence) or evidence.base_row) and before.structure
    }
    if not structures and not any(evidence.row.phases or evidence.live for evidence in rows):
        return results
    return [
        replace(result, diagnostics=notes)
        if (notes := _notes(evidence, result, structures.get(result.key.case)))
        else result
        for evidence, result in zip(rows, results, strict=True)
    ]


def _notes(evidence: RowEvidence, result: Result, structure: tuple[Note, ...] | None) -> tuple[Note, ...]:
    before = _before(evidence)
    if before is None or (result.verdict == "unchanged" and not evidence.row.structure):
        return ()
    moved = result.verdict in ("regressed", "accepted", "improved") and result.change is not None
    conditions = changed_conditions(before, evidence.row) if evidence.live else ()
    return (*conditions, *(structure or ()), *(_phase(before, evidence.row, (result.change or 0) > 0) if moved else ()))


def _before(evidence: RowEvidence) -> Row | None:
    """The row that the verdict was reached against."""
    if evidence.live:
        return evidence.base_row
    return evidence.window.rows[-1] if evidence.stored else None


def structure_notes(base: Structure, head: Structure) -> tuple[Note, ...]:
    """What a probe did not answer on either side is passed over."""
    notes: list[Note] = []
    kernels = [] if base.kernels is None or head.kernels is None else kernel_notes(base.kernels, head.kernels)
    notes += [note for note in kernels if note.code == "kernel_count"]
    if base.graph_breaks is not None and head.graph_breaks is not None:
        notes += _graph_breaks(base.graph_breaks, head.graph_breaks)
    if base.recompiles != head.recompiles and None not in (base.recompiles, head.recompiles):
        notes.append(Note("recompiles", f"Recompiles went from {base.recompiles} to {head.recompiles}."))
    notes += [note for note in kernels if note.code != "kernel_count"]
    notes += _figures(base.launches or (), head.launches or ())
    old, new = base.peak_memory_bytes, head.peak_memory_bytes
    if old is not None and new is not None and abs(new - old) > max(_MEMORY_SHARE * old, _MEMORY_BYTES):
        notes.append(Note("peak_memory", f"Peak memory went from {size(old)} to {size(new)}."))
    return tuple(notes)


def _figures(base: Sequence[Launch], head: Sequence[Launch]) -> list[Note]:
    """What the compiler reports of each Triton kernel, where that moved. An autotuned one is named once."""
    sentences: dict[str, str] = {}
    for each in pair(base, head):
        old, new = each.figures or (None, None)
        values = ((label, getattr(old, name, 0), getattr(new, name, 0)) for name, label in _FIGURES.items())
        if moves := [f"{label} {before:,} to {after:,}" for label, before, after in values if before != after]:
            sentences.setdefault(each.newest.name, f"In {each.newest.name}: {', '.join(moves)}.")
    return first_few("kernel_figures", list(sentences.values()), "kernel", "changed")


def _graph_breaks(base: Sequence[GraphBreak], head: Sequence[GraphBreak]) -> Iterator[Note]:
    """An edit above a break moves its line, and a refactoring its file. The nearest with its reason is the same one."""
    gone, came = list(base), list(head)
    alike = [(old, new) for old in base for new in head if old.reason == new.reason]
    for old, new in sorted(alike, key=lambda pair: (pair[0].file != pair[1].file, abs(pair[0].line - pair[1].line))):
        if old in gone and new in came:
            gone.remove(old)
            came.remove(new)
    added = [f"A graph break appeared at {each.file}:{each.line} ({each.reason.rstrip('.')})." for each in came]
    yield from first_few("graph_break_added", added, "graph break", "appeared")
    removed = [f"The graph break at {each.file}:{each.line} is gone." for each in gone]
    yield from first_few("graph_break_removed", removed, "graph break", "went")


def _phase(base: Row, head: Row, grew: bool) -> Iterator[Note]:
    names = [*head.phases, *base.phases] if any(base.phases.values()) and any(head.phases.values()) else []
    levels = {name: [median(row.phases.get(name) or [0.0]) for row in (base, head)] for name in names}
    moves = {name: (new - old) * (1 if grew else -1) for name, (old, new) in levels.items()}
    name = max(moves, key=moves.__getitem__, default="")
    if moves.get(name, 0) > 0:
        old, new = map(seconds, levels[name])
        message = f"The compile phase that {'grew' if grew else 'shrank'} most is {name}, from {old} to {new}."
        yield Note("compile_phase", message)
