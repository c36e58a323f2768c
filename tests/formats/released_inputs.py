"""Files that the first release read into the runs in `imported-by-release/`. Never change either."""

from tests.formats import samples

_COLD = {"nv/cold/time/gpu/mean": 2.0, "nv/cold/time/gpu/stdev/relative": 0.01, "nv/cold/sample_size": 50}
_AXIS = [{"name": "P", "value": "0.50"}]
_TWO_GPUS = {
    "devices": [{"id": n, "name": "A GPU"} for n in (0, 1)],
    "benchmarks": [
        {"name": "k", "states": [samples.nvbench_state(_COLD, device=n, axis_values=_AXIS) for n in (0, 1)]}
    ],
}
_PYTEST = {"fullname": "a.py::test_a[<f at 0x7f>]", "options": {"timer": "perf_counter"}, "stats": {"data": [1.0] * 5}}
_GO_BENCH = {"name": "BenchmarkA", "unit": "ns/op", "value": 5, "extra": "9 times\n4 procs"}


def _vllm(tp, seconds):
    return {
        "benchmark": {"name": "vLLM", "extra_info": {"args": {"tensor_parallel_size": tp, "eager": False}}},
        "model": {"name": "m", "type": "llm"},
        "metric": {"name": "latency_s", "benchmark_values": [seconds] * 5, "extra_info": {"avg_latency": seconds}},
        "runners": [{"name": "cuda", "type": "A GPU", "gpu_info": "A GPU"}],
    }


#: For each stored run, its files by name.
INPUTS = {
    "go": {
        "a": "pkg: a\nBenchmarkA 1 1 ns/op\nBenchmarkA-2 1 2 ns/op\n"
        + "pkg: b\nBenchmarkA 1 3 ns/op\nBenchmarkB-2 1 4 ns/op\n"
    },
    "hud": {"a": [_vllm(1, 4.0), _vllm(4, 1.0)]},
    "hud-pooled": {"a": [_vllm(1, 4.0)], "b": [_vllm(1, 4.0)]},
    "helion": {
        "a": [
            samples.hud_record("helion_latency_ms", [1, 2], shape=["(1,)", "(2,)"]),
            samples.hud_record("helion_speedup", [1, 4]),
        ]
    },
    "helion-pooled": {name: samples.hud_record("helion_latency_ms", [1], shape=["(1,)"]) for name in "ab"},
    "nvbench": {"a": _TWO_GPUS},
    "asv": {env: samples.asv({"time_a": [[1.0], [["8"]]]}, env=env) for env in ("py3.11", "py3.12")},
    "kernelbench": {
        f"baseline_time_{mode}.json": {"level1": {"a.py": {"mean": 1.0}}} for mode in ("torch", "compiled")
    },
    "kernelindex": {"a": [samples.kernelindex(), samples.kernelindex(implementationDigest="sha256:" + "0" * 64)]},
    "tritonbench": dict.fromkeys(("op_gemm_abcdefgh.csv", "op_sum_abcdefgh.csv"), "x;a-latency\n8.0;0.5\n"),
    "tritonbench-output-dir": {"softmax.csv": "x;a-latency\n8;0.5\n"},
    "csv": {"a": "benchmark,value,unit,rows\na,1,ms,256.0\n"},
    "pytest-benchmark": {"a": {"machine_info": {}, "benchmarks": [_PYTEST]}},
    "data-js": {"a": samples.data_js({"Go": [("c" * 40, "go", [_GO_BENCH])]})},
}
