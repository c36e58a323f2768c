"""Profile both sides' calls in lockstep, to explain a change of latency.

Counts come first, since they are exact and tell how to time. Code that spends its time in libraries is followed line by
line. Code that runs many lines is sampled, because following them would distort it. torch's operators and a device's
kernels are timed in rounds of their own. What one method found is kept if a later one fails.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from math import ceil
from statistics import median
from typing import Final

from regress.measure.lockstep import passes
from regress.measure.lockstep.samples import ENOUGH_UNDISTURBED
from regress.measure.lockstep.trial import Trial
from regress.measure.lockstep.turns import balanced_order
from regress.measure.shared import threads
from regress.measure.wire import (
    BeginProfile,
    CallCounts,
    Collect,
    CountCalls,
    ListKernels,
    ListOperators,
    Method,
    Pin,
    ProfileBlock,
    Usage,
    WarmUp,
)
from regress.measure.workers.side import Side
from regress.model.causes import Frame, Operation, Stack

BLOCK_S: Final = 0.004
FEWEST_ROUNDS: Final = 6
BATCHES: Final = 24

#: The time for each method, for both sides together. The operators' time is taken out of that of samples or lines.
SECONDS: Final[dict[Method, float]] = {"samples": 3.4, "lines": 2.4, "operators": 1.0, "kernels": 0.8}

#: Following one line or call adds about this much to the time that is read.
EVENT_S: Final = 4e-7

#: Lines are traced only if that adds at most `_MOST_OVERHEAD` of a call, and the two sides' overheads differ by
#: at most `_MOST_BIAS`.
_MOST_OVERHEAD: Final = 0.5
_MOST_BIAS: Final = 0.015

#: A round counts as disturbed if a side waited for a core for more than this share of it.
_DISTURBED: Final = 0.1

_Usages = dict[Side, Usage]


def calls(trial: Trial, share: float = 1.0) -> None:
    """`share` scales the time that is spent."""
    passes.begin(trial)
    if trial.subject != "calls":
        return
    counts = trial.ask_each(CountCalls())
    for side, count in counts.items():
        found = count["calls"]
        trial.profile(side).calls = None if found is None else {Frame(*frame): n for frame, n in found}
    timer, on_device = count["timer"], any(each["on_device"] for each in counts.values())
    # Under a dispatch mode, compiled code would not run as it does.
    is_eager = all(count["has_torch"] and not count["is_compiled"] for count in counts.values())
    if timer == "custom":  # A profiler cannot see where a custom clock's time goes.
        if is_eager:
            _list_operators(trial)
        return
    usages, has_operators = _warm_up(trial), is_eager and _list_operators(trial)
    if timer == "wall":
        traces = not trial.record.apart and _can_trace_lines(list(counts.values()), usages)
        method: Method = "lines" if traces else "samples"
        seconds = share * (SECONDS[method] - (SECONDS["operators"] if is_eager else 0))
        for side, batches in _take_turns(trial, method, usages, seconds).items():
            trial.profile(side).stacks = batches
    if has_operators and not on_device:
        for side, batches in _take_turns(trial, "operators", usages, share * SECONDS["operators"]).items():
            trial.profile(side).operators = [{_operation(s): t for s, t in each.items()} for each in batches]
    if on_device:
        _kernels(trial, usages)


def _can_trace_lines(counts: Sequence[CallCounts], usages: _Usages) -> bool:
    call_s = max(usage["call_s"] for usage in usages.values())
    added = [EVENT_S * count["events"] / call_s for count in counts]
    is_counted = all(count["calls"] is not None for count in counts)
    return is_counted and max(added) <= _MOST_OVERHEAD and max(added) - min(added) <= _MOST_BIAS


def _warm_up(trial: Trial) -> _Usages:
    """Warm the sides up, and pin them to the same cores."""
    usages = trial.ask_each(WarmUp(reference=False))
    busy, cores = max(usage["threads"] for usage in usages.values()), threads.allowed_cores()
    if all(usage["computes"] for usage in usages.values()) and busy <= len(cores):
        trial.ask_each(Pin(trial.rng.sample(cores, busy)))
    return usages


def _list_operators(trial: Trial) -> bool:
    listed = trial.ask_each(ListOperators())
    for side, found in listed.items():
        trial.profile(side).inputs = {_operation(tuple(Frame(*f) for f in s)): runs for s, runs in found}
    return any(listed.values())


def _operation(stack: Stack) -> Operation:
    caller, forward, operator = stack
    return Operation(operator.name, caller if caller.name else None, forward if forward.name else None)


def _kernels(trial: Trial, usages: _Usages) -> None:
    launches = trial.ask_each(ListKernels())
    for side, batches in _take_turns(trial, "kernels", usages, SECONDS["kernels"]).items():
        profile = trial.profile(side)
        profile.launches = launches[side]
        profile.kernels = [{stack[0].name: seconds for stack, seconds in batch.items()} for batch in batches]


def _take_turns(trial: Trial, method: Method, usages: _Usages, seconds: float) -> dict[Side, list[dict[Stack, float]]]:
    """Rounds of one block a side. Whether a round is kept depends on the scheduler alone, and not on its times."""
    one_thread = all(usage["computes"] and usage["threads"] == 1 for usage in usages.values())
    trial.ask_each(BeginProfile(method, one_thread))
    blocks = {side: _block(usage["call_s"], usages) for side, usage in usages.items()}
    waits: list[float] = []
    leads: dict[Side, list[float]] = {side: [] for side in blocks}
    deadline = time.monotonic() + seconds * len(trial.sides) / 2
    while len(waits) < FEWEST_ROUNDS or time.monotonic() < deadline:
        for backwards in balanced_order(2, trial.rng):
            order = trial.sides[:: -1 if backwards else 1]
            timings = [trial.ask(each, blocks[each]) for each in order]
            waits.append(max(timing["delay"] / timing["seconds"] for timing in timings))
            for side, timing in zip(order, timings, strict=True):
                leads[side].append(timing["lead"])
    for side, block in blocks.items():
        if method == "lines" and block.lead_in:
            trial.profile(side).call_s = median(leads[side]) / block.lead_in
    least_wait = sorted(waits)[max(FEWEST_ROUNDS, ceil(ENOUGH_UNDISTURBED * len(waits))) - 1]
    kept = [index for index, wait in enumerate(waits) if one_thread or wait <= max(_DISTURBED, least_wait)]
    batches = min(BATCHES, len(kept))
    return collect(trial, [kept[len(kept) * n // batches : len(kept) * (n + 1) // batches] for n in range(batches)])


def _block(call_s: float, usages: _Usages) -> ProfileBlock:
    """The sides make the same number of calls, unless one would then be too brief to be sampled."""
    slowest = max(usage["call_s"] for usage in usages.values())
    count = max(1, round(BLOCK_S / min(slowest, 2 * call_s)))
    return ProfileBlock(count, ceil(count / 10) if count > 1 else 0)


def collect(trial: Trial, batches: list[list[int]]) -> dict[Side, list[dict[Stack, float]]]:
    found = {}
    for side, reply in trial.ask_each(Collect(batches)).items():
        frames = [Frame(*frame) for frame in reply["frames"]]
        stacks = [tuple(map(frames.__getitem__, stack)) for stack in reply["stacks"]]
        found[side] = [{stacks[index]: seconds for index, seconds in batch} for batch in reply["seconds"]]
    return found
