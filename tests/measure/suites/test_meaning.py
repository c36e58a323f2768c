"""A case is measured as its own harness would measure it."""

import gc
import json
import subprocess
import sys
import weakref
from dataclasses import dataclass
from pathlib import Path

import pytest

from regress.measure.worker.suites import arguments
from regress.measure.worker.suites.api import Case
from regress.measure.worker.suites.commands import Launch
from regress.measure.worker.timing import timers
from regress.model.key import CaseId
from regress.model.positions import names_in
from tests.measure.suites import test_asv
from tests.measure.suites.test_pytest import write
from tests.measure.suites.test_triton_testing import measured
from tests.suites import QUICK, checked, verdicts

FIXTURE = """
import functools

@functools.cache
def plan(): spend(50)

def test_own_timer(benchmark):
    host = benchmark._timer
    benchmark._timer = lambda: now() + 0 * host()
    benchmark._precisions[benchmark._timer] = 1e-6
    benchmark.pedantic(spend, (3,), rounds=10)

@timed
def test_first_call(benchmark):
    calls = []
    def solve(by):
        calls.append(plan())
        return spend(by)
    assert benchmark.pedantic(solve, setup=lambda: ((spend(2),), {}), rounds=1) == 2
    assert (len(calls), benchmark.stats["mean"]) == (1, 52)
"""


def test_a_fixture_s_own_timer_is_used_and_one_call_is_made_once(repo, cli):
    write(repo, FIXTURE)
    rows = measured(cli)
    assert {name: row.values for name, row in rows.items()} == {"test_own_timer": (3,), "test_first_call": (52,)}
    assert rows["test_first_call"].protocol.fields["timer"] == "first_call"


def test_classes_that_inherit_a_setup_cache_each_get_their_own_result(repo, cli):
    text = """
        class _Data:
            def setup_cache(self): return self.size
            def track_size(self, size): return size
        class Large(_Data): size = 100
        class Small(_Data): size = 1
        """
    test_asv.project(repo, text)
    found = {name: row.values for name, row in measured(cli).items()}
    assert found == {"cases.Large.track_size": (100,), "cases.Small.track_size": (1,)}


def test_a_collector_that_is_off_for_the_calls_runs_between_their_blocks():
    class Cycle:
        def __init__(self):
            self.itself = self
            alive.add(self)

    alive, timer = weakref.WeakSet(), timers.choose(Case(Cycle))
    gc.disable()
    try:
        timer.time(Cycle, 5000)
        assert len(alive) == 5000
        timer.time(Cycle, 1)
        assert (len(alive), gc.isenabled()) == (1, False)
    finally:
        gc.enable()


CONFIGS = """
import lib
@timed
@pytest.mark.parametrize("config", lib.CONFIGS)
def test_work(benchmark, config): benchmark(lambda: spend(config["tile"] * lib.COST))
"""


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["paired", "stored"])
def test_a_numbered_id_is_compared_with_the_case_that_has_its_arguments(repo, cli, mode):
    write(repo, CONFIGS)
    repo.write("lib.py", "COST, CONFIGS = 1, [{'tile': 1}, {'tile': 4}]")
    repo.write(".gitignore", "baselines\nrun.json")
    repo.commit()
    if mode == "stored":
        cli("run", "--trials", "2", *QUICK, "-o", "run.json")
        cli("baseline", "save", "run.json")
    repo.write("lib.py", "COST, CONFIGS = 1.5, [{'tile': 9}, {'tile': 1}, {'tile': 4}]")
    _, rows, _ = checked(cli, "--mode", mode, "--base-ref", "HEAD")
    assert verdicts(rows)["test_work[config0]"] == "new"
    assert [rows[f"test_work[config{n}]"]["change"] for n in (1, 2)] == pytest.approx([0.5, 0.5])


def test_cases_are_lined_up_by_their_arguments_and_else_by_name():
    def cases(*digests):
        return {CaseId("", f"c{n}", ()): digest for n, digest in enumerate(digests)}

    def renamed(other, own):
        return {old.id: new.id for old, new in names_in(cases(*other), cases(*own)).items()}

    assert renamed("ba", "ab") == {"c0": "c1", "c1": "c0"}
    assert renamed("b", "ab") == {"c1": "c0", "c0": "c0 (was)"}
    assert renamed("xy", "ab") == renamed("aa", "ba") == renamed("ab", [None, None]) == {}


def test_a_digest_tells_arguments_apart_by_content_and_not_by_address_or_checkout():
    @dataclass
    class Config:
        tile: int

    class Plain:
        def __init__(self, value):
            self.value, self.itself = value, self

    def values(root):
        lambdas = [lambda x: x + 1, lambda x: x + 2]
        return [
            Config(1),
            Config(2),
            Plain(1),
            Plain(2),
            Plain(Path(root, "a")),
            {"a", "b"},
            [0] * 99,
            [0] * 98,
            *lambdas,
        ]

    base, head = ([arguments.digest("f", {"x": x}, Path(root)) for x in values(root)] for root in ("/base", "/head"))
    assert base == head
    assert len(set(base)) == len(base)


FROZEN = """
import lib, sys, time
def test_work(benchmark, monkeypatch):
    real = {name: getattr(time, name) for name in ("time", "monotonic", "perf_counter", "thread_time", "process_time")}
    for module in [each for name, each in sys.modules.items() if not name.startswith("_pytest")]:
        for name in [name for name, clock in real.items() if vars(module).get(name) is clock]:
            monkeypatch.setattr(module, name, lambda: 1000)
    benchmark(lib.work)
"""


@pytest.mark.slow
def test_a_cause_is_named_while_the_suite_has_frozen_the_clocks(repo, cli):
    write(repo, FROZEN)
    repo.write("lib.py", "def work(): return sum(range(1000))")
    repo.commit()
    repo.write("lib.py", "def work(): return sum(range(20000))")
    _, rows, _ = checked(cli, "--mode", "paired", "--base-ref", "HEAD", "--required-n", "5")
    assert any("work" in cause["name"] for cause in rows["test_work"]["causes"])


def test_each_run_of_a_program_has_variables_of_another_size(tmp_path):
    launch = Launch(["/usr/bin/env"], tmp_path, {})
    assert len({len(launch.run(keeps_output=True)) for _ in range(8)}) > 4


SOURCE = r"""
#include <benchmark/benchmark.h>
#include <ctime>
#include <thread>
static void spin(long us) { auto end = clock() + us; while (clock() < end) {} }
static void Table(benchmark::State& state) {
    static bool built;
    for (auto _ : state) { spin(built ? 100 : 40000); built = true; }
}
static void Moved(benchmark::State& state) { for (auto _ : state) MOVED ? std::thread(spin, 9000).join() : spin(500); }
BENCHMARK(Table);
BENCHMARK(Moved);
BENCHMARK_MAIN();
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a thread's time")
def test_google_benchmark_leaves_out_a_slow_first_iteration_and_sees_other_threads(repo, cli, tmp_path):
    if not Path("/usr/include/benchmark/benchmark.h").exists():
        pytest.skip("run .ci/setup/google-benchmark.sh")
    source = repo.write("bench.cc", SOURCE)
    for moved in "01":
        command = ["g++", f"-DMOVED={moved}", source, "-o", tmp_path / moved, "-lbenchmark", "-pthread"]
        subprocess.run(command, check=True)
    repo.write(".gitignore", "bench")
    repo.write("moved", "0")
    repo.commit()
    assert measured(cli, tmp_path / "0", "-k", "Table")["Table"].values[0] < 0.01

    repo.write("moved", "1")
    setup = f"cp {tmp_path}/$(cat moved) bench"
    outcome = cli("check", "bench", "--setup", setup, "--base-ref", "HEAD", "-k", "Moved", "--json", "-")
    (result,) = json.loads(outcome.out)["results"]
    assert result["verdict"] == "regressed"
    assert "other_threads" in {note["code"] for note in result["caveats"]}
