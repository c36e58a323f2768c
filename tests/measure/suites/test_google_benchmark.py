import json
import subprocess
import sys
from pathlib import Path

import pytest

import regress
from regress.measure.worker.suites.api import Refuse
from regress.measure.worker.suites.google_benchmark import GoogleBenchmark
from regress.measure.worker.suites.kind import Candidate, Project

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <cstdio>
static void Spin(benchmark::State& state) { for (auto _ : state) { int x = 1; benchmark::DoNotOptimize(x); } }
static void Manual(benchmark::State& state) { for (auto _ : state) state.SetIterationTime(COST); }
static void Broken(benchmark::State& state) { state.SkipWithError("no input file"); }
BENCHMARK(Spin)->Name("-a<b>(c)+[x]{1}.*|^$\\ q")->Arg(8)->Arg(80)->Iterations(1000);
BENCHMARK(Spin)->Iterations(1000)->Repetitions(3)->ReportAggregatesOnly();
BENCHMARK(Spin)->Iterations(1000)->Threads(2);
BENCHMARK(Manual)->UseManualTime()->Unit(benchmark::kMillisecond);
BENCHMARK(Broken);
int main(int argc, char** argv) {
    std::puts("A banner");
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
"""
BUILD = "mkdir -p benchmarks && g++ -DCOST=$(cat cost) bench.cc -o benchmarks/bench -lbenchmark -pthread"


@pytest.mark.slow
def test_a_real_executable_is_built_for_each_side_and_named_as_its_reader_names_it(repo, cli, tmp_path):
    if not Path("/usr/include/benchmark/benchmark.h").exists():
        pytest.skip("run .ci/setup/google-benchmark.sh")
    repo.write("bench.cc", SOURCE)
    repo.write(".gitignore", "benchmarks/")
    repo.write("cost", "0.010")
    repo.commit()
    repo.write("cost", "0.011")
    flags = "--base-ref", "HEAD", "--required-n", "2", "-k", "Manual", "--json", "-"
    outcome = cli("check", "benchmarks/bench", "--setup", BUILD, *flags)
    (result,) = json.loads(outcome.out)["results"]
    assert (result["verdict"], result["change"]) == ("regressed", pytest.approx(0.1))
    assert "whole_runs" in {note["code"] for note in result["caveats"]}

    subprocess.run(BUILD, shell=True, check=True)
    unbuilt = cli("check", *flags)
    assert unbuilt.code == 3
    assert "give --setup the command that builds it" in unbuilt.out

    own, ours = tmp_path / "own.json", tmp_path / "ours.json"
    subprocess.run(["benchmarks/bench", f"--benchmark_out={own}"], check=True, capture_output=True)
    cli("run", "--trials", "1", "-o", ours)
    rows, theirs = regress.load(ours).rows, regress.load(own).rows
    assert {row.key.case for row in rows} == {row.key.case for row in theirs}
    assert {row.key for row in rows if row.values} < {row.key for row in theirs}
    assert sorted(row.key.metric for row in rows if row.values) == ["cpu_time"] * 3 + ["latency"] * 2
    assert [row.refusal.message for row in rows if row.refusal] == ["ChildProcessError: no input file"]


HARNESS = """\
#!{python} -S
import json, sys
flags = dict(flag[len("--benchmark_"):].split("=", 1) for flag in sys.argv[1:])
if "min_time" in flags and flags["min_time"].endswith("s") != {takes_unit}:
    sys.exit("bad min_time")
if "list_tests" in flags:
    print("" if flags["filter"] == "^$" else "sum/8\\nskips\\ntwice\\ntwice")
else:
    entry = {{"name": flags["filter"][1:-1], "cpu_time": 3, "real_time": 9, "time_unit": "us"}}
    entry |= {{"skipped": entry["name"] == "skips", "skip_message": "needs AVX"}}
    json.dump({{"benchmarks": [entry]}}, open(flags["out"], "w"))
"""


@pytest.mark.parametrize("takes_unit", [True, False])
def test_old_and_new_harnesses_give_their_own_cpu_time_or_their_reason(tmp_path, takes_unit):
    file = tmp_path / "bench"
    file.write_text(HARNESS.format(python=sys.executable, takes_unit=takes_unit))
    file.chmod(0o755)
    summed, skips, twice = GoogleBenchmark().load(file, Project(tmp_path, tmp_path))
    readings = []
    summed.enter(lambda program: readings.append(program.run()))
    assert (summed.name, summed.metric, readings) == ("sum/8", "cpu_time", [pytest.approx(3e-6)])
    with pytest.raises(Refuse, match="needs AVX"):
        skips.enter(lambda program: program.run())
    with pytest.raises(Refuse, match="2 benchmarks have this name"):
        twice.enter(lambda program: program.run())


@pytest.mark.parametrize(
    ("name", "content", "is_claimed"),
    [
        ("bench", b"\x7fELF benchmark_list_tests", True),
        ("bench", b"\x7fELF libbenchmark_main.so.1", True),
        ("libbenchmark.so.1.7.1", b"\x7fELF benchmark_list_tests", False),
        ("run.sh", b"#!/bin/sh\n./bench --benchmark_list_tests", False),
        ("tool", b"\x7fELF", False),
        ("empty", b"", False),
    ],
)
def test_executables_are_told_by_content(tmp_path, name, content, is_claimed):
    (tmp_path / name).write_bytes(content)
    assert GoogleBenchmark().claims(Candidate(tmp_path / name, tmp_path)) is is_claimed
