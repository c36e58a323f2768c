"""Why a row changed: the profiles of both sides, and the causes that are read from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

CauseKind = Literal["function", "operator", "kernel", "package"]


class Caller(NamedTuple):
    """An edited function, at one of its edited lines in head."""

    name: str
    file: str
    line: int


@dataclass(frozen=True, slots=True)
class Cause:
    """One place that accounts for a part of a row's change. The causes of a row do not overlap. Unknown is None."""

    name: str
    kind: CauseKind = "function"
    file: str | None = None  #: From the project's root.
    line: int | None = None  #: In head's file.
    change: float | None = None  #: As a share of base's value.
    interval: tuple[float, float] | None = None  #: 95%, of `change`.
    base_calls: int | None = None  #: Within one call of the case.
    head_calls: int | None = None
    edited: bool = False  #: The line differs between the sides.
    detail: str | None = None  #: A few words more, such as the shapes before and after.
    caller: Caller | None = None  #: For a function that was not edited: the edited one under which its time changed.


class Frame(NamedTuple):
    name: str  #: Qualified.
    file: str | None = None  #: From the project's root, or for a library from the folder that it is installed in.
    line: int | None = None
    is_library: bool = False


#: The outermost frame first.
Stack = tuple[Frame, ...]


@dataclass(frozen=True, slots=True)
class Explanation:
    """What was found for one row: its causes, or why there are none."""

    causes: tuple[Cause, ...] = ()  #: Largest first, in the direction of the row's change.
    why_none: str | None = None
    base: Mapping[Stack, float] = field(default_factory=dict)  #: Seconds a call. These two are not kept in a run file.
    head: Mapping[Stack, float] = field(default_factory=dict)


class Operation(NamedTuple):
    """An operator, at the place that ran it."""

    name: str
    caller: Frame | None  #: The project's innermost frame.
    forward: Frame | None = None  #: In a backward pass: the line that is being differentiated.


@dataclass
class Profile:
    """What one side did. Each batch gives seconds a call, and is paired with the other side's batch of that index."""

    stacks: list[dict[Stack, float]] = field(default_factory=list)
    calls: dict[Frame, int] | None = None  #: Of each function, at its first line; -1 where the number varies.
    operators: list[dict[Operation, float]] = field(default_factory=list)
    inputs: dict[Operation, list[str]] | None = None  #: The shapes and dtypes of each run within one call.
    kernels: list[dict[str, float]] = field(default_factory=list)
    launches: dict[str, int] = field(default_factory=dict)
    call_s: float | None = None  #: A call that nothing watched, where watching adds to the time of `stacks`.
