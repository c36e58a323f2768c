"""Other projects' files. The expected numbers are those written in them."""

import json
from collections import Counter
from statistics import fmean

import pytest
from pytest import approx

from regress.api import load
from regress.formats.registry import read_history
from regress.judge.publishability import count, value_of
from regress.model.errors import RegressError
from regress.model.renames import like

#: File: rows, refusals, and of the first row its value, unit, count and evidence.
EXPECTED = {
    "asv/torch-bessel/axon-cluster/c758286f-virtualenv-py3.11.json": (
        144,
        {"crashed": 72},
        5.2187033e-4,
        "s",
        10,
        "iteration",
    ),
    "asv/torch-bessel": (144, {}, 2.26099975e-4, "s", 10, "iteration"),
    "github-action-benchmark/customBiggerIsBetter_output.json": (2, {}, 70, "req/s", 1, "job"),
    "github-action-benchmark/customSmallerIsBetter_output.json": (2, {}, 50, "%", 1, "job"),
    "github-action-benchmark/customSmallerIsBetter_output2.json": (4, {}, 90.9439e-9, "s", 1, "job"),
    "github-action-benchmark/outlines_core_data.js": (1, {}, 1725e-9, "s", 1, "job"),
    "go-bench/benchstat_new.txt": (2, {}, 1422.5e-9, "s", 10, "iteration"),
    "go-bench/benchstat_old.txt": (2, {}, 1718e-9, "s", 10, "iteration"),
    "go-bench/gab_fiber_duplicate_names.txt": (16, {}, 55.76e-9, "s", 1, "iteration"),
    "google-benchmark/gab.json": (4, {}, 214.989801e-9, "s", 1, "iteration"),
    "google-benchmark/local_1.9.5_aggregates_only.json": (9, {"crashed": 1}, 1724.11607e-9, "s", 5, "iteration"),
    "google-benchmark/scope_gpu_error_2018.json": (117, {"crashed": 1}, 24554.8301e-9, "s", 1, "iteration"),
    "hud-v3/add_loop_eager.json": (1, {}, 3086359081, "count", 1, "job"),
    "hud-v3/add_loop_inductor_dynamic_gpu.json": (1, {}, 40859830085, "count", 1, "job"),
    "hud-v3/do_not_overwrite_runners_info.json": (1, {}, 333.2014794e6, "B", 1, "job"),
    "hud-v3/json-each-row.json": (3, {}, 3086359081, "count", 1, "job"),
    "hyperfine/bencher_one.json": (1, {}, 0.01325132996, "s", 214, "process"),
    "hyperfine/bencher_two.json": (2, {}, 0.10652535172, "s", 27, "process"),
    "kernelindex/flashinfer_passed.json": (1, {}, 49509e-9, "s", 1, "job"),
    "kernelindex/flashinfer_runs_export_rows.jsonl": (45, {"crashed": 6}, 49509e-9, "s", 1, "job"),
    "kernelindex/kernelbench_conv1d_modal.txt": (1, {}, 2.65e-3, "s", 100, "iteration"),
    "kernelindex/kernelbench_min_reduction_lambda.txt": (1, {}, 5.51e-3, "s", 100, "iteration"),
    "nvbench/test_cmp.json": (214, {"declined": 38}, 1.003400658e-3, "s", 499, "iteration"),
    "nvbench/test_ref.json": (214, {"declined": 38}, 1.003471585e-3, "s", 499, "iteration"),
    "pyperf/track_memory.json": (1, {}, 7364608, "B", 3, "process"),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_file_loads_with_its_values(data, name):
    rows = load(data / name).rows
    refusals = Counter(row.refusal.code for row in rows if row.refusal)
    size, codes, value, *rest = EXPECTED[name]
    assert (len(rows), refusals, [rows[0].unit, count(rows[0]), rows[0].evidence]) == (size, codes, rest)
    assert value_of(rows[0]) == approx(value, rel=1e-8)


def test_every_kernelbench_timing_is_read_in_seconds_and_a_null_is_a_crash(data):
    for path in data.glob("kernelbench/**/*.json"):
        entries = [entry for level in json.loads(path.read_text()).values() for entry in level.values()]
        for entry, row in zip(entries, load(path).rows, strict=True):
            if entry is None:
                assert row.refusal.code == "crashed"
            else:
                assert (row.summary.mean * 1e3, row.summary.n) == (approx(entry["mean"]), entry["num_trials"])
                assert row.summary.std * 1e3 == approx(entry["std"] * (100 / 99) ** 0.5)
                assert row.environment.hardware == {"gpu": entry["hardware"]}


def test_kernelbench_s_eager_and_compiled_files_can_be_compared_and_are_never_pooled(data):
    folder = data / "kernelbench/H100_Modal"
    eager, compiled = map(load, sorted(folder.iterdir()))
    assert like(compiled, [eager])[0].by_key().keys() == compiled.by_key().keys()
    modes = Counter(row.environment.info["mode"] for row in load(folder).rows)
    assert modes == {"torch": 250, "torch_compile_inductor_default": 250}


def test_every_pytest_benchmark_summary_is_read(data):
    for path in data.glob("pytest-benchmark/*"):
        stats = [entry["stats"] for entry in json.loads(path.read_text())["benchmarks"]]
        summaries = [row.summary for row in load(path).rows]
        assert [(s.mean, s.std, s.n) for s in summaries] == [(s["mean"], s["stddev"], s["rounds"]) for s in stats]


def test_each_pyperf_process_is_one_trial(data):
    for path in data.glob("pyperf/*.json"):
        for entry, row in zip(json.loads(path.read_text())["benchmarks"], load(path).rows, strict=True):
            assert row.values == approx([fmean(run["values"]) for run in entry["runs"] if "values" in run])
    assert len(load(data / "pyperf/outliers.json.gz").rows[0].values) == 20


def test_google_benchmark_s_repetitions_give_its_own_aggregates(data):
    path = data / "google-benchmark/local_1.9.5_repetitions_errors.json"
    rows = {(row.key.id, row.key.metric): row for row in load(path).rows}
    medians = [e for e in json.loads(path.read_text())["benchmarks"] if e.get("aggregate_name") == "median"]
    assert len(medians) == 3
    for entry in medians:
        seconds = entry["real_time"] * {"ns": 1e-9, "us": 1e-6}[entry["time_unit"]]
        assert value_of(rows[entry["run_name"], "latency"]) == approx(seconds)
    assert rows["no_device", "latency"].refusal == ("crashed", "no device")


@pytest.mark.parametrize("name", ["gha_hosted_runner_history.csv", "perfherder_series.csv", "mongodb_series.csv"])
def test_a_history_in_csv_keeps_every_value(data, name):
    runs = read_history([name], data / "history")
    lines = (data / "history" / name).read_text().count("\n") - 1
    assert sum(len(row.values) for run in runs for row in run.rows) == lines


@pytest.mark.parametrize("name", ["hud-v3/mock.json", "google-benchmark/upstream_test4_run.json", "SOURCES.tsv"])
def test_a_real_file_without_results_is_an_error(data, name):
    with pytest.raises(RegressError, match=name):
        load(data / name)
