import kernels
from repetitions import REPETITIONS

import regress


@regress.benchmark(name=list(REPETITIONS))
def case(name):
    return kernels.make(name)
