"""Functions take turns in blocks of a few milliseconds, on the same cores."""

from __future__ import annotations

import itertools
import time
from collections.abc import Mapping, Sequence
from functools import cache, partial
from math import ceil, isfinite
from typing import Final, NamedTuple

from regress.measure.lockstep import passes, rare_calls, samples
from regress.measure.lockstep.samples import GROWING, Block, TimedBlocks
from regress.measure.lockstep.trial import PrecisionGoal, Trial
from regress.measure.lockstep.turns import NOT_PINNED, balanced_order
from regress.measure.process import Failure
from regress.measure.record import HEAD
from regress.measure.shared import threads
from regress.measure.wire import Pin, TimeBlock, Usage, WarmUp
from regress.measure.workers.side import Side
from regress.model.notes import Note
from regress.model.words import counted

#: A block is a run of calls that is timed as one, and aims to last this long.
BLOCK_S: Final = 0.001
ROUNDS: Final = 30
#: Two sides need fewer, since a pair cancels the machine's noise and noisy pairs get more rounds.
PAIRED_ROUNDS: Final = 12
FEWEST_ROUNDS: Final = 4

#: A trial makes this many calls, so that it meets a slow one in fifty, unless they would take more than `LONGEST_S`.
ENOUGH_CALLS: Final = 50
LONGEST_S: Final = 1.5
FEW_CALLS: Final = Note("few_calls", "Calls are long and a trial makes few, so a rare slow one could be missed.")

#: Blocks are sized by the warm-up. If calls keep growing, the trial ends once it has taken this many times its plan.
_OVERRUN: Final = 10

#: A new pool's threads spin for a while with no work. If too many threads are busy, the warm-up goes on this long.
_SETTLING_S: Final = 0.4


class TimedFunction(NamedTuple):
    side: Side
    reference: bool = False  #: Time the case's reference, not the case.


class BlockPlan(NamedTuple):
    rounds: int
    calls: int
    lead_in: int  #: The calls before each block, which warm the caches after the other side's turn.


def block_plan(call_s: float, rounds: int = ROUNDS) -> BlockPlan:
    if call_s * ENOUGH_CALLS > LONGEST_S:
        return BlockPlan(max(FEWEST_ROUNDS, 2 * int(LONGEST_S / 3 / call_s / 2)), 1, 0)
    calls = max(1, round(BLOCK_S / call_s))
    lead_in = ceil(calls / 4)
    return BlockPlan(max(rounds, 2 * ceil(ENOUGH_CALLS / (calls + lead_in) / 2)), calls, lead_in)


def time_blocks(functions: Sequence[TimedFunction], trial: Trial, goal: PrecisionGoal) -> list[TimedBlocks]:
    """Warm each function up, and let them run blocks in turn. With two functions, the blocks of a round are a pair.

    Two sides get the same blocks. A reference gets its own, since it may be a thousand times slower than its case.
    Whether to go on depends on the pairs' scatter and never on their level, so it favours neither side.
    """
    usages = _warm_up_until_settled(functions, trial)
    has_reference = any(function.reference for function in functions)
    if not has_reference:
        trial.warm_up_s = {each.side: usage["call_s"] for each, usage in zip(functions, usages, strict=True)}
    busy = max(usage["threads"] for usage in usages)
    computes = all(usage["computes"] for usage in usages)
    sides = list(dict.fromkeys(function.side for function in functions))
    cores = _pin(sides, busy, trial) if (len(sides) > 1 or busy > 1) and computes else []
    if len(cores) > 1:  # Until now two threads may have shared a core, and waited for each other.
        usages = _warm_up(functions, trial)
    call_s = max(usage["call_s"] for usage in usages)
    slowest = block_plan(call_s, PAIRED_ROUNDS if len(sides) > 1 else ROUNDS)
    searches = not has_reference and rare_calls.can_search(call_s)
    # Where the search stands guard for rare calls, two sides need not make `ENOUGH_CALLS`.
    fewest = PAIRED_ROUNDS if searches and len(sides) > 1 else slowest.rounds
    needed = 0 if has_reference else ceil(trial.record.calls_needed / (slowest.calls + slowest.lead_in))
    plans = [block_plan(usage["call_s"]) if has_reference else slowest for usage in usages]
    timed = [TimedBlocks([], plan.calls, plan.lead_in, computes and busy == 1) for plan in plans]
    planned_s = slowest.rounds * sum(plan.calls * usage["call_s"] for plan, usage in zip(plans, usages, strict=True))
    # With this process on the same core, it never goes idle between two blocks.
    with threads.confine(0, cores if len(cores) == 1 else ()):
        blocks = dict(zip(functions, timed, strict=True))
        _run_rounds(blocks, trial, max(fewest, needed), planned_s, goal)
        if searches and not trial.is_repeat:
            _search_rare_calls(blocks, trial, call_s)
    for side in sides:
        if cores:
            trial.ask(side, Pin([]))
        if len(cores) > 1 and not any(each.is_undisturbed for each in timed):
            side.trial_caveats.append(_too_many_threads(busy, "other processes kept taking some of its cores"))
        if not (has_reference or searches):
            side.trial_caveats.append(FEW_CALLS)
    return timed


def _run_rounds(
    timed: Mapping[TimedFunction, TimedBlocks], trial: Trial, fewest: int, planned_s: float, goal: PrecisionGoal
) -> None:
    start, functions = time.monotonic(), list(timed)
    for done in itertools.count(2, 2):
        for backwards in balanced_order(2, trial.rng):
            order = functions[::-1] if backwards else functions
            for function in order:
                timed[function].blocks.append(_block(function, timed[function], trial))
        spent = time.monotonic() - start
        if spent > max(LONGEST_S, _OVERRUN * planned_s) and (growing := [f for f in timed if timed[f].grows()]):
            for function in growing:
                function.side.trial_caveats.append(GROWING)
            return
        if done < fewest:
            continue
        if len(timed) == 1 or spent >= goal.patience_s or samples.error(*timed.values()) <= goal.precision:
            return


def _search_rare_calls(timed: Mapping[TimedFunction, TimedBlocks], trial: Trial, call_s: float) -> None:
    for function, own in timed.items():
        side = function.side
        if side.name != HEAD or not trial.is_first(side) or trial.record.calls_needed or GROWING in side.trial_caveats:
            continue
        trial.record.calls_needed = rare_calls.calls_needed(own, call_s, partial(_block, function, own, trial))
        if trial.record.calls_needed > len(own.blocks) * (own.calls + own.lead_in):
            passes.start_over(trial, "its slow calls need a longer trial")


def _warm_up_until_settled(functions: Sequence[TimedFunction], trial: Trial) -> list[Usage]:
    deadline, usages = time.monotonic() + _SETTLING_S, _warm_up(functions, trial)
    while max(usage["threads"] for usage in usages) > len(_usable_cores()) > 0 and time.monotonic() < deadline:
        usages = _warm_up(functions, trial)
    return usages


def _warm_up(functions: Sequence[TimedFunction], trial: Trial) -> list[Usage]:
    return [trial.ask(side, WarmUp(reference)) for side, reference in functions]


def _pin(sides: Sequence[Side], busy: int, trial: Trial) -> list[int]:
    """Pin both sides' busy threads to the same cores. Returns those cores, or none if they could not be pinned."""
    allowed, usable = threads.allowed_cores(), _usable_cores()
    if allowed and busy > len(usable):
        for side in sides:
            side.trial_caveats.append(_too_many_threads(busy, f"this job may use {counted(len(usable), 'core')}"))
        return []
    chosen = [trial.rng.choice(allowed)] if allowed and busy == 1 else usable[:busy]
    pinned = [trial.ask(side, Pin(chosen)) for side in sides]
    if len(sides) > 1 and not all(pinned):
        for side in sides:
            side.trial_caveats.append(NOT_PINNED)
    return chosen if any(pinned) else []


_usable_cores = cache(threads.usable_cores)


def _too_many_threads(busy: int, cores: str) -> Note:
    message = f"The case runs {busy} threads, but {cores}. Threads that wait for a core hide small changes"
    return Note("too_many_threads", f"{message}: set OMP_NUM_THREADS lower, or use a machine with more free cores.")


def _block(function: TimedFunction, plan: TimedBlocks, trial: Trial) -> Block:
    side = trial.turn.give(function.side)
    block = Block(**side.ask(TimeBlock(plan.calls, plan.lead_in, function.reference)))
    if not (isfinite(block.seconds + block.lead) and block.seconds > 0):
        with side.blame():
            reason = f"the timer gave {block.seconds:g} s for a block; it must count up in seconds"
            raise Failure("invalid_value", reason)
    return block
