import multiprocessing

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from ops import kernels


@triton.jit
def own_kernel(x):
    tl.store(x, 1.0)


@pytest.fixture
def x():
    return torch.randn(128).to("cuda")


def test_checks_do_not_end_the_test(x):
    x.requires_grad_()
    y = kernels.Double.apply(x)
    error = (y - 2 * x).abs().max().item()
    assert error < 1e-3
    assert y.abs().sum() > 0
    torch.testing.assert_close(y, 2 * x)
    np.testing.assert_allclose(y.detach().cpu().numpy(), 2 * x.detach().cpu().numpy())
    y.backward(torch.ones_like(y))
    assert torch.allclose(x.grad, torch.full_like(x, 2))


def test_huge():
    x = torch.randn(200_000, 200_000, device="cuda")
    assert torch.equal(kernels.double(x @ x.T + 1), x)


def test_host_tensors_stay(x):
    assert not torch.ones(2).is_cuda and not x.cpu().is_cuda and (x + 1).device == torch.device("cuda", 0)
    with torch.autocast("cuda", torch.bfloat16):
        kernels.double(torch.nn.Linear(128, 128).cuda()(x))


def test_custom_operator(x):
    kernels.double_op(x)


def test_by_card(x):
    kernels.by_card(x)


def test_spills(x):
    kernels.norm(x)


def test_tile(x):
    kernels.product(x.half())


def test_fallback(x):
    kernels.product_with_fallback(x.half())


def test_broken(x):
    kernels.shift_kernel[(1,)](x)


def test_tuned(x):
    kernels.tuned_kernel[(1,)](x)


@pytest.mark.parametrize("length", [16, 32, 48, 64])
def test_shapes(x, length):
    kernels.fill_kernel[(1,)](x, length, BLOCK=64)


def test_labels_are_known(x):
    kernels.double_labelled(x, torch.arange(33, device="cuda"))


def test_decides_by_output(x):
    kernels.double_while_small(x)


def test_compiled(x):
    torch.compile(lambda x: x + 1)(x)


def test_processes():
    multiprocessing.Process(target=print).start()


def test_no_kernel(x):
    assert x.shape == (128,)


def test_own_kernel(x):
    own_kernel[(1,)](x)
