import torch
from ops import kernels

import regress


@regress.benchmark(n=[128])
def double(n):
    x = torch.ones(n, device="cuda")
    return regress.Case(lambda: kernels.double(x), reference=lambda: 2 * x)
