"""Each kind of suite through the Action: in shards, and against the store. Every suite has two cases."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.measure.suites.test_triton_testing import scripted  # noqa: F401 (a fixture)

pytestmark = pytest.mark.slow

#: Case 1 costs what the file `cost` says, and case 0 costs one. The clock is a counter.
KERNEL = """\
import os
COST, NOW = float(open(os.path.dirname(__file__) + "/cost").read()), [0.0]
def timer(): return NOW[0]
def work(n): NOW[0] += COST**n
"""
ASV = "from kernel import timer, work\ndef time_case(n): work(n)\ntime_case.params = [0, 1]"
PYTEST = """\
import pytest, kernel
@pytest.mark.benchmark(timer=kernel.timer)
@pytest.mark.parametrize("n", [0, 1])
def test_case(benchmark, n): benchmark(kernel.work, n)
"""
TRITON = """\
import kernel, torch, triton
@triton.testing.perf_report(triton.testing.Benchmark(
    x_names=["n"], x_vals=[0, 1], line_arg="line", line_vals=["ours"], line_names=["Ours"], plot_name="plot"))
def report(n, line): return triton.testing.do_bench(lambda: torch.kernel(kernel.COST**n))
"""
GOOGLE = """\
#include <benchmark/benchmark.h>
static void Case(benchmark::State& state) { for (auto _ : state) state.SetIterationTime(state.range(0) ? COST : 1); }
BENCHMARK(Case)->Arg(0)->Arg(1)->UseManualTime();
BENCHMARK_MAIN();
"""
BUILD = "g++ -DCOST=$(cat cost) bench.cc -o bench -lbenchmark -pthread"
COMMAND = "import regress\n@regress.benchmark(n=[0, 1])\ndef case(n): return regress.Command(['cat', 'cost'])"


class Kind(NamedTuple):
    files: dict
    inputs: dict = {}  # noqa: RUF012
    is_exact: bool = True


KINDS = {
    "asv": Kind({"benchmarks/__init__.py": "", "benchmarks/cases.py": ASV}),
    "pytest": Kind({"tests/test_speed.py": PYTEST, "conftest.py": ""}),
    "triton": Kind({"benchmarks/plot.py": TRITON}),
    "google": Kind({"bench.cc": GOOGLE, ".gitignore": "bench"}, {"suite": "bench", "setup": BUILD}),
    "command": Kind({"benchmarks/programs.py": COMMAND}, is_exact=False),
}


@pytest.fixture(params=KINDS)
def kind(request):
    if request.param == "triton":
        request.getfixturevalue("scripted")
    if request.param == "google" and not Path("/usr/include/benchmark/benchmark.h").exists():
        pytest.skip("run .ci/setup/google-benchmark.sh")
    found = KINDS[request.param]
    return found._replace(inputs={**found.inputs, "required_n": 3, "trials": 3, "measure_compile_time": "false"})


@pytest.fixture
def first(forge, kind):
    return forge.commit({**kind.files, "kernel.py": KERNEL, "cost": "1.0"})


def assert_judged(job, kind, method):
    rows = sorted(job.report["results"], key=lambda row: row["id"])
    assert [(row["method"], row["refusal"]) for row in rows] == [(method, None)] * 2, job.log
    if kind.is_exact:
        assert (job.code, [row["verdict"] for row in rows]) == (1, ["unchanged", "regressed"])
        assert rows[1]["change"] == pytest.approx(0.5, abs=0.01)


def test_two_shards_end_in_one_comment(forge, github, action, kind, first, tmp_path):
    pull = github.open_pull(forge.commit({"cost": "1.5"}, "topic"), first)
    event = forge.merged("refs/pull/1/merge"), {"number": 1, "pull_request": pull}, "refs/pull/1/merge"
    folder = tmp_path / "shards"
    folder.mkdir()
    for shard in ("1/2", "2/2"):
        job = forge.job("pull_request", *event)
        job.environ["GITHUB_RUN_ID"] = "7"
        action(job, shard=shard, **kind.inputs)
        assert job.outputs["outcome"] == "deferred", job.log
        shutil.copy(job.workspace / job.outputs["report"], folder)
    assert_judged(action(forge.job("pull_request", *event), results=folder, required_n=3), kind, "paired")
    assert len(github.comments) == 1


def test_a_push_is_stored_and_serves_a_pull_request(forge, action, propose, kind, first):
    job = action(forge.push(first), mode="stored", **kind.inputs)
    assert (job.code, len(forge.stored())) == (0, 1), job.log
    assert_judged(action(propose({"cost": "1.5"}), mode="stored", **kind.inputs), kind, "welch")
