"""The probes against stand-ins for a compiler's records. test_compiles.py and test_triton.py have the real ones."""

import json

import pytest

from regress.measure.worker.compilers import kernel_source

DYNAMO = """
import sys, types, collections, regress

utils = sys.modules["torch._dynamo.utils"] = types.ModuleType("utils")
utils.counters = collections.defaultdict(collections.Counter)
utils.compilation_time_metrics = {}
utils.graph_break_reasons = []
utils.get_compilation_metrics = list

def compiling(counter):
    done = []
    def run():
        if not done:
            done.append(utils.counters["stats"].update(["unique_graphs"]))
            utils.counters["inductor"][counter] += 1
    return run
"""


def test_a_probe_that_fails_costs_the_explanation_alone(repo, measure):
    case = "del utils.graph_break_reasons\n@regress.benchmark\ndef a(): return compiling('fxgraph_cache_miss')"
    repo.write("benchmarks/a.py", DYNAMO + case)
    code, rows = measure("--measure-compile-time")
    assert code == 0
    assert rows["a", "latency"].values
    assert rows["a", "compile_time"].values
    assert "graph_break_reasons" in dict(rows["a", "latency"].caveats)["probe_failed"]
    assert {metric for _, metric in rows}.isdisjoint({"kernel_count", "graph_breaks"})


@pytest.mark.parametrize(
    ("counter", "refused", "sound"),
    [("hit", "compile_time", "compile_time_warm"), ("miss", "compile_time_warm", "compile_time")],
)
def test_cold_and_warm_are_refused_unless_the_counters_agree(repo, measure, counter, refused, sound):
    repo.write("benchmarks/a.py", f"{DYNAMO}@regress.benchmark\ndef a(): return compiling('fxgraph_cache_{counter}')")
    _, rows = measure("--measure-compile-time")
    assert rows["a", refused].refusal.message.startswith("The compile was not")
    assert rows["a", sound].refusal is None


@pytest.mark.parametrize(
    ("second", "reference", "noted"), [("compiling('x')", "int", True), ("int", "compiling('x')", False)]
)
def test_a_later_compile_is_noted_unless_it_is_the_references(repo, measure, second, reference, noted):
    case = f"""
@regress.benchmark
def a():
    calls, reference = iter([int, {second}]), {reference}
    return regress.Case(lambda: bool(next(calls, int)()), reference=lambda: bool(reference()))
"""
    repo.write("benchmarks/a.py", DYNAMO + case)
    assert ("recompiled" in dict(measure()[1]["a", "latency"].caveats)) == noted


def test_a_suite_that_compiles_nothing_never_imports_dynamo(repo, measure):
    repo.write(
        "benchmarks/a.py",
        """
        import sys, regress, torch

        sys.modules["torch._dynamo.eval_frame"] = torch.autograd.profiler.profile = None

        @regress.benchmark
        def a():
            x = torch.ones(4)
            return regress.Case(lambda: x + x, reference=lambda: 2 * x)
        """,
    )
    code, rows = measure("--measure-compile-time")
    assert (code, list(rows)) == (0, [("a", "latency")])
    assert rows["a", "latency"].caveats == ()


@pytest.mark.parametrize(
    ("why", "said"), [("Dynamo recompile limit exceeded", "recompile limit"), ("Graph break in a loop", "gave up")]
)
def test_a_function_that_dynamo_gave_up_on_is_a_caveat(repo, measure, why, said):
    case = f"""
@regress.benchmark
def a():
    utils.counters["frames"]["total"] += 1
    utils.counters["unimplemented"][{why!r}] += 1
    return int
"""
    repo.write("benchmarks/a.py", DYNAMO + case)
    assert said in dict(measure()[1]["a", "latency"].caveats)["ran_eagerly"]


def test_an_unknown_compiler_that_was_cold_only_once_is_refused_and_its_cache_named(repo, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_JIT_CACHE", str(tmp_path / "jit"))
    repo.write(
        "benchmarks/a.py",
        """
        import functools, os, time, regress

        @functools.cache
        def kernel():
            if not os.path.exists(os.environ["MY_JIT_CACHE"]):
                time.sleep(0.5)
                os.mkdir(os.environ["MY_JIT_CACHE"])

        @regress.benchmark
        def a(): return kernel
        """,
    )
    cli("run", "-o", "run.json", "--trials", 3, "--measure-compile-time")
    results = json.loads(cli("show", "run.json", "--required-n", 3, "--json", "-").out)["results"]
    (refusal,) = [each["refusal"] for each in results if each["metric"] == "compile_time"]
    assert refusal["message"].startswith("Only the first trial was cold")
    assert "$MY_JIT_CACHE" in refusal["message"]


def test_a_timeout_where_helion_may_be_tuning_says_what_to_set(repo, measure):
    repo.write(
        "benchmarks/a.py",
        """
        import os, sys, time, types, regress

        sys.modules["helion.runtime.kernel"] = types.SimpleNamespace(BoundKernel=type("BoundKernel", (), {}))
        assert os.environ["HELION_AUTOTUNE_EFFORT"] == "none"

        @regress.benchmark
        def a(): return lambda: time.sleep(60)
        """,
    )
    assert "HELION_AUTOTUNE_BUDGET_SECONDS" in measure("--timeout", 1.5)[1]["a", "latency"].refusal.message


def wrapper(number, path, operation="+"):
    return f"""
# kernel path: /tmp/{path}/ab/{path}.py
# Topologically Sorted Source Nodes: [y], Original ATen: [aten.add, aten.sum]
triton_red_fused_add_sum_{number} = async_compile.triton('triton_red_fused_add_sum_{number}', \'\'\'
@triton_heuristics.reduction(
    size_hints=[1024, 512],
    reduction_hint=ReductionHint.INNER,
    triton_meta={{'signature': {{0: '*bf16', 1: '*fp32', 2: 'i32', 3: 'i32'}}}},
)
@triton.jit
def triton_red_fused_add_sum_{number}(in_ptr0, out_ptr0, xnumel, rnumel):
    xnumel = 1000
    rnumel = 500
    tl.store(out_ptr0, tl.load(in_ptr0) {operation} 1)
\'\'\', device_str='cuda')

def call(args):
    assert_size_stride(arg0_1, (1000, 500), (500, 1))
    buf0 = empty_strided_cuda((1000, ), (1, ), torch.float32)
    triton_red_fused_add_sum_{number}.run(reinterpret_tensor(arg0_1, (500000, ), (1, ), 0), buf0, 1000, 500, stream=s)
    buf1 = torch.ops.aten.sort.default(buf0)
"""


def test_a_kernel_keeps_its_fingerprint_under_another_number_and_path():
    kernel, library = kernel_source.of_wrapper(wrapper(0, "x"))
    assert library["name"] == "aten.sort.default"
    assert kernel["ops"] == ["add", "sum"]
    columns = {"size_hints": "[1024, 512]", "rnumel": "500", "num_args": "4", "kernel_args_num_gb": "0.001004"}
    assert kernel["columns"].items() >= columns.items()
    assert kernel_source.of_wrapper(wrapper(7, "y"))[0]["fingerprint"] == kernel["fingerprint"]
    assert kernel_source.of_wrapper(wrapper(0, "x", "-"))[0]["fingerprint"] != kernel["fingerprint"]
