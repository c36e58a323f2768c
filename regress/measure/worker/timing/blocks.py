"""Time a case in short blocks, and tell how it uses the processor."""

from __future__ import annotations

import random
import time
from functools import partial

from ...shared import threads
from ...shared.descendants import children_cpu_s
from ...wire import Timing, Usage
from ..system import layout
from .loops import Call
from .timers import Timer

#: The kernel counts other threads' time only at its ticks, so a process with threads needs a longer warm-up.
WARM_UP_S = 0.004
THREADED_WARM_UP_S = 0.01

#: One interruption must not make a short call look long, so there are several batches unless they take too long.
FEWEST_BATCHES = 3
LONGEST_WARM_UP_S = 0.15

#: A thread that ran for less of the warm-up than this is taken to have no part in the case.
ACTIVE_SHARE = 0.1


class Blocks:
    def __init__(self) -> None:
        self._threads = threads.Threads()
        self._busy = threads.thread_ids()[:1]
        self._cores = threads.allowed_cores()
        self._rng = random.Random()
        self._plugs: list[int] | None = None

    def make_room(self) -> None:
        self._plugs = layout.make_room()

    def warm_up(self, timer: Timer, run: Call) -> Usage:
        """Run in growing batches, and note which threads are busy."""
        self._threads.close()
        self._threads = threads.Threads()
        before, own, everyone = self._threads.read(), time.thread_time(), time.process_time()
        children = children_cpu_s()
        spent, fastest = _batches(timer, run, THREADED_WARM_UP_S if len(before) > 1 else WARM_UP_S)
        own, everyone = time.thread_time() - own, time.process_time() - everyone
        after = self._threads.read()
        ran, waited = ({t: (after[t][part] - before[t][part]) / 1e9 for t in after} for part in (0, 1))
        main, *others = threads.thread_ids()
        self._busy = [main, *(t for t in others if ran.get(t, 0) + waited.get(t, 0) > ACTIVE_SHARE * spent)]
        # Threads or processes that a call starts would inherit a pin, and lose the other cores.
        is_alone = len(self._busy) > 1 or everyone - own < ACTIVE_SHARE * spent
        is_alone = is_alone and children_cpu_s() - children < ACTIVE_SHARE * spent
        computes = own + waited.get(main, 0) > 0.5 * spent
        return Usage(call_s=fastest, threads=len(self._busy), computes=computes and is_alone)

    def pin(self, cores: list[int]) -> bool:
        if not cores:
            everyone = threads.thread_ids()
            return threads.pin(everyone, [self._cores] * len(everyone))
        return threads.pin(self._busy, [[core] for core in cores])

    def time(self, timer: Timer, run: Call, calls: int, lead_in: int) -> Timing:
        block = partial(self._time, timer, run, calls, lead_in)
        return layout.call_shifted(block, self._rng, has_room=self._plugs is not None)

    def close(self) -> None:
        layout.release(self._plugs or [])
        self.pin([])
        self._threads.close()

    def _time(self, timer: Timer, run: Call, calls: int, lead_in: int) -> Timing:
        delay = self._threads.delay_s
        start = delay()
        lead = timer.time(run, lead_in) if lead_in else 0.0
        middle = delay()
        seconds = timer.time(run, calls)
        end = delay()
        if not timer.is_host_time:
            start = middle = end
        return Timing(seconds=float(seconds), delay=end - middle, lead=float(lead), lead_delay=middle - start)


def _batches(timer: Timer, run: Call, least_s: float) -> tuple[float, float]:
    calls, batches, spent, fastest = 1, 0, 0.0, float("inf")
    while spent < least_s or (batches < FEWEST_BATCHES and spent < LONGEST_WARM_UP_S):
        batches += 1
        start = time.perf_counter()
        timer.time(run, calls)
        took = time.perf_counter() - start
        spent, fastest = spent + took, min(fastest, took / calls)
        calls = max(1, min(2 * calls, int((least_s - spent) / fastest) + 1))
    return spent, fastest
