import compiled

import regress


@regress.benchmark
def network():
    return compiled.make()
