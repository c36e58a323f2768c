"""Names the lines behind a change of peak memory. Sizes do not scatter as times do, so they have no interval."""

from __future__ import annotations

from collections import defaultdict
from math import copysign
from typing import Final

from regress.judge.explain.lines import Lines
from regress.judge.explain.words import size
from regress.model.causes import Cause, Explanation, Profile
from regress.model.report import Result

#: Of the row's change: what the first cause must account for, and any other.
_LEADING: Final = 0.25
_LEAST: Final = 0.05

_NOT_TRACED: Final = Explanation(why_none="Its allocations could not be traced.")
_SPREAD: Final = Explanation(why_none="No line of the project accounts for much of the change in memory.")


def allocating_lines(base: Profile, head: Profile, result: Result, lines: Lines) -> Explanation:
    """The profiles have one batch each: the bytes that each line held at the call's peak."""
    if not (base.stacks and head.stacks and result.base and result.head):
        return _NOT_TRACED
    held: defaultdict[tuple[str, int], list[float]] = defaultdict(lambda: [0.0, 0.0])
    names, edited = {}, set()
    for side, (profile, place_of) in enumerate(((base, lines.of_base), (head, lines.of_head))):
        for (frame,), amount in profile.stacks[0].items():
            place = place_of(frame.file or "", frame.line or 0)
            where = frame.file or "", place.line
            held[where][side] += amount
            names[where] = frame.name
            edited.update([where] if place.edited else [])
    whole = result.head / result.base - 1
    causes = [
        Cause(
            names[file, line],
            file=file or None,
            line=line or None,
            change=(new - old) / result.base,
            edited=(file, line) in edited,
            detail=f"{size(round(old))} → {size(round(new))}",
        )
        for (file, line), (old, new) in held.items()
        if abs(new - old) / result.base >= _LEAST * abs(whole)
    ]
    causes.sort(key=lambda cause: -(cause.change or 0) * copysign(1, whole))
    return Explanation(tuple(causes)) if causes and (causes[0].change or 0) / whole >= _LEADING else _SPREAD
