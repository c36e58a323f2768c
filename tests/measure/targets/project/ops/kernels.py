"""Kernels that ask for `cuda`. The test edits them to make head."""

import torch
import triton
import triton.language as tl

from ops import sizes

ROW = 256
TILE = 32
ROWS = 65_535


@triton.jit
def double_kernel(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)


@triton.jit
def halve_kernel(x, out, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at) / sizes.SCALE)


@triton.jit
def norm_kernel(x, out, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.load(x + at)
    tl.store(out + at, row * tl.sum(row))


@triton.jit
def product_kernel(a, b, out, M: tl.constexpr, K: tl.constexpr):
    m, k = tl.arange(0, M), tl.arange(0, K)
    left, right = tl.load(a + m[:, None] * K + k[None, :]), tl.load(b + k[:, None] * M + m[None, :])
    tl.store(out + m[:, None] * M + m[None, :], tl.dot(left, right))


@triton.jit
def fill_kernel(out, length, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, 1.0, at < length)


@triton.jit
def shifted(value):
    return value + 1.0


@triton.jit
def shift_kernel(x):
    tl.store(x, shifted(tl.load(x)))


@triton.autotune([triton.Config({"BLOCK": 64}, num_warps=2), triton.Config({"BLOCK": 128}, num_warps=4)], key=[])
@triton.jit
def tuned_kernel(out, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK < 512)
    tl.store(out + tl.arange(0, BLOCK), 0.0)


def double(x, warps=4):
    assert x.is_cuda
    out = torch.empty_like(x)
    double_kernel[(triton.cdiv(x.numel(), 128),)](x, out, x.numel(), BLOCK=128, num_warps=warps)
    return out


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return double(x)

    @staticmethod
    def backward(ctx, grad):
        out = torch.empty(grad.shape, device=grad.device)
        assert out.device.type == "cuda"
        halve_kernel[(1,)](grad, out, BLOCK=128)
        return out


@torch.library.custom_op("ops::double", mutates_args=(), device_types="cuda")
def double_op(x: torch.Tensor) -> torch.Tensor:
    return double(x)


def by_card(x):
    return double(x, warps=torch.cuda.get_device_properties(0).warp_size // 8)


def norm(x):
    norm_kernel[(1,)](x, x, BLOCK=ROW, num_warps=1)


def product(x, depth=TILE):
    product_kernel[(1,)](x, x, x, M=64, K=depth, num_warps=8)


def product_with_fallback(x):
    try:
        product(x, 1024)
    except triton.runtime.errors.OutOfResources:
        product(x, 32)


def double_labelled(x, labels):
    double_kernel[(1,)](labels, x, 16, BLOCK=128)
    return double(x[: labels.max().item()])


def double_while_small(x):
    out = double(x)
    if out.sum().item() > 0:
        out = double(out, warps=2)
    return out


def validated(weights):
    assert weights.min() > 0
    assert weights.dim() == 2
    return weights


def double_rows(x, rows):
    double_kernel[(1, rows)](x, x, 16, BLOCK=128)
