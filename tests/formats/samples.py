"""One small file of each format, laid out as its tool writes it."""

import json


def hud_record(metric, values, model="softmax", **more):
    return {
        "benchmark": {"name": "Helion Benchmark", "extra_info": {"device": "NVIDIA H100", "backend": "triton"}},
        "model": {"name": model},
        "metric": {"name": metric, "benchmark_values": values},
        **more,
    }


def nvbench_state(tags, **more):
    summaries = [
        {"tag": tag, "data": [{"name": "value", "type": "float64", "value": str(value)}]} for tag, value in tags.items()
    ]
    return {"device": 0, "axis_values": None, "summaries": summaries, "is_skipped": False, **more}


def nvbench(*states):
    return {
        "devices": [{"id": 0, "name": "A GPU", "sm_version": 900}],
        "benchmarks": [{"name": "copy", "states": states}],
    }


def asv(results, commit="a" * 40, date=1_700_000_000_000, env="py3.11"):
    columns = ["result", "params", "version", "stats_q_25", "stats_q_75", "stats_repeat", "samples"]
    about = {"commit_hash": commit, "date": date, "env_name": env, "params": {"cpu": "A CPU"}, "version": 2}
    return {**about, "result_columns": columns, "results": results}


def data_js(suites):
    """`suites` maps a name to its entries, each (commit, tool, benches)."""
    entries = {
        suite: [
            {"commit": {"id": commit}, "date": 1_700_000_000_000 + 60_000 * place, "tool": tool, "benches": benches}
            for place, (commit, tool, benches) in enumerate(listed)
        ]
        for suite, listed in suites.items()
    }
    return "window.BENCHMARK_DATA = " + json.dumps(
        {"repoUrl": "https://example.invalid/o/r", "entries": entries}, indent=2
    )


def kernelindex(**spec):
    digests = {
        f"{part}Digest": f"sha256:{part[0].encode().hex() * 32}"
        for part in ("implementation", "workload", "protocol", "environment")
    }
    timing = {"primaryStatistic": "mean", "samples": 50, "latencyNs": {"mean": 1500}}
    spec = {**digests, "status": "passed", "observedAt": "2026-01-31T12:00:00Z", "timing": timing, **spec}
    return {"apiVersion": "kernelindex.dev/v1alpha1", "kind": "BenchmarkRun", "metadata": {"name": "a"}, "spec": spec}


GO_HEADER = "goos: linux\ngoarch: amd64\npkg: example/a\ncpu: A CPU\n"
_COLD = {"nv/cold/time/gpu/mean": 0.002, "nv/cold/time/gpu/stdev/relative": 0.01, "nv/cold/sample_size": 50}
_STATS = {"mean": 0.5, "stddev": 0.01, "rounds": 3, "data": [0.49, 0.5, 0.51]}
_JSON = {
    "hud": [hud_record("helion_latency_ms", [1.5, 2.5], shape=["(1,)", "(2,)"]), hud_record("größe_us", [1, 2], "b")],
    "kernelindex": {"run": kernelindex()},
    "trials": [{"op": "add", "label": "a", "publishable": True, "trials": [{"ours_us": 1.5, "other_us": 2.0}]}],
    "kernelbench": {"level1": {"1_a.py": {"mean": 2.5, "std": 0.1, "num_trials": 100, "hardware": "A GPU"}}},
    "pytest-benchmark": {"machine_info": {}, "benchmarks": [{"fullname": "a.py::test_größe", "stats": _STATS}]},
    "pytest-codspeed": {
        "creator": {"name": "pytest-codspeed"},
        "instrument": {"type": "walltime"},
        "benchmarks": [{"uri": "a.py::test_größe", "stats": {"mean_ns": 102e3, "stdev_ns": 900.0, "rounds": 100}}],
    },
    "nvbench": nvbench(nvbench_state(_COLD, axis_values=[{"name": "N", "value": "8"}])),
    "pyperf": {"metadata": {"name": "a"}, "benchmarks": [{"runs": [{"values": [1.0, 2.0]}, {"values": [3.0]}]}]},
    "google-benchmark": {
        "context": {"num_cpus": 2},
        "benchmarks": [{"name": "a", "real_time": 5.0, "time_unit": "us"}],
    },
    "asv": asv({"a.time_b": [[1.0, 2.0], [["1", "2"]], "v", [0.9, 1.9], [1.1, 2.1], [10, 10]]}),
    "hyperfine": {"results": [{"command": "true", "times": [0.1, 0.2], "exit_codes": [0, 0]}]},
    "github-action-benchmark": [{"name": "größe", "unit": "µs", "value": 12.5}],
}
JSON_SAMPLES = {name: json.dumps(document, indent=2, ensure_ascii=False) + "\n" for name, document in _JSON.items()}
SAMPLES = {
    **JSON_SAMPLES,
    "go": GO_HEADER + "BenchmarkA-4 \t 100\t 12.5 ns/op\t 8 B/op\nBenchmarkA-4 \t 100\t 13.5 ns/op\t 8 B/op\nPASS\n",
    "csv": "benchmark,value,unit,rows\ngröße,12.5,µs,256\ngröße,13.5,µs,256\ngemm,310,TFLOP/s,\n",
    "perf-report": "N,Triton (GB/s),Torch (GB/s)\n256.000000,510.500000,480.250000\n",
    "tritonbench": "(M, N);naive-latency;fast-latency;fast-accuracy\n(4, 8);0.03;0.01;1.0\naverage;0.03;0.01;1.0\n",
}
