import json

import pytest

from regress.measure.probes import latency, profile
from regress.measure.probes.probe import Profiling
from regress.pipeline import explaining
from regress.reaper import OutOfTime
from tests.suites import checked, suite

PAIRED = ("--mode", "paired", "--base-ref", "HEAD", "--trials", "2")
KERNEL = "def step():\n    return 1\n\ndef work():\n    return sum(step() for _ in range({}))\n"


@pytest.fixture
def one_step_more(repo):
    repo.write("kernel.py", KERNEL.format(4))
    suite(repo, "import kernel\n@regress.benchmark(n=[1, 2])\ndef case(n): return costing(kernel.work)\n")
    repo.commit()
    repo.write("kernel.py", "# It has moved.\n" + KERNEL.format(5))


def test_on_a_scripted_clock_a_changed_count_is_the_cause_and_survives_a_run_file(cli, one_step_more):
    code, rows, _ = checked(cli, *PAIRED, "-k", "n=1", "-o", "run.json")
    unknown = {"change": None, "interval": None}
    step = {"name": "step", "kind": "function", "file": "kernel.py", "line": 2, "base_calls": 4, "head_calls": 5}
    assert (code, rows["case[n=1]"]["causes"]) == (1, [step | unknown])
    assert checked(cli, "--results", "run.json")[1]["case[n=1]"]["causes"] == [step | unknown]


@pytest.mark.parametrize(
    ("error", "words"), [(OutOfTime, "budget"), (KeyboardInterrupt, "interrupted"), (ValueError, "failed")]
)
def test_whatever_ends_profiling_costs_only_the_explanation(cli, one_step_more, monkeypatch, error, words):
    def stopped(trial):
        trial.enter("any")
        raise error

    monkeypatch.setitem(latency.PROBE.explain, "latency", Profiling(stopped))
    code, rows, report = checked(cli, *PAIRED)
    assert (code, report["problems"], report["caveats"]) == (1, [], [])
    assert [(row["verdict"], words in row["why_no_cause"]) for row in rows.values()] == [("regressed", True)] * 2


def test_only_so_many_rows_are_profiled(cli, one_step_more, monkeypatch):
    monkeypatch.setattr(explaining, "MOST_ROWS", 1)
    assert sorted(len(row["causes"]) for row in checked(cli, *PAIRED)[1].values()) == [0, 1]


def test_the_causes_are_those_of_the_comparison_that_gave_the_verdict(cli, repo):
    text = KERNEL + "@regress.benchmark\ndef case(): return costing(work)\n"
    suite(repo, text.format(4))
    repo.commit()
    suite(repo, text.format(6))
    (cause,) = checked(cli, *PAIRED)[1]["case"]["causes"]
    assert (cause["name"], cause["base_calls"], cause["head_calls"]) == ("step", 4, 6)


@pytest.mark.slow
@pytest.mark.parametrize("work", ["for _ in range(200_000): pass", "[0] * 2_000_000"], ids=["loop", "library"])
def test_work_that_dwarfs_the_rest_is_found_at_its_line_and_a_reset_is_not(cli, repo, monkeypatch, work):
    monkeypatch.setattr(profile, "SECONDS", dict.fromkeys(profile.SECONDS, 0.4))
    text = "def inner():\n    {0}\n\ndef outer():\n    inner()\n    return sum(range(2000))\n\ndef reset():\n    {0}\n"
    repo.write("kernel.py", text.format("pass"))
    suite(repo, "import kernel\n@regress.benchmark\ndef case(): return regress.Case(kernel.outer, reset=kernel.reset)")
    repo.commit()
    repo.write("kernel.py", text.format(work))
    row = checked(cli, *PAIRED, "--trials", "3", "--profile", "out")[1]["case"]
    assert [(cause["name"], cause["line"]) for cause in row["causes"]] == [("inner", 2)]
    assert row["cause_remarks"][0]["edited"]
    head = json.loads((repo.root / "out/01-case-latency.head.speedscope.json").read_text())
    assert {"name": "inner", "file": "kernel.py", "line": 2} in head["shared"]["frames"]


@pytest.mark.slow
def test_a_compile_that_grew_is_explained_by_the_function_within_it(cli, repo):
    text = (
        "import functools\ndef parse(): sum(range(4_000_000))\ndef fuse():\n    {}\n"
        "@functools.cache\ndef compiled(): parse(), fuse()\n"
    )
    repo.write("compiler.py", text.format("pass"))
    suite(repo, "import compiler\n@regress.benchmark\ndef case(): return compiler.compiled")
    repo.commit()
    repo.write("compiler.py", text.format("for _ in range(6_000_000): pass"))
    report = checked(cli, *PAIRED, "--trials", "4", "--measure-compile-time")[2]
    (row,) = (row for row in report["results"] if row["metric"] == "compile_time")
    assert (row["causes"][0]["name"], row["causes"][0]["line"]) == ("fuse", 4)


@pytest.mark.slow
def test_operators_are_told_by_count_and_dtype_and_backward_ones_by_their_forward_line(cli, repo):
    text = "import torch\ndef forward(x):\n    y = x{}\n    return y.sin().sum()\nCOST = {}\n"
    repo.write("kernel.py", text.format("", 1))
    suite(
        repo,
        """
        import kernel, torch
        @regress.benchmark
        def case():
            x = torch.ones(3, 4, requires_grad=True)
            return costing(lambda: torch.autograd.grad(kernel.forward(x), x) and kernel.COST)
        """,
    )
    repo.commit()
    repo.write("kernel.py", text.format(".double()", 2))
    row = checked(cli, *PAIRED)[1]["case"]
    found = {
        (cause["name"], cause["file"], cause["line"], cause["base_calls"], remark["edited"], remark["detail"])
        for cause, remark in zip(row["causes"], row["cause_remarks"], strict=True)
    }
    assert found >= {
        ("aten::_to_copy", "kernel.py", 3, 0, True, "float32[3, 4], to float64"),
        ("aten::_to_copy", "kernel.py", 3, 0, True, "backward, float64[3, 4], to float32"),
        ("aten::sin", "kernel.py", 4, 1, False, "float32[3, 4] → float64[3, 4]"),
        ("aten::cos", "kernel.py", 4, 1, False, "backward, float32[3, 4] → float64[3, 4]"),
    }
