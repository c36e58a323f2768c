import compiled

import regress


@regress.benchmark(name=["16", "32", "64", "128"])
def network(name):
    return compiled.make(int(name))
