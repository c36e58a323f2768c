"""Real torch.compile, on the CPU."""

from pathlib import Path

import pytest

from tests.measure.compilers.test_jit import NO_FORK
from tests.measure.compilers.test_kernelbench import PROBLEM

pytestmark = pytest.mark.slow

OPS = """\
import torch

def scaled(x):
    y = x * 2 + 1
    {line}
    return y.relu()
"""
SUITE = """
import regress, torch
from ops import scaled

@regress.benchmark
def scale():
    x, kernel = torch.randn(256, 256), torch.compile(scaled)
    return lambda: kernel(x)
"""


def test_the_comment_names_a_new_graph_break_and_the_kernel_count(repo, cli):
    repo.write("ops.py", OPS.format(line=""))
    repo.write("benchmarks/scale.py", SUITE)
    repo.commit()
    repo.write("ops.py", OPS.format(line='print(end="")'))
    cli("check", "--mode", "paired", "--base-ref", "HEAD", "--trials", 1, "--markdown", "comment.md")
    comment = Path("comment.md").read_text()
    assert (
        "**What changed in** `scale`: 1 kernel became 2. A graph break appeared at `ops.py:5` (Failed to trace"
        in comment
    )
    assert "`cpp_fused_add_mul_relu_0` was split into `cpp_fused_add_mul_0` and `cpp_fused_relu_0`" in comment


def test_compiles_are_cold_then_warm_whatever_the_users_caches_hold(repo, measure, tmp_path, monkeypatch):
    theirs = tmp_path / "cache"
    theirs.mkdir()
    (theirs / "fxgraph").write_text("A file where Inductor wants a folder: any use of this cache fails.")
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        monkeypatch.setenv(name, str(theirs))
    repo.write("benchmarks/1_Linear.py", PROBLEM)
    repo.write("benchmarks/0_no_fork.py", f"import regress\n{NO_FORK}@regress.benchmark\ndef plain(): return int")
    repo.write(
        "benchmarks/cases.py",
        """\
        import itertools, regress, torch

        def looped(x):
            for _ in range(2):
                print(end="")
            return x + 1

        @regress.benchmark(copy=[1, 2])
        def twin(copy):
            x, kernel = torch.randn(64, 256), torch.compile(lambda t: t.sin() + 1)
            return regress.Case(lambda: kernel(x), reference=lambda: x.sin() + 1)

        @regress.benchmark
        def early():
            x, kernel = torch.ones(4), torch.compile(lambda t: t + 1, backend="eager")
            kernel(x)
            return lambda: kernel(x)

        @regress.benchmark
        def late():
            kernel = torch.compile(lambda t: t + 1, backend="eager", dynamic=False)
            inputs = itertools.cycle([torch.ones(4), torch.ones(5)])
            return lambda: kernel(next(inputs))

        @regress.benchmark
        def loop():
            x, kernel = torch.ones(4), torch.compile(looped)
            return lambda: kernel(x)
        """,
    )
    code, rows = measure("--measure-compile-time", "--size", "batch_size=4")
    assert code == 0
    assert [path.name for path in theirs.iterdir()] == ["fxgraph"]
    assert not any("probe_failed" in dict(row.caveats) for row in rows.values())
    for case in ("twin[copy=1]", "twin[copy=2]", "1_Linear[batch_size=4,regime=compile]"):
        cold, warm = rows[case, "compile_time"], rows[case, "compile_time_warm"]
        assert (cold.extra["caches"], warm.extra["caches"]) == ({"inductor_misses": 1}, {"inductor_hits": 1})
        assert list(cold.phases) == ["Dynamo", "AOTAutograd", "Inductor", "native compile"]
        assert 0 < sum(times[0] for times in cold.phases.values()) <= cold.values[0]
        assert not {"recompiled", "compiled_in_set_up"} & dict(rows[case, "latency"].caveats).keys()
    assert rows["twin[copy=1]", "latency"].structure.peak_memory_bytes == 64 * 256 * 4
    linear = rows["1_Linear[batch_size=4,regime=compile]", "latency"].structure
    assert [kernel.columns["kernel_category"] for kernel in linear.kernels] == ["cpp", "library"]
    assert ("1_Linear[batch_size=4,regime=eager]", "compile_time") not in rows

    early = rows["early", "compile_time"]
    assert 0 < early.phases["Dynamo"][0] <= early.values[0]
    assert "compiled_in_set_up" not in dict(early.caveats)
    assert "size mismatch" in dict(rows["late", "latency"].caveats)["recompiled"]
    assert rows["late", "recompiles"].values == (1,)
    (graph_break,) = rows["loop", "latency"].structure.graph_breaks
    assert (graph_break.file, graph_break.line) == ("benchmarks/cases.py", 5)
    assert "gave up on looped" in dict(rows["loop", "latency"].caveats)["ran_eagerly"]
    assert "ran_eagerly" not in dict(rows["late", "latency"].caveats)
    assert rows["loop", "kernel_count"].values == (0,)
