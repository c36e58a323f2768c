"""The small project that `regress demo` gates."""

from typing import Final

BEFORE: Final = "ITERATIONS = 20"
AFTER: Final = "ITERATIONS = 21"

_TORCH_KERNELS: Final = f"""\
import torch

{BEFORE}
torch.set_num_threads(1)


@torch.compile
def _balance(scores):
    scores = scores - scores.logsumexp(0, keepdim=True)
    return scores - scores.logsumexp(1, keepdim=True)


def sinkhorn(scores):
    for _ in range(ITERATIONS):
        scores = _balance(scores)
    return scores


def rms_norm(x):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)


def random(rows, columns, dtype):
    return torch.randn(rows, columns, dtype=getattr(torch, dtype))
"""

_NUMPY_KERNELS: Final = f"""\
import numpy as np

{BEFORE}


def sinkhorn(scores):
    for _ in range(ITERATIONS):
        scores = scores - np.log(np.exp(scores).sum(0, keepdims=True))
        scores = scores - np.log(np.exp(scores).sum(1, keepdims=True))
    return scores


def rms_norm(x):
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + 1e-6)


def random(rows, columns, dtype):
    return np.random.randn(rows, columns).astype(dtype)
"""

_SUITE: Final = """\
import kernels
import regress


@regress.benchmark(size=[64])
def sinkhorn(size):
    scores = kernels.random(size, size, "float32")
    return lambda: kernels.sinkhorn(scores)


@regress.benchmark(dtype=["float32", "int8"])
def rms_norm(dtype):
    if dtype == "int8":
        raise regress.Refuse("there is no int8 kernel yet")
    x = kernels.random(16, 512, dtype)
    return lambda: kernels.rms_norm(x)
"""


def files(*, with_torch: bool) -> dict[str, str]:
    return {"kernels.py": _TORCH_KERNELS if with_torch else _NUMPY_KERNELS, "benchmarks/layers.py": _SUITE}
