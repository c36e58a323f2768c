"""Lockstep for latency: functions take turns in blocks of a few milliseconds, on the same cores."""

from __future__ import annotations

import random
import time
from collections.abc import Sequence
from math import ceil, inf, isfinite
from typing import Final, NamedTuple

from regress.measure.processes.connection import Reply
from regress.measure.processes.process import Failure
from regress.measure.trial import samples
from regress.measure.trial.lockstep import NOT_PINNED, Participant, TurnLock
from regress.measure.trial.samples import Block, TimedBlocks
from regress.measure.worker.scheduler import allowed_cores
from regress.model.notes import Note

BLOCK_S: Final = 0.0015
ROUNDS: Final = 20
FEWEST_ROUNDS: Final = 4

#: A trial makes this many calls, so that it meets a slow one in fifty, unless they would take more than `LONGEST_S`.
ENOUGH_CALLS: Final = 50
LONGEST_S: Final = 1.5
FEW_CALLS: Final = Note("few_calls", "Calls are long and a trial makes few, so a rare slow one could be missed.")


class TimedFunction(NamedTuple):
    seat: Participant
    reference: bool = False  #: Time the case's reference, not the case.


class PrecisionGoal(NamedTuple):
    """Two sides get more rounds while their log ratio's standard error is above `precision`, for `patience_s`."""

    precision: float = inf
    patience_s: float = 0.0


class BlockPlan(NamedTuple):
    rounds: int
    calls: int
    lead_in: int


def plan_for(call_s: float) -> BlockPlan:
    if call_s * ENOUGH_CALLS > LONGEST_S:
        return BlockPlan(max(FEWEST_ROUNDS, 2 * int(LONGEST_S / 3 / call_s / 2)), 1, 0)
    calls = max(1, round(BLOCK_S / call_s))
    lead_in = ceil(calls / 4)
    return BlockPlan(max(ROUNDS, 2 * ceil(ENOUGH_CALLS / (calls + lead_in) / 2)), calls, lead_in)


def balanced(rounds: int, rng: random.Random) -> list[bool]:
    """For each round, whether the order is reversed. Every two rounds have both orders, so that a trend cancels."""
    flips = [rng.random() < 0.5 for _ in range(ceil(rounds / 2))]
    return [order for flip in flips for order in (flip, not flip)][:rounds]


def take_turns(
    players: Sequence[TimedFunction], floor: TurnLock, rng: random.Random, effort: PrecisionGoal
) -> list[TimedBlocks]:
    """Warm each player up, and let them run blocks in turn. With two players, the blocks of a round are a pair.

    Two sides get the same blocks. A reference gets its own, since it may be a thousand times slower than its case.
    Whether to go on depends on the pairs' scatter and never on their level, so it favours neither side.
    """
    warm = _warm_up(players, floor)
    threads = max(reply["threads"] for reply in warm)
    computes = all(reply["computes"] for reply in warm)
    seats = list(dict.fromkeys(seat for seat, _ in players))
    pinned = (len(seats) > 1 or threads > 1) and computes and _pin(seats, threads, floor, rng)
    if pinned and threads > 1:  # Until now two threads may have shared a core, and waited for each other.
        warm = _warm_up(players, floor)
    slowest = plan_for(max(reply["call"] for reply in warm))
    has_reference = any(player.reference for player in players)
    plans = [plan_for(reply["call"]) if has_reference else slowest for reply in warm]
    blocks: list[list[Block]] = [[] for _ in players]
    one_thread = computes and threads == 1
    series = [TimedBlocks(each, plan.calls, plan.lead_in, one_thread) for each, plan in zip(blocks, plans, strict=True)]
    rounds, deadline = slowest.rounds, time.monotonic() + effort.patience_s
    while rounds:
        for backwards in balanced(rounds, rng):
            for index in sorted(range(len(players)), reverse=backwards):
                blocks[index].append(_block(players[index], plans[index], floor))
        goes_on = len(seats) > 1 and time.monotonic() < deadline and samples.error(*series) > effort.precision
        rounds = FEWEST_ROUNDS if goes_on else 0
    for seat in seats:
        if pinned:
            floor.give(seat).ask("pin", cores=[])
        if not has_reference and len(blocks[0]) * (slowest.calls + slowest.lead_in) < ENOUGH_CALLS:
            seat.caveats.append(FEW_CALLS)
    return series


def _warm_up(players: Sequence[TimedFunction], floor: TurnLock) -> list[Reply]:
    return [floor.give(seat).ask("warm_up", reference=reference) for seat, reference in players]


def _pin(seats: Sequence[Participant], threads: int, floor: TurnLock, rng: random.Random) -> bool:
    cores = allowed_cores()
    if cores and threads > len(cores):
        return False
    # With several threads, the first cores: Linux numbers the second thread of each physical core last.
    chosen = [rng.choice(cores)] if cores and threads == 1 else cores[:threads]
    pinned = [floor.give(seat).ask("pin", cores=chosen)["pinned"] for seat in seats]
    if len(seats) > 1 and not all(pinned):
        for seat in seats:
            seat.caveats.append(NOT_PINNED)
    return any(pinned)


def _block(player: TimedFunction, plan: BlockPlan, floor: TurnLock) -> Block:
    seat = floor.give(player.seat)
    block = Block(**seat.ask("block", calls=plan.calls, lead_in=plan.lead_in, reference=player.reference))
    if not (isfinite(block.seconds + block.lead) and block.seconds > 0):
        with seat.blamed():
            raise Failure(
                "invalid_value", f"the timer gave {block.seconds:g} s for a block; it must count up in seconds"
            )
    return block
