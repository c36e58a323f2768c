"""The project of `regress demo --target`: two Triton kernels that ask for a GPU."""

from typing import Final

BEFORE: Final = "num_warps=8"
AFTER: Final = "num_warps=1"

_KERNELS: Final = f"""\
import torch
import triton
import triton.language as tl


@triton.jit
def rms_norm_kernel(x, out, width, BLOCK: tl.constexpr):
    at = tl.program_id(0) * width + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < width
    row = tl.load(x + at, inside, 0.0)
    tl.store(out + at, row * tl.rsqrt(tl.sum(row * row) / width), inside)


@triton.jit
def relu_kernel(x, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.maximum(tl.load(x + at), 0.0))


def norm_relu(x):
    rows, width = x.shape
    out = torch.empty_like(x)
    rms_norm_kernel[(rows,)](x, out, width, BLOCK=triton.next_power_of_2(width), {BEFORE})
    relu_kernel[(out.numel() // 1024,)](out, BLOCK=1024)
    return out
"""

_SUITE: Final = """\
import regress
import torch

from kernels import norm_relu


@regress.benchmark(width=[1024, 8192])
def norm(width):
    x = torch.randn(4096, width, device="cuda")
    return lambda: norm_relu(x)
"""

FILES: Final = {"kernels.py": _KERNELS, "benchmarks/norm.py": _SUITE}
