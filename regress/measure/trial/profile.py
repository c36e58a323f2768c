"""The passes that profile both sides in lockstep. They write into the case's record, and give no value to test.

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

from regress.measure import wire
from regress.measure.shared import threads
from regress.measure.trial import first_call
from regress.measure.trial.lockstep import Participant, balanced, in_slices
from regress.measure.trial.samples import ENOUGH_CALM
from regress.measure.trial.trial import Trial
from regress.measure.wire import CallCounts, Method, Pin, Usage, WarmUp
from regress.model.causes import Frame, Operation, Profile, Stack
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM

BLOCK_S: Final = 0.004
FEWEST_ROUNDS: Final = 6
BATCHES: Final = 24

#: For both sides together. A case that has operators gives a part of it to them.
SECONDS: Final[dict[Method, float]] = {"samples": 3.4, "lines": 2.4, "operators": 1.0, "kernels": 0.8}

#: The share of that time which a glance takes. It is enough where exact counts are most of the answer.
_GLANCE: Final = 0.1

#: Following one line or call adds about this much to the time that is read.
EVENT_S: Final = 4e-7

#: Lines are followed if that adds at most the first share of a call, and to one side at most the second share more.
_MOST_OVERHEAD: Final = 0.5
_MOST_BIAS: Final = 0.015

#: A round counts as disturbed if a side waited for a core for more than this share of it.
_DISTURBED: Final = 0.1

_Usages = dict[Participant, Usage]


def glance(trial: Trial) -> None:
    calls(trial, _GLANCE)


def calls(trial: Trial, share: float = 1.0) -> None:
    first_call.untimed(trial)
    if trial.subject != "calls":
        return
    censuses = {each: trial.turn.give(each).ask(wire.CountCalls()) for each in trial.participants}
    for participant, census in censuses.items():
        counts = census["calls"]
        _profile(trial, participant).calls = None if counts is None else {Frame(*frame): n for frame, n in counts}
    timer, on_device = census["timer"], any(census["on_device"] for census in censuses.values())
    # Under a dispatch mode, compiled code would not run as it does.
    is_eager = all(census["has_torch"] and not census["is_compiled"] for census in censuses.values())
    if timer == "custom":  # Its time passes where no probe can see it.
        if is_eager:
            _list_operators(trial)
        return
    usages, has_operators = _warm_up(trial), is_eager and _list_operators(trial)
    if timer == "wall":
        follows = not trial.record.apart and _can_follow(list(censuses.values()), usages)
        method: Method = "lines" if follows else "samples"
        seconds = share * (SECONDS[method] - (SECONDS["operators"] if is_eager else 0))
        for participant, batches in _take_turns(trial, method, usages, seconds).items():
            _profile(trial, participant).stacks = batches
    if has_operators and not on_device:
        for participant, batches in _take_turns(trial, "operators", usages, share * SECONDS["operators"]).items():
            _profile(trial, participant).operators = [{_operation(s): t for s, t in each.items()} for each in batches]
    if on_device:
        _kernels(trial, usages)


def cold_compile(trial: Trial) -> None:
    trial.enter("cold")
    _compile(trial, COMPILE_TIME)


def warm_compile(trial: Trial) -> None:
    first_call.untimed(trial)
    trial.enter("warm")
    _compile(trial, COMPILE_TIME_WARM)


def _compile(trial: Trial, metric: str) -> None:
    """Each trial is one batch."""
    if trial.subject != "calls":
        return
    trial.prime({participant: ready["to_prime"] for participant, ready in trial.ready.items()}, restart=True)
    if len(trial.participants) > 1 and all(ready["sliceable"] for ready in trial.ready.values()):
        in_slices(trial.participants, wire.ProfileFirstCall(), trial.turn, trial.rng)
    else:
        for participant in trial.participants:
            trial.turn.give(participant).ask(wire.ProfileFirstCall())
    for participant, batches in _collect(trial, [[0]]).items():
        _profile(trial, participant, metric).stacks += batches


def _profile(trial: Trial, participant: Participant, metric: str | None = None) -> Profile:
    return trial.record.side(participant.name).profiles[metric or trial.record.metric]


def _can_follow(censuses: Sequence[CallCounts], usages: _Usages) -> bool:
    call_s = max(usage["call_s"] for usage in usages.values())
    added = [EVENT_S * census["events"] / call_s for census in censuses]
    is_counted = all(census["calls"] is not None for census in censuses)
    return is_counted and max(added) <= _MOST_OVERHEAD and max(added) - min(added) <= _MOST_BIAS


def _warm_up(trial: Trial) -> _Usages:
    """Also puts the sides on the same cores."""
    usages = {each: trial.turn.give(each).ask(WarmUp(reference=False)) for each in trial.participants}
    busy, cores = max(usage["threads"] for usage in usages.values()), threads.allowed_cores()
    if all(usage["computes"] for usage in usages.values()) and busy <= len(cores):
        chosen = trial.rng.sample(cores, busy)
        for participant in trial.participants:
            trial.turn.give(participant).ask(Pin(chosen))
    return usages


def _list_operators(trial: Trial) -> bool:
    listed = {each: trial.turn.give(each).ask(wire.ListOperators()) for each in trial.participants}
    for participant, found in listed.items():
        _profile(trial, participant).inputs = {_operation(tuple(Frame(*f) for f in s)): runs for s, runs in found}
    return any(listed.values())


def _operation(stack: Stack) -> Operation:
    caller, forward, operator = stack
    return Operation(operator.name, caller if caller.name else None, forward if forward.name else None)


def _kernels(trial: Trial, usages: _Usages) -> None:
    launches = {each: trial.turn.give(each).ask(wire.ListKernels()) for each in trial.participants}
    for participant, batches in _take_turns(trial, "kernels", usages, SECONDS["kernels"]).items():
        profile = _profile(trial, participant)
        profile.launches = launches[participant]
        profile.kernels = [{stack[0].name: seconds for stack, seconds in batch.items()} for batch in batches]


def _take_turns(
    trial: Trial, method: Method, usages: _Usages, seconds: float
) -> dict[Participant, list[dict[Stack, float]]]:
    """Rounds of one block a side. Whether a round is kept depends on the scheduler alone, and not on its times."""
    one_thread = all(usage["computes"] and usage["threads"] == 1 for usage in usages.values())
    for participant in trial.participants:
        trial.turn.give(participant).ask(wire.BeginProfile(method, one_thread))
    blocks = {participant: _block(usage["call_s"], usages) for participant, usage in usages.items()}
    waits: list[float] = []
    leads: dict[Participant, list[float]] = {participant: [] for participant in blocks}
    deadline = time.monotonic() + seconds * len(trial.participants) / 2
    while len(waits) < FEWEST_ROUNDS or time.monotonic() < deadline:
        for backwards in balanced(2, trial.rng):
            order = trial.participants[:: -1 if backwards else 1]
            timings = [trial.turn.give(each).ask(blocks[each]) for each in order]
            waits.append(max(timing["delay"] / timing["seconds"] for timing in timings))
            for participant, timing in zip(order, timings, strict=True):
                leads[participant].append(timing["lead"])
    for participant, block in blocks.items():
        if method == "lines" and block.lead_in:
            _profile(trial, participant).call_s = median(leads[participant]) / block.lead_in
    calmest = sorted(waits)[max(FEWEST_ROUNDS, ceil(ENOUGH_CALM * len(waits))) - 1]
    kept = [index for index, wait in enumerate(waits) if one_thread or wait <= max(_DISTURBED, calmest)]
    batches = min(BATCHES, len(kept))
    return _collect(trial, [kept[len(kept) * n // batches : len(kept) * (n + 1) // batches] for n in range(batches)])


def _block(call_s: float, usages: _Usages) -> wire.ProfileBlock:
    """The sides make the same number of calls, unless one would then be too brief to be sampled."""
    slowest = max(usage["call_s"] for usage in usages.values())
    count = max(1, round(BLOCK_S / min(slowest, 2 * call_s)))
    return wire.ProfileBlock(count, ceil(count / 10) if count > 1 else 0)


def _collect(trial: Trial, batches: list[list[int]]) -> dict[Participant, list[dict[Stack, float]]]:
    found = {}
    for participant in trial.participants:
        reply = trial.turn.give(participant).ask(wire.Collect(batches))
        frames = [Frame(*frame) for frame in reply["frames"]]
        stacks = [tuple(map(frames.__getitem__, stack)) for stack in reply["stacks"]]
        found[participant] = [{stacks[index]: seconds for index, seconds in batch} for batch in reply["seconds"]]
    return found
