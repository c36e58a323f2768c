"""Finds slow calls that come too rarely for a trial of the usual length.

Every trial starts again at the first call, so more trials never reach a call that is slow every 200th time. Head
therefore goes on alone after its first trial's blocks. If slow calls recur, all trials are made long enough to meet
them, and the judge sees them in the total time.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from math import ceil
from statistics import median
from typing import Final

from regress.measure.lockstep.samples import Block, TimedBlocks

#: The search makes as many calls as fit in `_USUAL_S`, within these bounds, and is not begun if they take `_LONGEST_S`.
FEWEST_CALLS: Final = 256
_MOST_CALLS: Final = 1024
_USUAL_S: Final = 0.1
_LONGEST_S: Final = 3.0

#: A slow block takes this many times the median. Together they must add this share to the total time.
_SLOW: Final = 4
_SHARE: Final = 0.05
#: A milder one takes this many times its neighbours. Noise makes those too, so they must come at an even pace.
_SPIKE: Final = 1.5
_FEWEST_SPIKES: Final = 3
_MARGIN: Final = 1.25


def can_search(call_s: float) -> bool:
    return call_s * FEWEST_CALLS <= _LONGEST_S


def calls_searched(call_s: float) -> int:
    return ceil(min(_MOST_CALLS, max(FEWEST_CALLS, _USUAL_S / call_s)))


def calls_needed(timed: TimedBlocks, call_s: float, next_block: Callable[[], Block]) -> int:
    """How many calls a trial needs to meet the slow ones, or 0 if there are none. `timed` has the blocks so far."""
    per_block, times = timed.calls + timed.lead_in, list(map(_seconds, timed.blocks))
    length = ceil(calls_searched(call_s) / per_block)
    if len(times) >= length:
        return 0
    deadline = time.monotonic() + 3 * _LONGEST_S

    def extend(count: int) -> None:
        while len(times) < count and time.monotonic() < deadline:
            times.append(_seconds(next_block()))

    extend(length)
    slow = _slow_blocks(times)
    if len(slow) == 1:  # One alone may be a pause of the machine.
        extend(slow[0] + 1 + ceil(_MARGIN * length))
        slow = _slow_blocks(times)
    if len(slow) < 2 and not (slow := _even_spikes(times)):
        return 0
    return ceil(_MARGIN * per_block * max(later - earlier for earlier, later in pairwise([-1, *slow])))


def _seconds(block: Block) -> float:
    seconds, delay = block.seconds + block.lead, block.delay + block.lead_delay
    return seconds - delay if delay < seconds else seconds


def _slow_blocks(times: Sequence[float]) -> list[int]:
    usual = median(times)
    slow = [index for index, seconds in enumerate(times) if seconds > _SLOW * usual]
    return slow if _add_up(times, slow) else []


def _even_spikes(times: Sequence[float]) -> list[int]:
    """Spikes that recur from the first block to the last. A period is in calls, so a gap may be off by a block."""
    spikes = [at for at in range(1, len(times) - 1) if times[at] > _SPIKE * max(times[at - 1], times[at + 1])]
    for first, second in combinations(spikes, 2):
        chain, gap = [first, second], second - first
        for spike in spikes:
            if abs(spike - chain[-1] - gap) <= 1:
                chain.append(spike)
        is_whole = max(first, len(times) - 2 - chain[-1]) <= gap + 1
        if is_whole and len(chain) >= _FEWEST_SPIKES and _add_up(times, chain):
            return chain
    return []


def _add_up(times: Sequence[float], slow: Sequence[int]) -> bool:
    usual = median(times)
    return sum(times[index] - usual for index in slow) > _SHARE * usual * len(times)
