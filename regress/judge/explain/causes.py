"""Reads the causes of a row's change from the profiles of its two sides.

All time belongs to the project's innermost function on its stack, so a library's time goes to its caller, and no time
counts twice. A function is known by its file and qualified name. For each, the paired batches give the difference in
seconds a call, as a share of base's whole call. An operator that changed is taken out of the function that ran it.

A place stands out if its difference is clear after a correction for the number of places, and is a fair part of the
row's change. Only then are smaller changes of a count listed beside it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Final, NamedTuple, TypeVar

from regress.judge.explain.lines import Lines, Place
from regress.model.causes import Caller, Cause, Explanation, Frame, Operation, Profile, Stack
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM
from regress.model.report import Result
from regress.stats.estimates import Estimate, combine, trimmed_mean_of

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")
_G = TypeVar("_G", bound=Hashable)

ALPHA: Final = 0.05
MOST_CAUSES: Final = 10

#: The least part of the row's change, or of base's call if that is less, for a place to stand out.
FAIR_PART: Final = 0.15

#: However large the change, a smaller part of it is no cause. Much added work also slows the rest, through the caches.
LEAST_PART: Final = 0.02

#: The batches come from one pair of processes, in which the same code may differ by at least this much.
BETWEEN_PROCESSES: Final = 0.01

#: Operators are timed apart and under a dispatch mode, so their times are off by about this share.
_OVERHEAD: Final = 0.1

#: A caller or a callee holds most of a change if it holds this share.
_MOST: Final = 0.7

#: Changed counts account for a row if their time is between these multiples of its change.
_ACCOUNTED: Final = (2 / 3, 2.0)

NONE_STANDS_OUT: Final = "No function or operator stands out. The change may be spread thin, or lie in native code."
SAME_COUNTS: Final = "No count of calls changed, and time on the case's own clock cannot be profiled."
NOT_PROFILED: Final = "It could not be profiled."

_COMPREHENSION: Final = re.compile(r"(\.<locals>)?\.<(listcomp|setcomp|dictcomp|genexpr)>")

#: A file and a qualified name.
_Function = tuple[str, str]

#: A name, the function that ran it, and in a backward pass the function that is being differentiated.
_Operator = tuple[str, _Function | None, _Function | None]

#: For each function, its number of calls and its first line.
_Calls = dict[_Function, tuple[int, int]]


class _Candidate(NamedTuple):
    cause: Cause
    shift: Estimate | None  #: As a share of base's call.
    differs: bool  #: In a count, a shape or a dtype.
    size: float = 0.0  #: Its time on the slower side, as a share of base's call.


class _Bar(NamedTuple):
    """What a place must reach, for one row."""

    change: float
    scatter: float  #: The deviation of the row's change from one pair of processes to the next.

    @property
    def sign(self) -> int:
        return 1 if self.change >= 0 else -1

    @property
    def least(self) -> float:
        return max(FAIR_PART * min(abs(self.change), 1.0), LEAST_PART * abs(self.change))

    def is_reached(self, candidate: _Candidate, tests: int) -> bool:
        """The trials have shown that the change is real, so a place that holds most of it is not put down to luck."""
        shift = candidate.shift
        if shift is None or abs(shift.mean) < self.least or 2 * shift.p_value() > ALPHA / tests:
            return False
        return (
            shift.mean * self.sign > min(abs(self.change), 1.0) / 2
            or abs(shift.mean) > 3 * self.scatter * candidate.size
        )

    def is_telling(self, candidate: _Candidate) -> bool:
        """A count that changed is a fact, but one that cost next to nothing is no cause."""
        shift = candidate.shift
        return candidate.differs and (shift is None or abs(shift.mean) >= max(self.least / 10, shift.margin()))

    def agree(self, shift: Estimate, counted: Estimate, size: float) -> bool:
        """Whether a changed count is enough to explain the difference between the two processes."""
        return abs(shift.mean - counted.mean) <= shift.margin() + 3 * self.scatter * size

    def excludes_zero(self, candidate: _Candidate) -> bool:
        """A count on a clock that cannot be profiled has no interval, and stands."""
        interval = self.sized(candidate).interval
        return interval is None or interval[0] > 0 or interval[1] < 0

    def sized(self, candidate: _Candidate) -> Cause:
        if (shift := candidate.shift) is None:
            return candidate.cause
        margin = shift.at_least((self.scatter * candidate.size) ** 2).margin()
        return replace(candidate.cause, change=shift.mean, interval=(shift.mean - margin, shift.mean + margin))


def attribute(base: Profile, head: Profile, result: Result, lines: Lines) -> Explanation:
    sides, bar = _Sides(base, head, lines), _Bar(result.change or 0.0, _scatter(result))
    operators, taken = sides.operators(bar)
    candidates = [*operators, *sides.functions(bar, taken), *sides.kernels(result.base)]
    tests = sum(each.shift is not None for each in candidates)
    candidates = [each for each in candidates if bar.excludes_zero(each)]
    named = [each for each in candidates if bar.is_reached(each, tests)]
    if any(each.shift and each.shift.mean * bar.sign > 0 for each in named):
        named += [each for each in candidates if bar.is_telling(each) and each not in named]
    else:
        named = [each for each in candidates if each.differs and each.shift is None]
    largest = sorted(named, key=lambda each: (-abs(each.shift.mean if each.shift else 0), not each.cause.edited))
    causes = sorted(map(bar.sized, largest[:MOST_CAUSES]), key=lambda cause: -bar.sign * (cause.change or 0))
    is_counted = base.calls is not None and head.calls is not None
    why_none = NONE_STANDS_OUT if tests or sides.total else SAME_COUNTS if is_counted else NOT_PROFILED
    return Explanation(tuple(causes), None if causes else why_none, _mean(base.stacks), _mean(head.stacks))


def by_counts_alone(explanation: Explanation, result: Result) -> Explanation | None:
    """Only the causes whose count changed, if those account for the row's change."""
    counted = tuple(cause for cause in explanation.causes if cause.base_calls != cause.head_calls)
    share = sum(cause.change or 0.0 for cause in counted) / result.change if result.change else 0.0
    return replace(explanation, causes=counted) if _ACCOUNTED[0] <= share <= _ACCOUNTED[1] else None


def _scatter(result: Result) -> float:
    """Read back from the row's interval. A compile's batches are processes of their own, and show it themselves."""
    if result.interval is None or result.n_head < 2 or result.key.metric in (COMPILE_TIME, COMPILE_TIME_WARM):
        return 0.0
    low, high = result.interval
    return min(
        1.0, (high - low) / max(2 + high + low, 1e-9) / Estimate(0, 1 / result.n_head, result.n_head - 1).margin()
    )


class _Sides:
    def __init__(self, base: Profile, head: Profile, lines: Lines) -> None:
        self._base, self._head, self._lines = base, head, lines
        is_paired = min(len(base.stacks), len(head.stacks)) > 1
        self.total = fmean(sum(batch.values()) for batch in base.stacks) if is_paired else 0.0
        self.total = min(self.total, base.call_s or self.total)

    def functions(self, bar: _Bar, taken: Mapping[_Function, list[Estimate]]) -> Iterator[_Candidate]:
        """`taken` has the shifts of the operators that are named in their own right."""
        base, head = self._base, self._head
        shifts = _shifts(base.stacks, head.stacks, _owning_function, self.total)
        old, new = _calls(base), _calls(head)
        is_counted = base.calls is not None and head.calls is not None
        spent = [_grouped(_mean(side.stacks), _owning_function) for side in (base, head)]
        for function in sorted({*shifts, *old, *new}):
            counts = [side.get(function, (0, 0))[0] for side in (old, new)]
            known = is_counted and min(counts) >= 0 and any(counts)
            shift, parts = shifts.get(function, Estimate(0, 0) if self.total else None), taken.get(function, [])
            if shift is not None and parts:
                shift = _rest(shift, parts)
            before, after = (side.get(function, {}) for side in spent)
            differs, size = known and counts[0] != counts[1], self._size(before, after)
            if shift is not None and differs and all(counts) and not parts:
                more, own = (head, after) if counts[1] > counts[0] else (base, before)
                seconds = [sum(batch.get(stack, 0.0) for stack in own) for batch in more.stacks]
                counted = self._by_count(counts[0], counts[1], seconds)
                if counted and bar.agree(shift, counted, size):
                    shift, size = counted, abs(counted.mean)
            cause = Cause(function[1], "function", function[0])
            if known:
                cause = replace(cause, base_calls=counts[0], head_calls=counts[1])
            if differs or (shift is not None and abs(shift.mean) >= bar.least):
                way = bar.sign if shift is None else 1 if shift.mean >= 0 else -1
                place = self._place(_owners(before), _owners(after), way) or self._start(function, old, new)
                cause = replace(_at(cause, place), detail=_within_library(before, after, way))
                cause = replace(cause, caller=self._edited_caller(cause, before, after, way))
            yield _Candidate(cause, shift, differs, size)

    def operators(self, bar: _Bar) -> tuple[list[_Candidate], dict[_Function, list[Estimate]]]:
        """Those to be named, and their shifts by the function that ran them."""
        base, head = self._base, self._head
        taken: defaultdict[_Function, list[Estimate]] = defaultdict(list)
        if base.inputs is None or head.inputs is None:
            return [], taken
        shifts, found = _shifts(base.operators, head.operators, _operator, self.total), []
        runs = [_grouped(inputs, _operator) for inputs in (base.inputs, head.inputs)]
        spent = [_mean(side.operators) for side in (base, head)]
        for key in dict.fromkeys([*runs[1], *runs[0]]):
            old, new = (Counter(inputs for each in side.get(key, {}).values() for inputs in each) for side in runs)
            shift = shifts.get(key)
            size = self._size(
                *(
                    {each: times.get(each, 0.0) for each in side.get(key, ())}
                    for side, times in zip(runs, spent, strict=True)
                )
            )
            if old == new and not bar.is_reached(_Candidate(Cause(key[0]), shift, False, size), len(shifts)):
                continue
            before, after = (_sites(side.get(key, {}), times) for side, times in zip(runs, spent, strict=True))
            name, caller, forward = key
            way = 1 if (shift.mean if shift else new.total() - old.total() or bar.sign) >= 0 else -1
            file = (forward or caller or (None,))[0]
            cause = Cause(name, "operator", file, base_calls=old.total(), head_calls=new.total())
            detail = ", ".join(filter(None, ("backward" if forward else "", _other_inputs(old, new)))) or None
            if caller and shift:
                taken[caller].append(shift)
            counted = self._by_runs(key, old, new)
            if shift and counted and bar.agree(shift, counted, size):
                shift, size, way = counted, abs(counted.mean), 1 if counted.mean >= 0 else -1
            cause = replace(_at(cause, self._place(before, after, way)), detail=detail)
            found.append(_Candidate(cause, shift, old != new, size))
        return found, taken

    def _by_runs(self, key: _Operator, old: Counter[str], new: Counter[str]) -> Estimate | None:
        """None unless both sides run it, on like inputs, and one more often."""
        before, after = old.total(), new.total()
        if not (before and after) or before == after or any(new[x] * before != old[x] * after for x in old | new):
            return None
        batches = (self._head if after > before else self._base).operators
        return self._by_count(before, after, [sum(_grouped(each, _operator).get(key, {}).values()) for each in batches])

    def _by_count(self, before: int, after: int, seconds: Sequence[float]) -> Estimate | None:
        """What the added or dropped calls cost, from the batches of the side that makes more.

        One process tells that, whatever its layout.
        """
        if len(seconds) < 2 or not self.total:
            return None
        part = (after - before) / max(before, after) / self.total
        cost = trimmed_mean_of([part * each for each in seconds])
        return cost.at_least((_OVERHEAD * cost.mean) ** 2)

    def kernels(self, total: float | None) -> Iterator[_Candidate]:
        base, head = self._base, self._head
        for name, shift in _shifts(base.kernels, head.kernels, str, total or 0.0).items():
            old, new = base.launches.get(name, 0), head.launches.get(name, 0)
            yield _Candidate(Cause(name, "kernel", base_calls=old, head_calls=new), shift, old != new)

    def _size(self, *sides: Mapping[_K, float]) -> float:
        return max(sum(side.values()) for side in sides) / self.total if self.total else 0.0

    def _edited_caller(
        self, cause: Cause, base: Mapping[Stack, float], head: Mapping[Stack, float], way: int
    ) -> Caller | None:
        """The nearest edited function above one that was not edited, if most of its change lies under that."""
        if self._lines.edit_around(cause.file or "", cause.line or 0):
            return None
        moves: defaultdict[tuple[str, str], float] = defaultdict(float)
        places: dict[tuple[str, str], int] = {}
        for side, locate, factor in ((base, self._lines.of_base, -way), (head, self._lines.of_head, way)):
            for stack, seconds in side.items():
                for frame in (each for each in reversed(stack) if not each.is_library):
                    function = function_of(frame) or ("", "")
                    if edit := self._lines.edit_around(function[0], locate(function[0], frame.line or 0).line):
                        moves[function] += factor * seconds
                        places[function] = edit
                        break
        whole = way * (sum(head.values()) - sum(base.values()))
        most = next((function for function, move in moves.items() if move > _MOST * whole > 0), None)
        return most and Caller(most[1], most[0], places[most])

    def _start(self, function: _Function, old: _Calls, new: _Calls) -> Place:
        locate, calls = (self._lines.of_head, new) if function in new else (self._lines.of_base, old)
        return locate(function[0], calls[function][1])

    def _place(
        self, base: Iterable[tuple[Frame, float]], head: Iterable[tuple[Frame, float]], way: int
    ) -> Place | None:
        """The line whose weight moved furthest that way.

        Edited lines compete as one, since which of them took the place of which is a guess.
        """
        moves: defaultdict[Place, float] = defaultdict(float)
        for side, locate, factor in ((base, self._lines.of_base, -way), (head, self._lines.of_head, way)):
            for frame, weight in side:
                moves[locate(frame.file or "", frame.line or 0)] += factor * weight
        edited = {place: move for place, move in moves.items() if place.edited}
        others = {place: move for place, move in moves.items() if not place.edited}
        best = edited if edited and (not others or sum(edited.values()) >= max(others.values())) else others
        return max(best, key=best.__getitem__, default=None)


def _rest(whole: Estimate, parts: Sequence[Estimate]) -> Estimate:
    """Operators are timed apart and with some overhead, so a small rest, or one that only offsets them, is none."""
    taken = sum(part.mean for part in parts)
    rest = whole.mean - taken
    if rest * taken < 0 <= whole.mean * taken:
        rest = 0.0
    return combine(rest, whole, *parts).at_least((_OVERHEAD * sum(abs(part.mean) for part in parts)) ** 2)


def _at(cause: Cause, place: Place | None) -> Cause:
    return replace(cause, line=place.line, edited=place.edited) if place else cause


def _shifts(
    base: Sequence[Mapping[_K, float]],
    head: Sequence[Mapping[_K, float]],
    group: Callable[[_K], _G | None],
    total: float,
) -> dict[_G, Estimate]:
    """For each group, head's seconds less base's, as a share of `total`."""
    count = min(len(base), len(head))
    if count < 2 or total <= 0:
        return {}
    groups = {key: group(key) for key in {key for batch in (*base, *head) for key in batch}}
    shares: defaultdict[_G, list[list[float]]] = defaultdict(lambda: [[0.0] * count, [0.0] * count])
    for side, batches in enumerate((base, head)):
        for index, batch in enumerate(batches[:count]):
            for key, seconds in batch.items():
                if (name := groups[key]) is not None:
                    shares[name][side][index] += seconds / total
    return {
        name: trimmed_mean_of([b - a for a, b in zip(old, new, strict=True)]).at_least(
            (BETWEEN_PROCESSES * max(fmean(old), fmean(new))) ** 2
        )
        for name, (old, new) in shares.items()
    }


def _mean(batches: Sequence[Mapping[_K, float]]) -> dict[_K, float]:
    mean: defaultdict[_K, float] = defaultdict(float)
    for batch in batches:
        for key, seconds in batch.items():
            mean[key] += seconds / len(batches)
    return dict(mean)


def _owner(stack: Stack) -> Frame | None:
    return next((frame for frame in reversed(stack) if not frame.is_library), None)


def _owning_function(stack: Stack) -> _Function | None:
    return function_of(_owner(stack))


def _owners(stacks: Mapping[Stack, float]) -> list[tuple[Frame, float]]:
    return [(owner, seconds) for stack, seconds in stacks.items() if (owner := _owner(stack))]


def _sites(runs: Mapping[Operation, list[str]], seconds: Mapping[Operation, float]) -> list[tuple[Frame, float]]:
    """The lines of these operations, weighted by time where that is known, and else by count."""
    weights = {each: seconds.get(each, 0.0) if seconds else len(inputs) for each, inputs in runs.items()}
    return [(site, weight) for each, weight in weights.items() if (site := each.forward or each.caller)]


def _grouped(table: Mapping[_K, _V], group: Callable[[_K], _G]) -> dict[_G, dict[_K, _V]]:
    groups: dict[_G, dict[_K, _V]] = {}
    for key, value in table.items():
        groups.setdefault(group(key), {})[key] = value
    return groups


def function_of(frame: Frame | None) -> _Function | None:
    """A comprehension is a part of the function that holds it."""
    return frame and (frame.file or "", _COMPREHENSION.sub("", frame.name))


def _operator(operation: Operation) -> _Operator:
    return operation.name, function_of(operation.caller), function_of(operation.forward)


def _calls(profile: Profile) -> _Calls:
    """Lambdas of one function share a name, and so a count."""
    found: _Calls = {}
    for frame, count in (profile.calls or {}).items():
        if not _COMPREHENSION.search(frame.name) and (function := function_of(frame)):
            before, first = found.get(function, (0, frame.line or 0))
            found[function] = -1 if -1 in (before, count) else before + count, first
    return found


def _other_inputs(old: Counter[str], new: Counter[str]) -> str:
    gone, came = old - new, new - old
    if gone and came:
        return f"{gone.most_common(1)[0][0]} → {came.most_common(1)[0][0]}"
    return next(iter((came or gone).most_common(1)), ("",))[0]


def _within_library(base: Mapping[Stack, float], head: Mapping[Stack, float], way: int) -> str | None:
    """The deepest function of a library that holds most of the change in these stacks."""
    moves: defaultdict[tuple[str | None, str], float] = defaultdict(float)
    depths: dict[tuple[str | None, str], int] = {}
    for side, factor in ((base, -way), (head, way)):
        for stack, seconds in side.items():
            start = max(index for index, frame in enumerate(stack) if not frame.is_library) + 1
            below = {(frame.file, frame.name): depth for depth, frame in enumerate(stack[start:])}
            for function, depth in below.items():
                depths.setdefault(function, depth)
                moves[function] += factor * seconds
    whole = way * (sum(head.values()) - sum(base.values()))
    most = max((each for each, move in moves.items() if move > _MOST * whole > 0), key=depths.__getitem__, default=None)
    return most and f"within {most[1]} of {most[0]}"
