import json
from statistics import median

import numpy as np
import pytest
import torch

from regress.measure.worker.correctness import Tolerance, faults, snapshot

X = torch.randn(8, 4096, generator=torch.Generator().manual_seed(0))
NAN = float("nan")
MASKED = X.masked_fill(X > 0, -1e9)
WIDE = (X.reshape(-1).repeat(12) / 4).softmax(-1)


def fault(got, expected, **tolerance):
    return next(faults(snapshot(got), snapshot(expected), Tolerance(**tolerance)), None)


@pytest.mark.parametrize(
    ("got", "expected"),
    [
        (X * (1 + 1e-5), X),
        (X.bfloat16().softmax(-1), X.softmax(-1)),
        (X.half() * 1.004, X.half()),
        (X.to(torch.float8_e4m3fn), X),
        (X.numpy(), X),
        (MASKED * (1 + 1e-5) + 1e-5, MASKED),
        (WIDE.half(), WIDE),
        (X * 1e-8, X * -1e-8),
        (X.to_sparse(), X),
        (torch.complex(X, X) * (1 + 1e-6), torch.complex(X, X)),
        (X.clone().requires_grad_(), X),
        (torch.tensor([NAN, float("inf")]), torch.tensor([NAN, float("inf")])),
        (torch.tensor([3e-8]), torch.tensor([-1e-8])),
        (torch.empty(0), torch.empty(0)),
        (torch.tensor(2.0), 2.0),
        (np.float32(1.00001), 1.0),
        ({"a": (0.1 + 0.2, "text", None)}, {"a": [0.3, "text", None]}),
    ],
)
def test_rounding_is_not_a_fault(got, expected):
    assert fault(got, expected) is None


@pytest.mark.parametrize(
    ("got", "expected", "message"),
    [
        (X * 1.001, X, "float32, rtol 0.0001"),
        (torch.zeros(8, 4096).bfloat16(), X.bfloat16().softmax(-1), "such as 0 in place of"),
        (MASKED.masked_fill(X <= 0, 0), MASKED, "such as 0 in place of"),
        (torch.zeros_like(WIDE).half(), WIDE.half(), "such as 0 in place of"),
        (X.double() * (1 + 1e-5), X.double(), "float64"),
        (torch.tensor([1.0, NAN]), torch.tensor([1.0, 2.0]), "1 of the 2 values"),
        (torch.tensor([2**60 + 1]), torch.tensor([2**60]), "1 of the 1 values"),
        (np.array([True, False]), np.array([True, True]), "1 of the 2 values"),
        (np.array(["a"]), np.array(["b"]), "1 of the 1 values"),
        (X[:1], X, "the shape (1, 4096)"),
        (None, X, "is a NoneType"),
        ((X, X), (X, -X), "the output[1]"),
        ((X,), (X, X), "has 1 items"),
        ({"a": X}, {"b": X}, "the keys"),
        ((X, X), {"b": X}, "is a list"),
        (10**9 + 1, 10**9, "is 1000000001"),
    ],
)
def test_a_wrong_output_is_described(got, expected, message):
    assert message in fault(got, expected)


def test_a_case_may_set_its_tolerance():
    assert fault(X * 1.001, X, rtol=0.01) is None
    assert fault(X + 0.1, X, atol=0.2) is None
    assert fault(X * (1 + 1e-5), X, rtol=0, atol=0)


def test_a_fast_wrong_kernel_is_refused_and_a_right_one_has_a_speed_up(repo, cli, measure):
    repo.write(
        "benchmarks/sums.py",
        """
        import sys, regress

        def slow():
            return sum(range(20000))

        @regress.benchmark
        def right():
            assert "torch" not in sys.modules
            return regress.Case(lambda: 20000 * 19999 // 2, reference=slow, flops=20000, bytes=8)

        @regress.benchmark
        def wrong():
            return regress.Case(lambda: 20000 * 20000 // 2, reference=slow)

        @regress.benchmark
        def same_buffer():
            out = [0]
            def fill(value):
                out[0] = value
                return out
            return regress.Case(lambda: fill(1), reference=lambda: fill(2))

        @regress.benchmark
        def silent():
            return regress.Case(lambda: None, reference=lambda: None)
        """,
    )
    code, rows = measure(trials=5)
    assert code == 3
    assert rows["wrong", "latency"].refusal == (
        "incorrect",
        "The output is 200000000, and the reference's is 199990000.",
    )
    assert rows["same_buffer", "latency"].refusal.code == "incorrect"
    assert "unchecked" in dict(rows["silent", "latency"].caveats)
    assert {metric for _, metric in rows} == {"latency"}

    table = {record["op"]: record for record in json.loads(cli("convert", "run.json", "--to", "trials").out)}
    assert table["right"]["ratio"] == median(trial["ratio"] for trial in table["right"]["trials"]) > 10
    assert not table["wrong"]["publishable"]
    results = json.loads(cli("compare", "run.json", "run.json", "--json", "-").out)["results"]
    right = next(result for result in results if result["id"] == "right")
    assert right["flops_per_s"] == pytest.approx(20000 / right["head"])
    assert right["bytes_per_s"] == pytest.approx(8 / right["head"])


def test_a_wrong_kernel_cannot_pass_by_overwriting_its_input(repo, measure):
    repo.write(
        "benchmarks/in_place.py",
        """
        import regress

        def put(x, values):
            x[:] = values
            return x

        @regress.benchmark(factor=[0, 1])
        def kernel(factor):
            x = [-1, 2]
            relu = lambda: [max(each, 0) for each in x]
            return regress.Case(lambda: put(x, [factor * each for each in relu()]), reference=relu)

        @regress.benchmark
        def reference():
            x = [1]
            return regress.Case(lambda: [-x[0]], reference=lambda: put(x, [-x[0]]))
        """,
    )
    _, rows = measure()
    assert rows["kernel[factor=0]", "latency"].refusal.code == "incorrect"
    assert rows["kernel[factor=1]", "latency"].refusal is None
    assert rows["reference", "latency"].refusal is None


def test_a_slow_reference_does_not_move_the_latency(repo, measure):
    repo.write(
        "benchmarks/cold.py",
        """
        import time, regress

        now, is_cold = 0.0, False

        def kernel():
            global now, is_cold
            now, is_cold = now + (5e-6 if is_cold else 1e-6), False

        def reference():
            global now, is_cold
            time.sleep(0.035)
            now, is_cold = now + 1e-3, True

        @regress.benchmark
        def a():
            return regress.Case(kernel, reference=reference, timer=lambda: now)
        """,
    )
    row = measure()[1]["a", "latency"]
    assert (*row.values, *row.reference) == pytest.approx((1e-6, 1e-3))
    assert "few_calls" not in dict(row.caveats)
