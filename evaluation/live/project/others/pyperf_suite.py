import functools
import time

import pyperf
from repetitions import REPETITIONS


@functools.cache
def made(name):
    import kernels  # Only workers pay for torch.

    return kernels.make(name)


def timed(loops, name):
    call = made(name)
    start = time.perf_counter()
    for _ in range(loops):
        call()
    return time.perf_counter() - start


runner = pyperf.Runner()
for name in REPETITIONS:
    runner.bench_time_func(name, timed, name)
