"""What each harness may write beyond the usual case."""

import json
import math
import re
from pathlib import Path
from statistics import stdev
from types import ModuleType

import pytest
from pytest import approx

from regress.api import load
from regress.formats.native import run as native
from regress.formats.registry import READERS
from regress.model.errors import RegressError
from regress.model.key import Key
from tests.formats import samples
from tests.formats.samples import GO_HEADER, SAMPLES


@pytest.mark.parametrize("name", SAMPLES)
def test_a_format_is_known_by_its_content(save, name):
    assert load(save(SAMPLES[name], "misleading.csv")).format == name


def test_go_gives_a_row_for_each_unit_with_its_direction(read):
    found = read(
        f"{GO_HEADER}Unit hits better=higher\nBenchmarkA/n=8-4 10 5 ns/op 2.5 MB/s 0 allocs/op 7 hits 3 odd/op\n"
    )
    assert {metric: (row.values[0], row.unit, row.better) for (_, metric), row in found.items()} == {
        "latency": (5e-9, "s", "lower"),
        "throughput": (2.5e6, "B/s", "higher"),
        "allocations": (0, "count", "lower"),
        "hits": (7, "hits", "higher"),
        "odd/op": (3, "odd", None),
    }
    assert found["BenchmarkA/n=8[procs=4]", "latency"].environment.hardware == {
        "cpu": "A CPU",
        "arch": "amd64",
        "threads": "4",
    }


def test_go_s_counts_are_iterations_and_its_appended_runs_are_trials(read):
    once = GO_HEADER + "BenchmarkA 1 1 ns/op\nBenchmarkA 1 2 ns/op\nBenchmarkA 1 9 ns/op\nPASS\n"
    one, two = (read(text)["BenchmarkA[procs=1]", "latency"] for text in (once, once * 2))
    assert (one.evidence, len(one.values), two.evidence, two.values) == ("iteration", 3, "process", (2e-9, 2e-9))


def test_go_tells_one_name_apart_by_package_and_by_procs_in_one_file_or_several(read, save):
    assert [name for name, _ in read("BenchmarkA 1 1 ns/op\nBenchmarkA-2 1 1 ns/op\n")] == [
        "BenchmarkA[procs=1]",
        "BenchmarkA[procs=2]",
    ]
    files = [save(f"pkg: {name}\nBenchmarkA 1 1 ns/op\n", name) for name in "ab"]
    assert [row.key.suite for row in load(*files).rows] == ["a", "b"]


def test_go_s_failures_and_panics_are_kept_and_a_benchmark_s_own_output_is_passed_over(read):
    found = read(
        GO_HEADER
        + "BenchmarkLoud-4 \thello\nhello\n 100\t 7 ns/op\n--- FAIL: BenchmarkB/x-4\n    b_test.go:9: no device\n"
        "--- FAIL: BenchmarkB\nBenchmarkC-4 \tpanic: boom\n"
    )
    assert [(name, row.values or row.refusal) for (name, _), row in found.items()] == [
        ("BenchmarkLoud[procs=4]", (7e-9,)),
        ("BenchmarkB/x", ("crashed", "The benchmark failed. b_test.go:9: no device")),
        ("BenchmarkC", ("crashed", "panic: boom")),
    ]


def google(*entries):
    return {"context": {}, "benchmarks": [{"time_unit": "ns", **entry} for entry in entries]}


@pytest.mark.parametrize("end", ["BenchmarkB-4 \tsignal: killed\nFAIL\n", "BenchmarkB\nexit status 3\nFAIL\n"])
def test_go_s_benchmark_that_ends_the_process_is_a_crash(read, end):
    found = read("BenchmarkA-4 1 5 ns/op\n" + end)
    assert (found["BenchmarkA[procs=4]", "latency"].refusal, found["BenchmarkB", "latency"].refusal.code) == (
        None,
        "crashed",
    )


def test_google_benchmark_s_aggregates_of_2018_are_no_benchmarks_and_no_repetitions(read):
    times = [("a", 1), ("a", 3), ("a_mean", 2), ("a_stddev", 1.4), ("b_mean", 5), ("b_stddev", 1), ("c_BigO", 9)]
    found = read(google(*({"name": name, "real_time": time, "iterations": 999} for name, time in times)))
    assert [(name, row.values, row.summary and row.summary.n) for (name, _), row in found.items()] == [
        ("a", (1e-9, 3e-9), None),
        ("b", (), None),
    ]


def test_google_benchmark_s_skips_and_counters_are_kept_and_a_name_registered_twice_is_an_error(read):
    entry = {"name": "a_mean", "run_type": "iteration", "real_time": 2, "time_unit": "ms", "family_index": 0}
    skipped = {"name": "b", "skipped": True, "skip_message": "no AVX"}
    found = read(google({**entry, "bytes_per_second": 8, "bytes": 4}, skipped))
    assert {key: row.refusal or (*row.values, row.better) for key, row in found.items()} == {
        ("a_mean", "latency"): (0.002, "lower"),
        ("a_mean", "bytes_per_second"): (8, "higher"),
        ("a_mean", "bytes"): (4, None),
        ("b", "latency"): ("declined", "no AVX"),
    }
    with pytest.raises(RegressError, match="a_mean has two rows"):
        read(google(entry, {**entry, "family_index": 1}))


def test_nvbench_prefers_the_absolute_deviation_and_tells_an_exception_from_a_skip(save):
    cpu = {"nv/cpu_only/time/cpu/mean": 2, "nv/cpu_only/time/cpu/stdev/absolute": 0.5, "nv/cpu_only/sample_size": 9}
    few = {"nv/cold/time/gpu/mean": 1, "nv/cold/time/gpu/stdev/relative": math.inf, "nv/cold/sample_size": 2}
    reasons = [{"is_skipped": True, "skip_reason": why} for why in ("Too small.", "Unexpected error: bad_alloc")]
    states = [
        samples.nvbench_state(tags, axis_values=[{"name": "N", "value": str(n)}], **more)
        for n, (tags, more) in enumerate([(cpu, {"device": None}), (few, {}), *(({}, reason) for reason in reasons)])
    ]
    on_cpu, lone, skipped, thrown = load(save(samples.nvbench(*states))).rows
    assert (on_cpu.key.id, on_cpu.summary.std, on_cpu.summary.n, lone.summary.std) == ("copy[N=0]", 0.5, 9, None)
    assert (skipped.refusal.code, thrown.refusal.code) == ("declined", "crashed")
    assert lone.environment.hardware == {"gpu": "A GPU", "arch": "sm_90"}


def test_pyperf_s_single_process_is_iterations_and_a_benchmark_s_metadata_wins(read):
    runs = [{"warmups": [[1, 9.0]]}, {"values": [1, 2, 3]}]
    entries = [{"metadata": {"name": "a"}, "runs": runs}, {"metadata": {"name": "b", "unit": "byte"}, "runs": runs}]
    found = read({"metadata": {"unit": "second"}, "benchmarks": entries})
    assert [(key, row.unit, row.evidence, row.values) for key, row in found.items()] == [
        (("a", "latency"), "s", "iteration", (1, 2, 3)),
        (("b", "memory"), "B", "iteration", (1, 2, 3)),
    ]


def test_hyperfine_s_failed_runs_have_no_value_and_its_second_layout_reads_alike(read):
    failed = read({"results": [{"command": "a", "times": [1, 1], "exit_codes": [0, None]}]})["a", "latency"]
    assert (failed.values, failed.refusal) == ((), ("crashed", "The command was killed by a signal in 1 of 2 runs."))
    runs = [{"time_wall_clock": {"value": time, "unit": "second"}, "exit_code": 0} for time in (0.1, 0.2)]
    assert read({"results": [{"command": "true", "measurements": runs}]}) == read(SAMPLES["hyperfine"])


def test_asv_tells_a_failure_from_a_skip_and_prefers_samples(read):
    found = read(
        samples.asv(
            {
                "time_a": [
                    [None, math.nan, 2.0],
                    [["1", "2", "3"]],
                    "v",
                    None,
                    None,
                    None,
                    [None, None, [1.0, 2.0, 3.0]],
                ],
                "time_b": [None, [["1"]]],
                "peakmem_c": [[4096], []],
            }
        )
    )
    assert {key: row.values or row.refusal.code for key, row in found.items()} == {
        ("time_a(1)", "latency"): "crashed",
        ("time_a(2)", "latency"): "declined",
        ("time_a(3)", "latency"): (1, 2, 3),
        ("time_b(1)", "latency"): "crashed",
        ("peakmem_c", "memory"): (4096,),
    }


def test_asv_s_first_version_reads_as_its_second(read):
    stats = [{"q_25": low, "q_75": high, "repeat": 10} for low, high in ((0.9, 1.1), (1.9, 2.1))]
    old = samples.asv({"a.time_b": {"result": [1.0, 2.0], "params": [["1", "2"]], "stats": stats}, "time_c": 0.5})
    del old["result_columns"]
    found = read({**old, "version": 1, "benchmark_version": {"a.time_b": "v"}})
    assert found.pop(("time_c", "latency")).values == (0.5,)
    assert found == read(SAMPLES["asv"])
    assert found["a.time_b(1)", "latency"].summary.std == approx(0.2 / 1.349 * 1.2533, rel=1e-4)


def test_asv_takes_a_tracked_value_s_unit_from_its_index(save):
    save({"track_a": {"unit": "ms"}, "version": 2}, "asv/benchmarks.json")
    (found,) = load(save(samples.asv({"track_a": [[5], []]}), "asv/machine/a.json")).rows
    assert (found.values, found.unit, found.better) == ((0.005,), "s", "lower")


def test_tritonbench_s_errors_wrong_outputs_and_text_columns_are_understood(read):
    found = read(
        "x_val;a-latency;a-tflops;b-latency;b-accuracy;b-best_config\n"
        "8;0.5;2;0.25;0.0;\"{'BLOCK': 8; 'warps': 4}\"\n16;CUDA OOM;;0.5 (±1.2%);1.0;{}\naverage;0.25;1;0.4;0.5;\n"
    )
    assert {key: row.values[0] if row.values else row.refusal.code for key, row in found.items()} == {
        ("a[shape=8]", "latency"): 5e-4,
        ("a[shape=8]", "tflops"): 2e12,
        ("b[shape=8]", "latency"): "incorrect",
        ("b[shape=8]", "accuracy"): "incorrect",
        ("a[shape=16]", "latency"): "crashed",
        ("a[shape=16]", "tflops"): "crashed",
        ("b[shape=16]", "latency"): 5e-4,
        ("b[shape=16]", "accuracy"): 1,
    }


def test_custom_json_takes_its_direction_from_the_unit_and_does_not_guess_otherwise(read):
    units = {"Time": "ms", "Rate": "req/s", "Memory used": "Megabytes", "Free memory": "Megabytes", "Load": "Percent"}
    found = read([{"Name": name, "Unit": unit, "Value": "5"} for name, unit in units.items()])
    assert [row.better for row in found.values()] == ["lower", "higher", "lower", None, None]


def test_a_lone_value_is_shown_with_what_it_would_take_to_judge_it(report, save):
    (result,) = report("show", save(SAMPLES["github-action-benchmark"]))[1]
    assert (result["value"], result["publishable"]) == (12.5e-6, False)
    assert "1 of the 5 needed" in result["refusal"]["message"]


@pytest.mark.parametrize(
    ("name", "member"), [("pytest-benchmark", "benchmarks"), ("pyperf", "benchmarks"), ("hyperfine", "results")]
)
def test_one_name_twice_is_an_error_that_names_it(read, name, member):
    document = json.loads(SAMPLES[name])
    with pytest.raises(RegressError, match=r"results: \w+ has two rows of latency"):
        read({**document, member: document[member] * 2})


def test_the_manual_s_example_of_a_reader_works(read, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    reader = ModuleType("mybench")
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], vars(reader))
    monkeypatch.setitem(READERS, "mybench", reader)
    found = read({"mybench": 1, "cases": [{"name": "a", "ms": [1.5, 1.6]}, {"name": "b", "ms": [], "error": "no"}]})
    assert (found["a", "latency"].values, found["b", "latency"].refusal) == ((0.0015, 0.0016), ("crashed", "no"))


def test_google_benchmark_s_summed_counters_are_gated_by_the_iteration(read):
    counters = {"cache_misses": 21.0, "bytes_allocated": 64.0, "peak_mem": 5.0}
    found = read(google({"name": "a", "real_time": 2, "iterations": 7, **counters}))
    assert {metric: (row.values[0], row.better) for (_, metric), row in found.items()} == {
        "latency": (2e-9, "lower"),
        "cache_misses": (21, None),
        "cache_misses_per_iter": (3, "lower"),
        "bytes_allocated": (64, None),
        "bytes_allocated_per_iter": (64 / 7, None),
        "peak_mem": (5, "lower"),
    }


@pytest.mark.parametrize(
    ("name", "better"), [("a/8", "lower"), ("a/manual_time", None), ("a/real_time/threads:2", None)]
)
def test_cpu_time_is_not_gated_where_a_benchmark_chose_another_clock(read, name, better):
    found = read(google({"name": name, "real_time": 2, "cpu_time": 9}))
    assert (found[name, "latency"].better, found[name, "cpu_time"].better) == ("lower", better)


def test_nvbench_gives_its_batch_time_and_its_clock_and_joins_repeats_of_a_state(read):
    def state(mean):
        cold = {"time/gpu/mean": mean, "time/gpu/stdev/absolute": 0, "sample_size": 5, "sm_clock_rate/mean": 8.31e8}
        tags = {f"nv/cold/{tag}": value for tag, value in {**cold, "sm_clock_rate/scaling/percent": 0.59}.items()}
        return samples.nvbench_state({**tags, "nv/batch/time/gpu/mean": 0.5})

    cold, batch = read(samples.nvbench(state(1), state(3))).values()
    assert (cold.key.id, cold.summary.mean, cold.summary.n) == ("copy[Device=A GPU]", 2, 10)
    assert cold.summary.std == approx(stdev([1] * 5 + [3] * 5))
    assert (batch.key.metric, batch.summary.mean) == ("batch_latency", 0.5)
    assert (cold.environment.info["sm_clock_mhz"], "59%" in cold.caveats[0].message) == ("830", True)


def test_another_timer_is_refused(report, save):
    document = json.loads(SAMPLES["pytest-benchmark"])
    entry = {**document["benchmarks"][0], "stats": {"data": [1.0, 1.1, 1.2, 1.3, 1.4]}}
    sides = [
        save({**document, "benchmarks": [{**entry, "options": {"timer": timer}}]}, timer)
        for timer in ("perf_counter", "process_time")
    ]
    assert report("compare", *sides)[1][0]["refusal"]["code"] == "protocol_mismatch"


def test_a_test_has_one_key_in_codspeed_and_in_pytest_benchmark(read):
    (ours,), (theirs,) = (read(SAMPLES[name]).values() for name in ("pytest-codspeed", "pytest-benchmark"))
    assert (ours.key, ours.summary.mean, ours.summary.n) == (theirs.key, 102e-6, 100)
    with pytest.raises(RegressError, match="holds no times"):
        read({"creator": {}, "instrument": {"type": "simulation"}, "benchmarks": []})


def test_an_address_is_no_part_of_a_name(read):
    results = ({"time_a": [[1.0], [[f"<function f at 0x{address}>"]]]} for address in ("7f01", "7f02"))
    assert [list(read(samples.asv(each))) for each in results] == [[("time_a(<function f>)", "latency")]] * 2


def test_tritonbench_s_json_has_the_rows_of_its_table_and_operators_are_not_pooled(save):
    table = "x_val;a-latency;b-2-latency\n8;0.5;not supported\naverage;0.5;\n"
    prefix = "tritonbench_softmax_fwd"
    members = {"[x_8-a]_latency": "0.5", "[x_8-b]_2-latency": "not supported", "[x_average-a]_latency": 0.5}
    document = {prefix + name: value for name, value in {**members, "[a]-latency-avg": 0.5}.items()}
    timed, declined = load(save(document, "a.json")).rows
    assert (timed, declined) == load(save(table, "out/softmax.csv")).rows
    assert (timed.values, declined.key.benchmark, declined.refusal.code) == ((5e-4,), "b-2", "declined")
    save(table, "out/fp8_gemm_rowwise.csv")
    assert {row.key.suite for row in load("out").rows} == {"softmax", "fp8_gemm_rowwise"}
    with pytest.raises(RegressError, match="several operators"):
        load(save(table + table.replace("x_val", "(M, N)")))


def test_perf_report_s_lines_are_benchmarks_of_the_plot_with_the_unit_of_its_label(save):
    text = "M,N,Triton (FP16) (Time (ms)),Torch (Time (ms))\n256.000000,8.000000,1.500000,\n"
    ours, theirs = load(save(text, "matmul.csv")).rows
    assert (ours.key, ours.values) == (Key.of("matmul", "Triton (FP16)", {"M": 256, "N": 8}), (0.0015,))
    assert theirs.refusal.code == "declined"
    older = load(save("M,N_CTX,Triton,Torch\n256.000000,8.000000,1.500000,2.000000\n", "matmul.csv"))
    assert [(row.key.id, row.better) for row in older.rows] == [
        (f"{n}[M=256,N_CTX=8]", None) for n in ("Triton", "Torch")
    ]
    assert older.caveats[0].code == "unit_unknown"


@pytest.mark.parametrize(
    "text",
    [
        "benchmark,metric,value,unit\nk,speedup,0,x\n",
        "x_val;a-speedup\n8;0.0\n",
        '[{"name": "k", "unit": "x", "value": 0}]',
        '{"model": {"name": "k"}, "metric": {"name": "speedup", "benchmark_values": [0]}}',
    ],
)
def test_a_speed_up_of_zero_was_not_measured(read, text):
    assert [row.refusal.code for row in read(text).values()] == ["invalid_value"]


@pytest.mark.parametrize(
    ("printed", "ids"),
    [
        ("Plain Copy/size-1024 Copy/size-8", "Plain[procs=1] Copy/size-1024[procs=1] Copy/size-8[procs=1]"),
        ("Copy/size-1 Copy/size-8", "Copy/size-1[procs=1] Copy/size-8[procs=1]"),
        ("Copy/size-64 Copy/size-4096", "Copy/size-64[procs=1] Copy/size-4096[procs=1]"),
        ("Copy/size-64 Fill/size-32", "Copy/size-64[procs=1] Fill/size-32[procs=1]"),
        ("Copy/size-64-8 Fill/all-8", "Copy/size-64[procs=8] Fill/all[procs=8]"),
        ("Plain-4 Copy/size-64 Copy/size-64-4", "Plain[procs=4] Copy/size-64[procs=1] Copy/size-64[procs=4]"),
    ],
)
def test_go_s_sizes_are_told_from_its_procs(read, printed, ids):
    found = read(GO_HEADER + "".join(f"Benchmark{name} 100 5 ns/op\n" for name in printed.split()))
    assert [name.removeprefix("Benchmark") for name, _ in found] == ids.split()


def test_a_go_row_that_was_stored_with_its_size_for_procs_gets_today_s_key(save):
    today = load(save(GO_HEADER + "BenchmarkCopy/size-1024 100 5 ns/op\n"))
    stored = native.dumps(today).replace(b"size-1024", b"size").replace(b'"1"', b'"1024"')
    assert native.loads(stored, "stored").rows == today.rows


def test_asv_s_threads_are_those_that_its_environment_asks_for(save):
    def side(threads):
        variables = {"env_name": f"py-OMP_NUM_THREADS{threads}", "env_vars": {"OMP_NUM_THREADS": threads}}
        return load(save({"commit_hash": "a", "params": {"num_cpu": "8"}, "results": {"b.time_k": 1}, **variables}))

    assert [side(threads).rows[0].environment.hardware for threads in "16"] == [{"threads": "1"}, {"threads": "6"}]
    stored = native.dumps(side("6")).replace(b'"6"', b'"8"')
    assert native.loads(stored, "stored").rows == side("6").rows


def test_a_cpu_time_of_zero_beside_another_clock_loses_no_evidence(report, save):
    entry = {"name": "gemm/real_time", "run_type": "iteration", "real_time": 600}
    file = save({"context": {}, "benchmarks": [{**entry, "cpu_time": time} for time in (0, 2, 0, 2, 0)]})
    code, results = report("compare", file, file)
    assert (code, {each["metric"]: each["verdict"] for each in results}["latency"]) == (0, "unchanged")
