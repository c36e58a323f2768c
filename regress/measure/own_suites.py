"""Joins two comparisons into one row a metric: head's suite on both commits' code, and each commit's own suite."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import log
from typing import NamedTuple

from regress.model.key import CaseId, Key
from regress.model.notes import OWN_SUITES_ONLY, Note
from regress.model.run import OwnSuites, Pairs, Row

_OWN_ONLY = "Each commit ran its own suite, since head's cannot run on base's code: {}"
_MOVED = "Base has this case in {}. Its stored history starts afresh under the new name."
_OWN_FAILED = "With each commit's own suite the case fails, so what the edit did is not known: {}"


class Rows(NamedTuple):
    base: dict[Key, Row]
    head: dict[Key, Row]


def joined(shared: Rows, own: Rows, edited: Mapping[CaseId, bool], gone: Collection[CaseId]) -> Rows:
    """`edited` has the cases that both commits declare and whose suite differs, each with whether that edit gates.

    Only base declares those in `gone`.
    """
    base, head = dict(shared.base), dict(shared.head)
    base.update({key: row for key, row in own.base.items() if key.case in gone})
    failures = {key.case: row.refusal for key, row in reversed(base.items()) if _has_failed(row)}
    for key, row in shared.head.items():
        if key.case not in edited:
            continue
        old, new, gates = own.base.get(key), own.head.get(key), edited[key.case]
        if row.refusal:  # If the edit broke or declined the case, head's suite does so on base's code too.
            base.update({key: old} if old else {})
        elif (failure := failures.get(key.case)) and old and new and not old.refusal and (gates or _alike(old, new)):
            note = Note(OWN_SUITES_ONLY, _OWN_ONLY.format(failure.message))
            base[key] = old
            measured = replace(row, pairs=new.pairs, phases=new.phases or row.phases, explanation=new.explanation)
            head[key] = replace(measured, caveats=(*row.caveats, note))
        elif gates and old and not old.refusal and old.workload.version != row.workload.version:
            continue  # The edit was declared a change of workload.
        elif old and old.refusal and old.refusal.code == "declined":
            continue  # As good as new.
        elif row.unit == "s":
            failed = next((each.refusal for each in (old, new) if each and _has_failed(each)), None)
            notes = (Note("own_suite_failed", _OWN_FAILED.format(failed.message)),) if failed else ()
            edit = OwnSuites(_pairs(old, new), gates, new.explanation if new else None)
            head[key] = replace(row, own_suites=edit, caveats=(*row.caveats, *notes))
            if gates and old and key in base:  # What changed in all explains the verdict of either comparison.
                base[key] = replace(base[key], structure=old.structure or base[key].structure)
        elif old and gates and not old.refusal:  # A count or a size: the whole change is one exact comparison.
            base[key], head[key] = old, replace(row, explanation=new.explanation if new else None)
    return Rows(base, head)


def noting_moves(rows: Rows, moves: Mapping[CaseId, CaseId]) -> Rows:
    head = dict(rows.head)
    for key, row in rows.head.items():
        if former := moves.get(key.case):
            head[key] = replace(row, caveats=(*row.caveats, Note("moved", _MOVED.format(former.suite))))
    return Rows(rows.base, head)


def _has_failed(row: Row) -> bool:
    return row.refusal is not None and row.refusal.code in ("crashed", "timeout", "incorrect")


def _alike(old: Row, new: Row) -> bool:
    return old.workload.source is not None and old.workload.source == new.workload.source


def _pairs(old: Row | None, new: Row | None) -> Pairs:
    """Empty where the job ended first, which the judge does not pass."""
    if new is None or old is None or old.refusal:
        return Pairs((), ())
    return new.pairs or Pairs(new.values[: len(old.values)], _ratios(old.values, new.values))


def _ratios(old: Sequence[float], new: Sequence[float]) -> tuple[float, ...]:
    return tuple(log(ours / theirs) for theirs, ours in zip(old, new, strict=False))
