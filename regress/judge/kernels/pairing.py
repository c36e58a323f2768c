"""Finds each of head's launches among base's, and says how the two differ."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from regress.model.launches import Figures, Launch, Status
from regress.model.notes import ADDED_SHAPES, STOPPED_AT_CHECK, Note
from regress.model.run import Row


class Pair(NamedTuple):
    base: Launch | None
    head: Launch | None

    @property
    def newest(self) -> Launch:
        launch = self.head or self.base
        assert launch is not None
        return launch

    @property
    def figures(self) -> tuple[Figures, Figures] | None:
        """Those of both sides, if both would run on the card."""
        old, new = (each.figures if each and not each.fault else None for each in self)
        return (old, new) if old and new else None

    @property
    def status(self) -> Status:
        if self.base is None or self.head is None:
            return "gone" if self.base else "new"
        old, new = ((each.figures, not each.fault) for each in (self.base, self.head))
        return "same" if old == new else "changed"


def _likenesses(base: Sequence[Launch], head: Sequence[Launch]) -> Sequence[Callable[[Launch], Hashable]]:
    """Launches that agree in one of these are paired in their order, and the rest go on to the next.

    The last two find a kernel under a new name.
    """
    old, new = ({(each.name, *item) for each in side for item in each.arguments.items()} for side in (base, head))

    def kept_arguments(launch: Launch) -> Hashable:
        """Without those that the change has added, removed or given another value."""
        own = {(launch.name, *item) for item in launch.arguments.items()}
        return frozenset(own & old & new)

    return (
        lambda launch: (launch.name, launch.config, repr(launch.arguments), launch.figures and launch.figures.grid),
        lambda launch: (launch.name, launch.config, launch.figures and (launch.figures.code, launch.figures.grid)),
        lambda launch: (launch.name, launch.config, kept_arguments(launch), launch.figures and launch.figures.grid),
        lambda launch: (launch.name, launch.config, kept_arguments(launch)),
        lambda launch: (launch.name, launch.config),
        lambda launch: (launch.name, kept_arguments(launch)),
        lambda launch: launch.name,
        lambda launch: launch.figures.code if launch.figures else launch.name,
        lambda launch: launch.config,
    )


def launches_of(row: Row | None) -> tuple[Launch, ...] | None:
    return row.structure.launches if row and row.structure else None


def stops_elsewhere(row: Row | None, other: Row | None) -> bool:
    """Whether a check of values ended `row`, and not `other`. A check may have moved to another line."""
    ours, theirs = (
        {_anywhere(note) for note in (each.caveats if each else ()) if note.code == STOPPED_AT_CHECK}
        for each in (row, other)
    )
    return bool(ours - theirs)


def are_declined_alike(row: Row | None, other: Row | None) -> bool:
    ours, theirs = (each.refusal if each else None for each in (row, other))
    return bool(ours and theirs and ours.code == theirs.code == "declined" and _anywhere(ours) == _anywhere(theirs))


def _anywhere(note: Note) -> str:
    """Without its line number."""
    return re.sub(r"\d+", "", note.message)


def pair(base: Sequence[Launch], head: Sequence[Launch]) -> list[Pair]:
    waiting, partners = list(base), dict[int, Launch]()
    for likeness in _likenesses(base, head):
        alike: dict[Hashable, list[Launch]] = {}
        for launch in reversed(waiting):
            alike.setdefault(likeness(launch), []).append(launch)
        for place, launch in enumerate(head):
            if place not in partners and (found := alike.get(likeness(launch))):
                partners[place] = found.pop()
        taken = set(map(id, partners.values()))
        waiting = [launch for launch in waiting if id(launch) not in taken]
    return [*(Pair(partners.get(place), new) for place, new in enumerate(head)), *(Pair(old, None) for old in waiting)]


def choices(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Head's launches, in the sets from which a card runs one: those of an autotuner's call, and any other alone.

    A new call begins where a configuration comes again. A launch is recorded only once, so what a call lacks is taken
    from the call before.
    """
    calls: list[dict[str | None, Pair]] = []
    latest: dict[str, tuple[dict[str | None, Pair], set[str]]] = {}  #: By kernel, with the call's own configurations.
    for each in pairs:
        if each.head and not each.head.config:
            calls.append({None: each})
        elif each.head and (config := each.head.config):
            call, tried = latest.get(each.head.name, ({}, {config}))
            if config in tried:
                call, tried = latest[each.head.name] = dict(call), set()
                calls.append(call)
            call[config] = each
            tried.add(config)
    return [list(call.values()) for call in calls]


def further_launches(row: Row, before: Row | None) -> list[Launch]:
    """Those that `row` adds, of the kernels whose launches in base it repeats with the same arguments."""
    base = launches_of(before) or ()
    pairs = pair(base, launches_of(row) or ())
    changed = {
        old.name
        for old, new in pairs
        if old and not (new and all(new.arguments.get(name, value) == value for name, value in old.arguments.items()))
    }
    repeated = {(each.name, each.config) for each in base if each.name not in changed}
    return [new for old, new in pairs if new and not old and (new.name, new.config) in repeated]


def compared_launches(row: Row, before: Row | None) -> list[Launch]:
    """Without those for shapes that only head's suite has."""
    has_added = any(note.code == ADDED_SHAPES for note in row.caveats)
    added = set(map(id, further_launches(row, before) if has_added else ()))
    return [each for each in launches_of(row) or () if id(each) not in added]


def worsenings(old: Figures, new: Figures) -> Iterator[str]:
    """What often makes a kernel slower, and is often the price of making it faster."""
    before, after = old.instruction_classes, new.instruction_classes
    if before.get("tensor_core") and not after.get("tensor_core"):
        yield "tensor cores are no longer used"
    if after.get("fp64") and not before.get("fp64"):
        yield "fp64 arithmetic is new"
    if 0 < _widest_load(new) < _widest_load(old):
        yield f"the widest load went from {_widest_load(old)} to {_widest_load(new)} bits"
    if old.occupancy is not None and new.occupancy is not None and new.occupancy < old.occupancy:
        yield f"occupancy fell from {old.occupancy:.0%} to {new.occupancy:.0%}"


def _widest_load(figures: Figures) -> int:
    widths = (name.removeprefix("load_") for name in figures.instruction_classes)
    return max((int(width) for width in widths if width.isdecimal() and len(width) < 5), default=0)
