"""Time a case in short blocks, and tell how it uses the processor."""

from __future__ import annotations

import random
import time

from . import layout, scheduler
from .active import Active, Reply
from .loops import Call

WARM_UP_S = 0.01

#: One interruption must not make a short call look long, so there are several batches unless they take too long.
FEWEST_BATCHES = 3
LONGEST_WARM_UP_S = 0.15

#: A thread that ran for less of the warm-up than this is taken to have no part in the case.
ACTIVE_SHARE = 0.1


class Blocks:
    def __init__(self, active: Active) -> None:
        self._active = active
        self._threads = scheduler.Threads()
        self._busy = scheduler.thread_ids()[:1]
        self._cores = scheduler.allowed_cores()
        self._rng = random.Random()

    def warm_up(self, reference: bool) -> Reply:
        """Run in growing batches. Gives the wall time of a call, and whether its threads can be pinned."""
        self._threads.close()
        self._threads = scheduler.Threads()
        before, own, everyone = self._threads.read(), time.thread_time(), time.process_time()
        spent, fastest = self._batches(self._active.function(reference))
        own, everyone = time.thread_time() - own, time.process_time() - everyone
        after = self._threads.read()
        ran, waited = ({t: (after[t][part] - before[t][part]) / 1e9 for t in after} for part in (0, 1))
        main, *others = scheduler.thread_ids()
        self._busy = [main, *(t for t in others if ran.get(t, 0) + waited.get(t, 0) > ACTIVE_SHARE * spent)]
        # Threads or processes that a call starts would inherit a pin, and lose the other cores.
        is_alone = len(self._busy) > 1 or everyone - own < ACTIVE_SHARE * spent
        computes = own + waited.get(main, 0) > 0.5 * spent
        return {"call": fastest, "threads": len(self._busy), "computes": computes and is_alone}

    def pin(self, cores: list[int]) -> Reply:
        """Give each busy thread one of `cores`. With none, give all threads back what they had."""
        if not cores:
            threads = scheduler.thread_ids()
            return {"pinned": scheduler.pin(threads, [self._cores] * len(threads))}
        return {"pinned": scheduler.pin(self._busy, [[core] for core in cores])}

    def block(self, calls: int, lead_in: int, reference: bool) -> Reply:
        """Time `calls` calls, after `lead_in` calls that refill the caches and wake the threads."""
        return layout.shifted(lambda: self._block(calls, lead_in, reference), self._rng)

    def close(self) -> None:
        self.pin([])
        self._threads.close()

    def _block(self, calls: int, lead_in: int, reference: bool) -> Reply:
        timer, run, delay = self._active.timer, self._active.function(reference), self._threads.delay_s
        start = delay()
        lead = timer.time(run, lead_in) if lead_in else 0.0
        middle = delay()
        seconds = timer.time(run, calls)
        end = delay()
        if not timer.is_host_time:
            start = middle = end
        return {"seconds": float(seconds), "delay": end - middle, "lead": float(lead), "lead_delay": middle - start}

    def _batches(self, run: Call) -> tuple[float, float]:
        calls, batches, spent, fastest = 1, 0, 0.0, float("inf")
        while spent < WARM_UP_S or (batches < FEWEST_BATCHES and spent < LONGEST_WARM_UP_S):
            batches += 1
            start = time.perf_counter()
            self._active.timer.time(run, calls)
            took = time.perf_counter() - start
            spent, fastest = spent + took, min(fastest, took / calls)
            calls = max(1, min(2 * calls, int((WARM_UP_S - spent) / fastest) + 1))
        return spent, fastest
