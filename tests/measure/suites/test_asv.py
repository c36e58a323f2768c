"""asv suites, run unchanged."""

import json
import subprocess
import textwrap
import venv
from pathlib import Path

import pytest

import regress
from tests.suites import QUICK, checked, verdicts

ASV = Path(__file__).parents[3] / ".tools" / "harnesses" / "bin" / "asv"

#: The project. Its clock is a counter, which a module makes its timer with `from kernel import timer`.
KERNEL = """\
import os
COST, now = {cost}, [0.0]
def timer(): return now[0]
def work(times=1): now[0] += COST * times
def log(*words):
    with open({log!r}, "a") as file: print(*words, file=file)
"""
PRELUDE = "import gc, os\nfrom kernel import log, timer, work\n"


def project(repo, text, *, folder="benchmarks", config="asv.conf.json", **settings):
    set_cost(repo, 1e-3)
    repo.write(f"{folder}/__init__.py", "")
    repo.write(f"{folder}/cases.py", PRELUDE + textwrap.dedent(text))
    if config:
        fields = json.dumps({"version": 1, "repo": ".", "project": "kernel", "branches": ["main"], **settings})
        repo.write(config, f"// See https://example.invalid/asv\n{fields[:-1]}, /* nothing more */ }}")


def set_cost(repo, cost):
    repo.write("kernel.py", KERNEL.format(cost=cost, log=str(repo.root.parent / "log")))


def logged(repo):
    return (repo.root.parent / "log").read_text().splitlines()


def measured(cli, *flags):
    outcome = cli("run", *QUICK, "--trials", 2, "-o", "../run.json", *flags)
    assert Path("../run.json").exists(), outcome
    return {row.key.id: row for row in regress.load("../run.json").rows}


def test_a_slowdown_of_the_project_regresses_under_an_interpreter_without_asv(cli, repo, tmp_path):
    venv.create(tmp_path / "bare")
    text = """
        from asv_runner.benchmarks.mark import parameterize
        @parameterize({"n": [1, 2]})
        def time_work(n): work(n)
        def time_other(): work()
        """
    project(repo, text, folder="asv_bench/suite", config="asv_bench/asv.conf.jsonc", benchmark_dir="suite")
    repo.commit()
    set_cost(repo, 1.05e-3)
    code, rows, _ = checked(cli, "--base-ref", "HEAD", "--python", tmp_path / "bare/bin/python", "-k", "time_work")
    assert (code, verdicts(rows)) == (1, {"cases.time_work(1)": "regressed", "cases.time_work(2)": "regressed"})
    assert repo.git("status", "--short") == "M kernel.py"


def test_set_ups_run_from_the_module_inward_before_every_call_with_the_collector_off(cli, repo):
    text = """
        def setup(n): log("module+")
        def teardown(n): log("module-")
        class Suite:
            params = [3]
            def setUp(self, n): log("class+"); work(100)
            def tearDown(self, n): log("class-")
            def time_it(self, n): log("call", gc.isenabled(), os.listdir()); work(n)
            time_it.setup = lambda n: log("own+")
        """
    project(repo, text)
    assert measured(cli)["cases.Suite.time_it(3)"].values == pytest.approx([3e-3] * 2)
    once, lines = ["module+", "class+", "own+", "call False []", "class-", "module-"], logged(repo)
    assert lines == once * (len(lines) // len(once))


@pytest.mark.slow
def test_setup_cache_runs_once_a_side_in_its_own_process_and_again_for_bases_own_suite(cli, repo):
    text = """
        class Suite:
            params, ran = [1, 2], False
            def setup_cache(self):
                log("cache", SIZE)
                Suite.ran = True
                open("data", "w").close()
                return SIZE
            def time_it(self, size, n):
                assert size == SIZE and os.path.exists("data") and not Suite.ran
                work(n)
        SIZE = %d
        """
    project(repo, text % 1)
    repo.commit()
    project(repo, text % 2)
    code, rows, _ = checked(cli, "--base-ref", "HEAD")
    assert (code, set(verdicts(rows).values())) == (0, {"unchanged"})
    assert sorted(logged(repo)) == ["cache 1", "cache 2", "cache 2"]


def test_skips_decline_and_each_failure_costs_its_own_row(cli, repo):
    text = """
        import time
        from asv_runner.benchmarks.mark import SkipNotImplemented, skip_benchmark, skip_for_params
        @skip_benchmark
        def time_hidden(): pass
        class Skips:
            params = ["setup", "body", "listed", "runs"]
            def setup(self, how):
                if how == "setup": raise NotImplementedError("no GPU")
            @skip_for_params([("listed",)])
            def time_it(self, how):
                if how == "body": raise SkipNotImplemented("later")
                work()
        def time_unfinished(): raise NotImplementedError
        def track_nan(): return float("nan")
        def track_nothing(): pass
        def track_hangs(): time.sleep(60)
        track_hangs.timeout = 0.3
        def time_cached(value): pass
        time_cached.setup_cache = lambda: 1 / 0
        """
    project(repo, text)
    rows = measured(cli)
    assert {name.removeprefix("cases."): row.refusal and row.refusal.code for name, row in rows.items()} == {
        "Skips.time_it('setup')": "declined",
        "Skips.time_it('body')": "declined",
        "Skips.time_it('listed')": "declined",
        "Skips.time_it('runs')": None,
        "time_unfinished": "crashed",
        "track_nan": "declined",
        "track_nothing": "crashed",
        "track_hangs": "timeout",
        "time_cached": "crashed",
    }
    assert "no GPU" in rows["cases.Skips.time_it('setup')"].refusal.message
    assert "ZeroDivisionError" in rows["cases.time_cached"].refusal.message


def test_sizes_and_tracked_values_are_in_base_units_with_their_direction(cli, repo):
    text = """
        def mem_list(): return [0] * 1000
        def peakmem_idle(): pass
        def peakmem_busy(): b"x" * (64 << 20)
        def track_delay(): return 5
        track_delay.unit, track_delay.version = "ms", 7
        def track_rate(): return 2
        track_rate.unit = "GB/s"
        def track_plain(): return 0
        """
    project(repo, text)
    rows = {name.removeprefix("cases."): row for name, row in measured(cli).items()}
    assert {
        name: (row.key.metric, row.unit, row.better, row.values[0]) for name, row in rows.items() if "track" in name
    } == {
        "track_delay": ("latency", "s", "lower", 0.005),
        "track_rate": ("throughput", "B/s", "higher", 2e9),
        "track_plain": ("value", "", None, 0),
    }
    assert rows["track_delay"].workload.version == "7"
    assert (rows["mem_list"].key.metric, rows["mem_list"].values[0]) == ("memory", pytest.approx(8000, rel=0.05))
    assert rows["peakmem_busy"].values[0] - rows["peakmem_idle"].values[0] == pytest.approx(64 << 20, rel=0.15)


def test_a_benchmark_of_the_first_call_is_never_warmed_up(cli, repo):
    text = """
        class Cold:
            number, repeat, warmup_time, calls = 1, 1, 0, 0
            def time_compile(self):
                self.calls += 1
                work(1000 if self.calls == 1 else 1)
        """
    project(repo, text)
    assert measured(cli)["cases.Cold.time_compile"].values == pytest.approx([1, 1])


@pytest.mark.slow
def test_timeraw_imports_each_sides_own_code_in_new_interpreters(cli, repo):
    text = """
        def timeraw_start(): return "kernel.log(kernel.COST, os.environ['MODE'], os.getpid())", "import kernel, os"
        timeraw_start.env = {"MODE": "fast"}
        """
    project(repo, text)
    repo.commit()
    set_cost(repo, 2e-3)
    _, rows, _ = checked(cli, "--base-ref", "HEAD", "--trials", 2, "--threshold", "1000%")
    costs, modes, processes = zip(*map(str.split, logged(repo)), strict=True)
    assert (set(costs), set(modes), len(set(processes))) == ({"0.001", "0.002"}, {"fast"}, len(processes))
    assert list(rows) == ["cases.timeraw_start"]


@pytest.mark.parametrize("config", ["asv.conf.json", None])
def test_inherited_and_imported_benchmarks_are_cases_and_helpers_and_scripts_are_not(cli, repo, config):
    text = """
        import abc
        from .helpers import make
        class Abstract(abc.ABC):
            @abc.abstractmethod
            def size(self): ...
            def track_size(self): return self.size()
        def track_one(): return 1
        """
    project(repo, text, config=config)
    repo.write("benchmarks/helpers.py", "def make(): pass\n")
    repo.write("benchmarks/plot.py", "import sys\nsys.exit('a script was run')\n")
    repo.write("benchmarks/inner/__init__.py", "")
    repo.write("benchmarks/inner/more.py", "from ..cases import *\nclass Two(Abstract):\n  def size(self): return 2\n")
    assert set(measured(cli)) == {"cases.track_one", "inner.more.track_one", "inner.more.Two.track_size"}


def test_without_a_configuration_a_helper_that_is_named_like_a_benchmark_is_none(cli, repo):
    repo.write("benchmarks/util.py", "def time_it(function): pass\ndef time_stamp(): pass\n")
    repo.write("benchmarks/script.py", "import util\nutil.time_stamp()\n")
    outcome = cli("run", *QUICK, "-o", "../run.json")
    assert "No case was found" in outcome.out + outcome.err


def test_a_named_configuration_brings_its_private_modules_and_says_what_it_cannot_set(cli, repo):
    matrix = {"env": {"KERNEL_THREADS": ["1", "2"]}}
    project(repo, "", folder="speed", config="ci/asv.ci.conf.json", benchmark_dir="../speed", matrix=matrix)
    repo.write("speed/__init__.py", "def track_top(): return 1\n")
    repo.write(
        "speed/_private.py", "globals()['track_' + 'made'] = track_made = lambda: 1\ntrack_made.__name__ = 'track_made'"
    )
    rows = measured(cli, "ci/asv.ci.conf.json")
    assert set(rows) == {"track_top", "_private.track_made"}
    assert "KERNEL_THREADS" in rows["track_top"].caveats[0].message


def test_a_configuration_that_does_not_parse_is_named_with_its_line(cli, repo):
    project(repo, "def time_it(): pass")
    repo.write("asv.conf.json", '{\n"repo" "."}')
    outcome = cli("run", "-o", "../run.json")
    assert outcome.code == 2
    assert "asv.conf.json is not valid JSON: line 2" in outcome.err


@pytest.mark.slow
@pytest.mark.skipif(not ASV.exists(), reason="run .ci/setup/harnesses.sh")
def test_rows_are_named_as_those_imported_from_real_asv(cli, repo, tmp_path, monkeypatch):
    text = """
        class Grid:
            params = [[1, 2.0], ["a", len, object(), object()]]
            def setup(self, n, kind): pass
            def time_it(self, n, kind): work(n)
        class Child(Grid):
            params = [[(1, 2)], [None]]
            def time_it(self, n, kind): work()
        def track_renamed(): return 3
        track_renamed.benchmark_name, track_renamed.unit = "other.track_name", "ms"
        def track_plain(): return 4
        def mem_list(): return [0] * 100
        def peakmem_idle(): pass
        def timeraw_start(): return "import json"
        timeraw_start.version = "2"
        """
    project(repo, text, results_dir=str(tmp_path / "results"), environment_type="virtualenv")
    commit = repo.commit()
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(tmp_path))
        patch.setenv("PYTHONPATH", str(repo.root))
        patch.setenv("ASV_PYTHONPATH", str(repo.root))
        subprocess.run([ASV, "machine", "--yes"], check=True, capture_output=True)
        command = [ASV, "run", "--quick", "--python=same", "--set-commit-hash", commit]
        subprocess.run(command, check=True)
    (file,) = (tmp_path / "results").glob(f"*/{commit[:8]}*.json")

    def identities(rows):
        return {row.key: (row.unit, row.better, row.workload.version) for row in rows}

    theirs, ours = regress.load(file).rows, measured(cli)
    assert len(theirs) == 14
    assert identities(ours.values()) == identities(theirs)
    exact = [row for row in theirs if ".track_" in row.key.id or ".mem_" in row.key.id]
    assert [ours[row.key.id].values[:1] for row in exact] == [row.values for row in exact]
