"""Chooses the cases whose compile time is measured for a target."""

from __future__ import annotations

from regress.judge.kernels.pairing import launches_of
from regress.model.key import CaseId
from regress.model.launches import Figures
from regress.model.run import Row, Run

_Programs = dict[str, dict[str, Figures]]  #: By the kernel's name, and then by the program's digest.


def compiles_to_time(run: Run, *, every_kernel: bool) -> dict[CaseId, tuple[set[str], set[str]]]:
    """For each chosen case, the digests of base's programs and of head's.

    The same input takes the compiler the same time. So only a kernel whose input changed is timed, in the case where
    its code grew most. A run that is stored also needs `every_kernel`, each in its first case.
    """
    base = run.base.by_key() if run.base else {}
    cases = {row.key.case: (_programs(base.get(row.key)), new) for row in run.rows if (new := _programs(row))}
    first: dict[str, CaseId] = {}
    grown: dict[str, list[tuple[float, int, CaseId]]] = {}
    for case, (old, new) in sorted(cases.items()):
        for name, programs in new.items():
            first.setdefault(name, case)
            if old and programs.keys() != old.get(name, {}).keys():
                grown.setdefault(name, []).append((_size(new) / _size(old), _size(new), case))
    chosen = {*(max(found)[2] for found in grown.values()), *(first.values() if every_kernel else ())}
    return {case: (_digests(cases[case][0]), _digests(cases[case][1])) for case in sorted(chosen)}


def _programs(row: Row | None) -> _Programs:
    programs: _Programs = {}
    for launch in (launches_of(row) or ()) if row and not row.refusal else ():
        if launch.figures:
            programs.setdefault(launch.name, {})[launch.figures.program] = launch.figures
    return programs


def _size(programs: _Programs) -> int:
    return sum(figures.instructions for own in programs.values() for figures in own.values())


def _digests(programs: _Programs) -> set[str]:
    return {digest for own in programs.values() for digest in own}
