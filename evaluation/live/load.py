"""A noisy neighbour: bursts of arithmetic and memory traffic, on no core, one or two."""

from __future__ import annotations

import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

PROCESSES = 2
MEAN_BURST_S = 0.15
MEAN_REST_S = 0.35


@contextmanager
def bursty(seed: int) -> Iterator[None]:
    neighbours = [multiprocessing.Process(target=_burst, args=(f"{seed}/{i}",), daemon=True) for i in range(PROCESSES)]
    for process in neighbours:
        process.start()
    try:
        yield
    finally:
        for process in neighbours:
            process.kill()
            process.join()


def _burst(seed: str) -> None:
    rng, memory = random.Random(seed), bytearray(16 << 20)
    while True:
        time.sleep(rng.expovariate(1 / MEAN_REST_S))
        end, copies = time.monotonic() + rng.expovariate(1 / MEAN_BURST_S), rng.random() < 0.5
        while time.monotonic() < end:
            memory.copy() if copies else sum(range(20_000))
