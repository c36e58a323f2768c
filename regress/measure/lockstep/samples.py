"""From the blocks of one trial to its values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import log, sqrt
from statistics import median
from typing import Final, NamedTuple

from regress.measure.record import Sample
from regress.model.notes import Note

#: A block is disturbed if its threads waited for a core for more than this share of it.
DISTURBED: Final = 0.03

#: With fewer undisturbed blocks than this share, the waiting may be the case's own doing, and all blocks count.
ENOUGH_UNDISTURBED: Final = 0.25

#: For normal noise the deviation is 1.483 median absolute deviations, and a median's error 1.253 times a mean's.
_ERROR_OF_MEDIAN: Final = 1.483 * 1.253

_RISING: Final = 6
_TREND: Final = 0.03
_TRIALS_FOR_A_TREND: Final = 3
WARMING_UP: Final = Note(
    "warming_up", "Calls were still getting faster in every trial, so the value is too high. Warm up in the set-up."
)
GROWING: Final = Note(
    "growing", "Calls got slower within every trial, as when each adds to some state. Undo that in `Case(reset=...)`."
)


class Block(NamedTuple):
    seconds: float
    delay: float = 0.0  #: How long its threads were ready to run, and had no core.
    lead: float = 0.0  #: The seconds of the lead-in calls.
    lead_delay: float = 0.0

    @property
    def is_undisturbed(self) -> bool:
        return self.delay <= DISTURBED * self.seconds


@dataclass(frozen=True)
class TimedBlocks:
    """One function's blocks in one trial."""

    blocks: list[Block]
    calls: int
    lead_in: int
    one_thread: bool  #: With one thread, a delay is exactly the time that another process took.

    def times(self) -> list[float]:
        """Seconds a call in each block."""
        if not self.one_thread:
            return [block.seconds / self.calls for block in self.blocks]
        return [(b.seconds - b.delay if b.delay < b.seconds else b.seconds) / self.calls for b in self.blocks]

    def value(self) -> float:
        return median(_drop_disturbed(self.times(), [block.is_undisturbed for block in self.blocks]))

    def trend(self) -> float:
        """The log ratio of the last third of the blocks to the first, or 0 unless the middle third lies between."""
        times, third = self.times(), len(self.blocks) // 3
        if third < 2 or not (self.one_thread or self.is_undisturbed):
            return 0.0
        first, middle, last = median(times[:third]), median(times[third:-third]), median(times[-third:])
        return log(last / first) if (middle - first) * (last - middle) > 0 else 0.0

    def grows(self) -> bool:
        """Whether the blocks have come to take twice as long, and the last ones each longer than the one before."""
        times = self.times()
        rising = len(times) >= _RISING and all(earlier < later for earlier, later in pairwise(times[-_RISING:]))
        return rising and times[-1] > 2 * times[0] and (self.one_thread or self.is_undisturbed)

    @property
    def is_undisturbed(self) -> bool:
        return sum(block.is_undisturbed for block in self.blocks) >= ENOUGH_UNDISTURBED * len(self.blocks)

    def total(self) -> float:
        """The mean seconds of all calls. Unlike the median, it shows a rare slow call."""
        undisturbed, usual = self.is_undisturbed, self.value()

        def without_delay(seconds: float, delay: float, calls: int) -> float:
            return max(seconds - delay, min(seconds, usual * calls)) if undisturbed or self.one_thread else seconds

        spent = sum(
            without_delay(b.seconds, b.delay, self.calls) + without_delay(b.lead, b.lead_delay, self.lead_in)
            for b in self.blocks
        )
        return spent / (len(self.blocks) * (self.calls + self.lead_in))


def trend_caveats(samples: Sequence[Sample]) -> tuple[Note, ...]:
    """A machine's speed wanders either way. A trend that nearly every trial repeats is the case's own."""
    trends = sorted(sample.trend for sample in samples)
    if len(trends) < _TRIALS_FOR_A_TREND:
        return ()
    spare = len(trends) // 5
    return (WARMING_UP,) if trends[-1 - spare] < -_TREND else (GROWING,) if trends[spare] > _TREND else ()


def log_ratio(base: TimedBlocks, head: TimedBlocks) -> float:
    """The median of log(head / base) over pairs of neighbouring blocks."""
    return median(_log_ratios(base, head))


def error(one: TimedBlocks, other: TimedBlocks) -> float:
    """The standard error of `log_ratio`, from the scatter of the pairs."""
    ratios = _log_ratios(one, other)
    middle = median(ratios)
    return _ERROR_OF_MEDIAN * median(abs(ratio - middle) for ratio in ratios) / sqrt(len(ratios))


def _log_ratios(base: TimedBlocks, head: TimedBlocks) -> Sequence[float]:
    ratios = [log(ours / theirs) for theirs, ours in zip(base.times(), head.times(), strict=True)]
    return _drop_disturbed(
        ratios, [a.is_undisturbed and b.is_undisturbed for a, b in zip(base.blocks, head.blocks, strict=True)]
    )


def _drop_disturbed(values: Sequence[float], undisturbed: Sequence[bool]) -> Sequence[float]:
    kept = [value for value, keep in zip(values, undisturbed, strict=True) if keep]
    return kept if len(kept) >= max(3, ENOUGH_UNDISTURBED * len(values)) else values
