"""Whether two rows measure the same thing in the same way on the same kind of machine."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Final

from regress.model.context import Protocol
from regress.model.key import glob_matches
from regress.model.notes import Note
from regress.model.run import Row

_SOURCE_EDITED: Final = Note(
    "source_changed", "The benchmark's own source was edited. If it now does other work, raise its version."
)
_UNKNOWN: Final = Note(
    "environment_unknown", "Some of the hardware is recorded on one side only, so the two machines may differ."
)
_METHOD_UNKNOWN: Final = Note(
    "protocol_unknown", "Some of the way of measuring is recorded on one side only, so the two may differ."
)


def mismatch(base: Row, head: Row, ignored: Sequence[str] = ()) -> Note | None:
    """Why the rows cannot be compared. `ignored` holds patterns of hardware fields that may differ."""
    return (
        different_work(base, head) or _environment(base, head, ignored) or _protocol(base, head) or _clock(base, head)
    )


def different_work(base: Row, head: Row) -> Note | None:
    """The part of `mismatch` that also holds for two rows of one job."""
    if base.unit != head.unit:
        return Note("unit_mismatch", f"Base is in '{base.unit}' and head in '{head.unit}'. Store a new baseline.")
    if base.better != head.better and base.better and head.better:
        return Note("unit_mismatch", f"For base {base.better} is better, for head {head.better}. Store a new baseline.")
    return _workload(base, head)


def same_machine(base: Row, head: Row, ignored: Sequence[str] = ()) -> bool:
    """The part of `mismatch` that is about hardware."""
    return _environment(base, head, ignored) is None


def series_identity(row: Row, ignored: Sequence[str] = ()) -> Hashable:
    """Equal for rows that record the same conditions, which `mismatch` then never keeps apart, direction aside.

    It is the stricter of the two: a field that only one row records is no mismatch, but makes another identity.
    """
    return row.key, *_conditions(row, ignored).values()


def why_not_trials(one: Row, other: Row) -> str | None:
    """What keeps two rows of one side from being pooled. They must be of one series, and share their versions too."""
    here, there = ({**_conditions(row), "direction": row.better} for row in (one, other))
    for name in sorted(one.environment.software.keys() & other.environment.software.keys()):
        here[f"version of {name}"], there[f"version of {name}"] = (r.environment.software[name] for r in (one, other))
    for what, first in here.items():
        if first != (second := there[what]):
            if isinstance(first, frozenset) and isinstance(second, frozenset):
                return f"{what}, in {_list_differences(dict(first), dict(second))},"
            return f"{what} ({_describe(first)} against {_describe(second)})"
    return None


def _conditions(row: Row, ignored: Sequence[str] = ()) -> dict[str, Hashable]:
    """An imported digest counts only where the row has no fields in its place."""
    environment, protocol = row.environment, row.protocol
    hardware = frozenset(_without_ignored(environment.hardware, ignored).items())
    return {
        "unit": row.unit,
        "hardware": hardware if environment.hardware or "*" in ignored else environment.digest,
        "protocol": frozenset(protocol.fields.items()) or protocol.digest,
        "workload version": row.workload.version,
        "workload digest": row.workload.digest,
    }


def _describe(condition: Hashable) -> object:
    return dict(sorted(condition)) if isinstance(condition, frozenset) else condition or "none"


def reservations(base: Row, head: Row, *, same_job: bool = False) -> tuple[Note, ...]:
    """What differs between two comparable rows, and a reader should know."""
    notes: tuple[Note, ...] = ()
    if base.workload.source != head.workload.source and base.workload.source and head.workload.source:
        notes += (_SOURCE_EDITED,)
    if same_job:
        return notes
    if base.protocol.fields != head.protocol.fields:
        notes += (_METHOD_UNKNOWN,)
    old, new = base.environment.hardware, head.environment.hardware
    if old != new:
        what = _hardware_changes(old, new) if old and new else ""
        notes += (
            Note("environment_ignored", f"Compared although the machines differ in {what}.") if what else _UNKNOWN,
        )
    return notes


def changed_conditions(base: Row, head: Row) -> tuple[Note, ...]:
    """The device, timer or number of threads in which two rows of one job differ. Only the change can be the cause."""
    old, new = ({**row.environment.hardware, **row.protocol.fields} for row in (base, head))
    what = _list_differences(old, new) if old and new else ""
    return (Note("conditions_changed", f"Base and head run differently, in {what}."),) if what else ()


def _workload(base: Row, head: Row) -> Note | None:
    old, new = base.workload, head.workload
    if old.version != new.version:
        what = f"version {old.version or 'none'} against {new.version or 'none'}"
    elif old.digest != new.digest and old.digest and new.digest:
        what = "the source's workload digests differ"
    else:
        return None
    return Note("workload_mismatch", f"The workload changed ({what}). It is judged again once base has the new one.")


def _environment(base: Row, head: Row, ignored: Sequence[str]) -> Note | None:
    old, new = base.environment, head.environment
    if old.hardware and new.hardware:  # An imported digest also covers software, which never blocks.
        what = "" if old.hardware == new.hardware else _hardware_changes(old.hardware, new.hardware, ignored)
    else:
        what = "the source's digests" if _differ(old.digest, new.digest) and "*" not in ignored else ""
    if not what:
        return None
    return Note(
        "environment_mismatch",
        f"The machines differ in {what}. Measure both sides on one kind, or allow it with --ignore-environment FIELD.",
    )


def _clock(base: Row, head: Row) -> Note | None:
    """A GPU's mean clock is measured, so it never agrees exactly."""
    old, new = (row.environment.info.get("sm_clock_mhz", "") for row in (base, head))
    if not (old.isdecimal() and new.isdecimal()) or abs(int(old) - int(new)) <= 0.1 * max(int(old), int(new)):
        return None
    return Note("protocol_mismatch", f"The GPU's clock differs ({old} against {new} MHz). Lock it, and measure again.")


def _protocol(base: Row, head: Row) -> Note | None:
    old, new = base.protocol, head.protocol
    if old.fields and new.fields:  # An imported digest also covers counts.
        what = "" if old.fields == new.fields else _protocol_changes(old, new)
    else:
        what = "the source's digests" if _differ(old.digest, new.digest) else ""
    if not what:
        return None
    return Note("protocol_mismatch", f"The ways of measuring differ in {what}. Measure both sides alike.")


def _protocol_changes(old: Protocol, new: Protocol) -> str:
    """Only shared fields count, unless the sides are two whole manifests, in which an absent field says something."""
    if _differ(old.digest, new.digest):
        return _list_differences(old.fields, new.fields)
    shared = old.fields.keys() & new.fields.keys()
    return _list_differences(*({name: side.fields[name] for name in shared} for side in (old, new)))


def _hardware_changes(old: Mapping[str, str], new: Mapping[str, str], ignored: Sequence[str] = ()) -> str:
    """Formats record different fields, so only shared ones count. But a GPU on one side alone is a difference."""
    names = (old.keys() & new.keys()) | {"gpu"}
    return _list_differences(
        *(_without_ignored({name: side[name] for name in names & side.keys()}, ignored) for side in (old, new))
    )


def _without_ignored(hardware: Mapping[str, str], ignored: Sequence[str]) -> dict[str, str]:
    return {name: value for name, value in hardware.items() if not any(glob_matches(each, name) for each in ignored)}


def _differ(old: str | None, new: str | None) -> bool:
    return bool(old and new and old != new)


def _list_differences(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    return ", ".join(
        f"{name} ({old.get(name, 'none')} against {new.get(name, 'none')})"
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    )
