"""Costs that the way of measuring could hide. The clocks are scripted."""

import itertools
import json
import textwrap

import pytest

from regress.measure.lockstep.rare_calls import calls_needed
from regress.measure.lockstep.samples import Block, TimedBlocks
from regress.measure.worker.compilers import spans
from tests.suites import QUICK, checked, suite, verdicts

NO_FORK = "import threading\nthreading.Thread(target=time.sleep, args=[600], daemon=True).start()\n"


def needed(cost):
    blocks = (Block(cost(call + 1), lead=cost(call)) for call in itertools.count(1, 2))
    return calls_needed(TimedBlocks(list(itertools.islice(blocks, 12)), 1, 1, True), 0.001, blocks.__next__)


def test_only_slow_calls_that_recur_and_matter_lengthen_a_trial():
    assert needed(lambda call: 1 if call % 200 else 400) == 250
    assert needed(lambda call: 400 if call == 200 else 1) == 0
    assert needed(lambda call: 1 if call % 250 else 9) == 0
    assert needed(lambda call: 2 if 100 < call < 200 else 1) == 0


@pytest.mark.parametrize("period", [29, 40, 75])
def test_mildly_slow_calls_count_if_they_come_at_an_even_pace(period):
    assert period <= needed(lambda call: 1 if call % period else 6) <= 1.3 * period + 2
    assert needed(lambda call: 6 if call in (30, 50, 120, 134, 230) else 1) == 0


def test_nested_compiles_count_once_and_frozen_time_not_at_all():
    assert spans.seconds([(0, 10), (2, 4), (20, 21)], [(3, 5), (9, 20)]) == 8


@pytest.mark.slow
def test_a_rare_slow_call_and_a_collection_are_seen(repo, cli):
    source = """
        import itertools, gc, kernel

        @regress.benchmark
        def rare():
            calls = itertools.count(1)
            return costing(lambda: time.sleep(0.001) or kernel.cost(next(calls)))

        @regress.benchmark
        def collects():
            return costing(lambda: kernel.tidy() or (1 if gc.get_freeze_count() else 9))
    """
    suite(repo, source)
    repo.write("kernel.py", "def cost(call): return 1\ndef tidy(): pass")
    repo.commit()
    head = "from gc import collect\ndef cost(call): return 1 if call % 200 else 400\ndef tidy(): collect()"
    repo.write("kernel.py", head)
    rows = checked(cli)[1]
    assert rows["collects"]["verdict"] == "regressed"
    # On a machine so slow that 256 calls take too long, the row must say so.
    assert rows["rare"]["verdict"] == "regressed" or "few_calls" in str(rows["rare"]["caveats"])


@pytest.mark.slow
def test_a_trial_that_starts_over_for_slow_calls_compiles_again(repo, cli):
    source = """
        import functools, itertools, pathlib

        @functools.cache
        def compile_kernel():
            kernel = pathlib.Path(os.environ["CUPY_CACHE_DIR"], "kernel")
            kernel.parent.mkdir(exist_ok=True)
            kernel.touch()

        @regress.benchmark
        def rare():
            calls = itertools.count(1)
            return costing(lambda: compile_kernel() or time.sleep(0.001) or (1 if next(calls) % 100 else 400))
    """
    suite(repo, NO_FORK + textwrap.dedent(source))
    cli("run", "--trials", "1", "--measure-compile-time", "-o", "run.json")
    assert "compile_time" in {row["metric"] for row in json.loads((repo.root / "run.json").read_text())["rows"]}


@pytest.mark.slow
def test_workers_that_now_run_in_turn_are_not_put_on_one_core(repo, cli):
    suite(repo, '@regress.benchmark\ndef build(): return regress.Command(["sh", "build.sh"])')
    spin = "spin() { i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done; }\n"
    repo.write("build.sh", spin + "spin & spin & spin & wait")
    repo.commit()
    repo.write("build.sh", spin + "spin; spin; spin")
    row = checked(cli, "--trials", "2", "--threshold", "900%")[1]["build"]
    assert {"parallelism_changed", "whole_runs"} <= {note["code"] for note in row["caveats"]}


@pytest.mark.slow
@pytest.mark.parametrize("prelude", ["", NO_FORK], ids=["forked", "unforked"])
def test_a_kept_workspace_counts_and_a_late_import_does_not(repo, cli, prelude):
    cases = "@regress.benchmark(of=['space', 'late'])\ndef case(of): return costing(getattr(kernel, of))"
    suite(repo, f"{prelude}import kernel\n{cases}")
    repo.write("kernel.py", "import table\ndef space(): return 1\ndef late(): return 1")
    repo.write("table.py", "ROWS = bytearray(1 << 20)")
    repo.commit()
    space = "import functools\nmake = functools.cache(lambda: bytearray(8 << 20))\ndef space(): return make() and 1\n"
    repo.write("kernel.py", f"{space}def late():\n    import table\n    return 1")
    results = json.loads(cli("check", *QUICK, "--measure-memory", "--json", "-").out)["results"]
    rows = {row["id"]: row for row in results if row["metric"] == "peak_memory"}
    assert verdicts(rows) == {"case[of=space]": "regressed", "case[of=late]": "unchanged"}
    assert rows["case[of=space]"]["head"] == pytest.approx(8 << 20, abs=4096)
    assert [(cause["file"], cause["line"]) for cause in rows["case[of=space]"]["causes"]] == [("kernel.py", 2)]


@pytest.mark.slow
def test_a_size_is_always_read_over_warm_caches(repo, cli):
    source = """
        import os, pathlib

        def track_bytes():
            kernel = pathlib.Path(os.environ["CUPY_CACHE_DIR"], "kernel")
            was_cached = kernel.exists()
            kernel.parent.mkdir(exist_ok=True)
            kernel.touch()
            return 1 if was_cached else 100
    """
    repo.write("benchmarks/sizes.py", source)
    repo.write("asv.conf.json", '{"version": 1}')
    cli("run", "--trials", "2", "-o", "run.json")
    assert [row["values"] for row in json.loads((repo.root / "run.json").read_text())["rows"]] == [[1, 1]]


@pytest.mark.slow
def test_no_cases_settings_reach_the_next_in_a_worker_that_cannot_fork(repo, cli):
    source = """
        import io, tempfile, torch

        def settings():
            return (
                os.getcwd(), os.environ.get("LEAK"), sys.stdout, os.fstat(2).st_ino, torch.get_num_threads(),
                torch.ones(1).dtype, torch.ones(1).device, torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"),
                torch.get_float32_matmul_precision(), torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32,
            )

        AT_FIRST = settings()

        @regress.benchmark(copy=[1, 2, 3])
        def case(copy):
            assert settings() == AT_FIRST, settings()
            print(os.getpid(), file=open(os.path.join(AT_FIRST[0], "pids"), "a"))
            os.chdir(tempfile.mkdtemp())
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            os.environ["LEAK"], sys.stdout = "1", io.StringIO()
            torch.set_num_threads(5)
            torch.set_default_dtype(torch.float64)
            torch.set_default_device("meta")
            torch.set_grad_enabled(False)
            torch.set_autocast_enabled("cpu", True)
            torch.set_float32_matmul_precision("medium")
            torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
            return costing(1)
    """
    suite(repo, NO_FORK + textwrap.dedent(source))
    outcome = cli("run", "--trials", "1", "-o", "run.json")
    assert outcome.code == 0, outcome.out
    assert len(set((repo.root / "pids").read_text().split())) == 1
