"""Puts the differences between two sets of kernels into sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.judge.explain.matching import Link, links, number, operators
from regress.judge.explain.words import first_few, join_words, size
from regress.model.notes import Note
from regress.model.structure import Kernel
from regress.model.words import counted

_GIGABYTES: Final = "kernel_args_num_gb"
_TRAFFIC: Final = {"num_load": "loads", "num_store": "stores", "num_atomic_add": "atomic adds", _GIGABYTES: "bytes"}
_SHAPE: Final = {"num_for_loop": "loops", "xnumel": "xnumel", "ynumel": "ynumel", "rnumel": "rnumel"}
#: These are named only where nothing above differs.
_DETAIL: Final = {"line_of_code": "lines", "num_args": "arguments"}
_VERBS: Final = {
    "kernel_split": "were split",
    "kernels_merged": "came from merges",
    "kernel_category": "changed category",
    "kernel_added": "are new",
    "kernel_removed": "are gone",
    "kernel_changed": "changed",
}


def kernel_notes(base: Sequence[Kernel], head: Sequence[Kernel]) -> list[Note]:
    found = links(base, head)
    notes = []
    if len(base) != len(head):
        notes.append(Note("kernel_count", f"{counted(len(base), 'kernel')} became {len(head)}."))
    sentences = sorted(map(_sentence, found))
    for code, verb in _VERBS.items():
        notes += first_few(code, [note.message for note in sentences if note.code == code], "kernel", verb)
    is_one_change = len(found) == 1 and len(found[0].base) == len(found[0].head)
    if found and not is_one_change and (totals := list(_moves(base, head, _TRAFFIC))):
        notes.append(Note("kernel_traffic", f"Over all kernels: {', '.join(totals)}."))
    return notes


def _sentence(link: Link) -> Note:
    old, new = (sorted(kernel.name for kernel in side) for side in link)
    if not old:
        return Note("kernel_added", f"{new[0]} is new.")
    if not new:
        return Note("kernel_removed", f"{old[0]} is gone.")
    if len(new) > 1:
        return Note("kernel_split", f"{old[0]} was split into {join_words(new)}.")
    if len(old) > 1:
        return Note("kernels_merged", f"{join_words(old)} were merged into {new[0]}.")
    return _change_note(link.base[0], link.head[0])


def _change_note(base: Kernel, head: Kernel) -> Note:
    moves = [*_moves([base], [head], _TRAFFIC | _SHAPE), *_texts(base, head, "reduction_hint")]
    moves = moves or [*_texts(base, head, "size_hints"), *_moves([base], [head], _DETAIL)]
    details = f": {', '.join(moves)}" if moves else ""
    old, new = (kernel.columns.get("kernel_category", "").replace("_", " ") for kernel in (base, head))
    if old and new and old != new:
        return Note("kernel_category", f"{head.name} went from {old} to {new}{details}.")
    if operators(base) != operators(head):
        return Note("kernel_changed", f"{base.name} became {head.name}{details}.")
    return Note("kernel_changed", f"The code of {head.name} changed{details}.")


def _texts(base: Kernel, head: Kernel, column: str) -> Iterator[str]:
    old, new = base.columns.get(column), head.columns.get(column)
    if old and new and old != new:
        yield f"{column.replace('_', ' ')} {old} to {new}"


def _moves(base: Sequence[Kernel], head: Sequence[Kernel], columns: dict[str, str]) -> Iterator[str]:
    for column, label in columns.items():
        old, new = _total(base, column), _total(head, column)
        if old is not None and new is not None:
            before, after = (size(total * 1e9) if column == _GIGABYTES else f"{total:.0f}" for total in (old, new))
            if before != after:
                yield f"{label} {before} to {after}"


def _total(kernels: Sequence[Kernel], column: str) -> float | None:
    values = [value for kernel in kernels if (value := number(kernel, column)) is not None]
    return sum(sorted(values)) if values else None
