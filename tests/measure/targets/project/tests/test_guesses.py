import unittest

import pytest
import torch
import triton
from helpers import assert_alike
from ops import kernels
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint


def ones(*shape):
    return torch.ones(shape or 128, device="cuda", requires_grad=True)


def test_reports():
    x, errors = ones(), {}
    y = kernels.Double.apply(x)
    torch.testing.assert_close(y, 2 * x, rtol=0, atol=1e-2 if x.dtype == torch.half else 1e-5)
    if not torch.allclose(y, 2 * x):
        worst = torch.nn.functional.l1_loss(y, 2 * x)
        pytest.fail(f"off by {worst}")
    errors["forward"] = (kernels.double(x) - 2 * x).abs().max().item()
    assert errors["forward"] < 1e-3
    for a, b in zip(y.tolist(), x.tolist(), strict=True):
        assert a == pytest.approx(2 * b)
    is_close = torch.allclose(y, 2 * x)
    print("match" if is_close else "differ")
    y.sum().backward()


def test_assertions_of_other_modules():
    x = ones()
    y = kernels.Double.apply(x)
    assert_alike(y, x)
    unittest.TestCase().assertGreater(y.sum().item(), 0)
    weights = kernels.validated(ones(1024, 1024))
    for wrong in (-ones(2, 2), weights[None]):
        with pytest.raises(AssertionError):
            kernels.validated(wrong)
    kernels.Double.apply(weights).sum().backward()


def test_training():
    layer = torch.nn.Linear(1024, 1024).cuda()
    weight = torch.nn.init.trunc_normal_(layer.weight, std=0.02)
    checkpoint(lambda x: kernels.Double.apply(x).sin(), weight, use_reentrant=False).sum().backward()
    torch.optim.AdamW([weight]).step()


def test_invented_figures():
    x = torch.ones(128).type_as(ones()).requires_grad_()
    times = triton.testing.do_bench(lambda: kernels.double(x), return_mode="all")
    assert min(times) < triton.testing.do_bench(lambda: 2 * x)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_stats()["allocated_bytes.all.current"]
    if times[0] > 0:
        kernels.Double.apply(x).sum().backward()


def test_other_answers():
    assert isinstance(torch.cuda.current_stream(), torch.cuda.Stream) and torch.cuda.initial_seed() == 0
    assert not torch.from_numpy(torch.ones(2).numpy()).is_cuda
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        x = torch.nn.functional.scaled_dot_product_attention(*[ones(1, 1, 8, 16)] * 3)
    kernels.Double.apply(x).sum().backward()


def test_lacking_attribute():
    kernels.double(ones(128 + torch.cuda.current_stream().priority))


def test_lacking_build():
    torch.Event(device="cuda").record()


def test_branch_not_taken():
    y = kernels.double(ones())
    y = kernels.double(y) if y.any() else y


def test_loop_not_entered():
    y = kernels.double(ones())
    for at in y.nonzero().tolist():
        assert kernels.double(y[at]).all()


def test_early_return():
    y = kernels.double(ones())
    if not y.any():
        return
    kernels.double(y)


def test_stored_size():
    sizes = {}
    sizes["n"] = int(kernels.double(ones()).sum())
    kernels.double(ones(128 + sizes["n"]))


def checked_double(x):
    y = kernels.double(x)
    torch.testing.assert_close(y, 2 * x)
    return y


def test_fault_beside_a_guess():
    y = checked_double(ones())
    if y.any():
        kernels.double(y)
    kernels.fill_kernel[(1,)](y, 16, BLOCK=100)


def test_fault_by_a_guess():
    size = int(kernels.double(ones()).sum())
    kernels.fill_kernel[(1,)](ones(), 16, BLOCK=100 + size)


def test_grid():
    kernels.double_rows(ones(), kernels.ROWS)


def test_grid_by_a_guess():
    size = int(kernels.double(ones()).sum())
    kernels.double_rows(ones(), kernels.ROWS - size)
