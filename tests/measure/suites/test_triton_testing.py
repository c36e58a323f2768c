import os
import textwrap
from pathlib import Path

import pytest

import regress
from tests.suites import checked, verdicts

HERE = Path(__file__).parent
HELION = HERE.parents[2] / ".tools" / "helion"

#: The part of `triton.testing` that scripts use. Its own timers say that they were reached.
TESTING = """
from types import SimpleNamespace
def Benchmark(**fields): return SimpleNamespace(**{"args": {}, **fields})
def do_bench(fn, warmup=25, rep=100, grad_to_none=None, quantiles=None, return_mode="mean"): return "Triton's"
def do_bench_cudagraph(fn, rep=20, grad_to_none=None): return "Triton's"
def do_bench_proton(fn): return "Triton's"
class Mark:
    def __init__(self, fn, benchmarks): self.fn, self.benchmarks = fn, benchmarks
    def run(self, show_plots=False, print_data=False, save_path="", return_df=False, **kwargs): import pandas_absent
def perf_report(benchmarks): return lambda fn: Mark(fn, benchmarks)
"""

REPORT = """
import torch, triton

@triton.testing.perf_report(triton.testing.Benchmark(
    x_names=["M", "N"], x_vals=[1.0, (2, 3)], line_arg="provider", line_vals=["ours", "graph"],
    line_names=["Ours", "Graph"], plot_name="product", args={"scale": 0.5}))
def report(M, N, provider, scale, extra=1):
    timer = triton.testing.do_bench if provider == "ours" else triton.testing.do_bench_cudagraph
    return 1 / timer(lambda: torch.kernel(M * N * scale * extra * 1.0))
"""


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Triton's interface, over a device whose times are exact."""
    (tmp_path / "triton").mkdir()
    (tmp_path / "triton/__init__.py").write_text("from . import testing")
    (tmp_path / "triton/testing.py").write_text(TESTING)
    (tmp_path / "triton/autotuner.py").write_text("import triton\ndef tune(): return triton.testing.do_bench(int)")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{HERE.parent / 'compilers' / 'scripted'}")


def measured(cli, *flags):
    outcome = cli("run", "-o", "run.json", "--trials", "1", *flags)
    assert Path("run.json").exists(), outcome.err
    return {row.key.id: row for row in regress.load("run.json").rows}


def milliseconds(rows):
    """Less the scripted cost of a launch."""
    return {name: round(row.values[0] * 1000, 2) if row.values else row.refusal for name, row in rows.items()}


@pytest.mark.parametrize(
    ("ending", "extra"),
    [
        ("", 1),
        ("report.run(save_path='plots', extra=2)", 2),
        ("if __name__ == '__main__':\n    report.run(extra=2, return_df=True).to_csv('x')\n    torch = None", 2),
    ],
)
def test_each_point_and_line_is_a_case_with_the_flush_that_it_asked_for(scripted, repo, cli, ending, extra):
    repo.write("perf/product.py", REPORT + ending)
    rows = measured(cli)
    warm = {"Ours[M=1,N=1]": 0.5, "Ours[M=2,N=3]": 3, "Graph[M=1,N=1]": 0.25, "Graph[M=2,N=3]": 1.5}
    assert milliseconds(rows) == {name: time * extra for name, time in warm.items()}
    assert {row.key.suite for row in rows.values()} == {"product"}
    assert not Path("plots").exists()


def test_an_edit_of_a_kernel_in_the_script_is_gated(scripted, repo, cli):
    repo.write("benchmarks/product.py", REPORT)
    repo.commit()
    repo.write("benchmarks/product.py", REPORT.replace("* 1.0", "* 1.1"))
    code, rows, _ = checked(cli, "--base-ref", "HEAD", "-k", "Ours[M=2")
    assert (code, verdicts(rows)) == (1, {"Ours[M=2,N=3]": "regressed"})


def test_calls_are_named_by_what_they_time_and_measured_where_they_stand(scripted, repo, cli):
    repo.write("times.csv", "real results")
    repo.write(
        "script.py",
        """
        import torch, triton.autotuner, types
        from triton.testing import do_bench, do_bench_proton

        def backward():
            assert weight.grad is None and triton.autotuner.tune() == "Triton's"
            weight.grad = torch.kernel(3) or 1

        def compare(ms, unused):
            return do_bench(lambda: torch.kernel(ms)), do_bench(lambda: torch.kernel(2 * ms), quantiles=[0.5, 0.9])[1]

        assert triton.autotuner.tune() == "Triton's"
        for turn, size in enumerate([1, 4]):
            compare(size, object())
        weight = types.SimpleNamespace(grad=None)
        do_bench(backward, grad_to_none=[weight])
        assert weight.grad == 1
        open("times.csv", "w").write("new results")
        do_bench_proton(int)
        """,
    )
    found = milliseconds(measured(cli, "script.py"))
    assert found.pop("int[timer=do_bench_proton]").code == "declined"
    assert found == {
        "torch.kernel(ms)[ms=1,size=1]": 1,
        "torch.kernel(2 * ms)[ms=1,size=1]": 2,
        "torch.kernel(ms)[ms=4,size=4]": 4,
        "torch.kernel(2 * ms)[ms=4,size=4]": 8,
        "backward": 3,
    }
    assert Path("times.csv").read_text() == "real results"


def test_saved_results_are_put_back_however_the_script_writes_them_and_even_if_it_dies(scripted, repo, cli):
    names = ["early", "plus", "raw", "moved", "plots/old"]
    for name in names:
        repo.write(name, "real")
    repo.write(
        "script.py",
        """
        import os, shutil, sqlite3, torch, triton
        early = open("early", "w")
        ms = str(triton.testing.do_bench(lambda: torch.kernel(2)))
        print(ms, file=early, flush=True)
        with open("plus", "w+") as file: file.write(ms)
        os.write(os.open("raw", os.O_WRONLY), ms.encode())
        with open("part", "x") as file: file.write(ms)
        os.replace("part", "moved")
        shutil.rmtree("plots")
        sqlite3.connect("new.db").execute("create table times (ms)")
        triton.testing.do_bench(lambda: os._exit(1))
        """,
    )
    found = milliseconds(measured(cli, "script.py"))
    assert (found["torch.kernel(2)"], found["os._exit(1)"].code) == (2, "crashed")
    assert [Path(name).read_text() for name in names] == ["real"] * len(names)
    assert not Path("new.db").exists()


@pytest.mark.parametrize("remembers", ["in memory", "on disk"])
def test_a_tuner_chooses_by_real_times_and_its_calls_are_no_cases(scripted, repo, cli, tmp_path, remembers):
    library = f"""
        import functools, pathlib, torch, triton
        SAVED = pathlib.Path({str(tmp_path / "pick")!r})
        @functools.cache
        def best():
            if {remembers == "in memory"} or not SAVED.exists():
                SAVED.write_text(str(min([8, 3, 5], key=lambda ms: triton.testing.do_bench(lambda: torch.kernel(ms)))))
            return int(SAVED.read_text())
        """
    repo.write("lib.py", library)
    repo.write(
        "script.py", "import lib, torch, triton\nn = lib.best()\ntriton.testing.do_bench(lambda: torch.kernel(n))"
    )
    assert milliseconds(measured(cli, "script.py")) == {"torch.kernel(n)": 3}
    assert (tmp_path / "pick").read_text() == "3"


def test_a_point_that_does_not_time_exactly_one_function_is_refused(scripted, repo, cli):
    repo.write(
        "benchmarks/odd.py",
        """
        import torch, triton.testing as tt

        @tt.perf_report([tt.Benchmark(x_names=["n"], x_vals=[1], line_arg="line", line_vals=[0], line_names=["Line"],
                                      plot_name="odd", args={"calls": calls}) for calls in (0, 2)])
        def report(n, line, calls):
            return sum(tt.do_bench(lambda: torch.kernel(1)) for _ in range(calls))
        """,
    )
    found = milliseconds(measured(cli))
    assert "without calling do_bench" in found["Line[calls=0,n=1]"].message
    assert "more than once" in found["Line[calls=2,n=1]"].message


def test_a_script_with_only_do_bench_is_not_run_unless_it_is_named(scripted, repo, cli):
    repo.write("benchmarks/script.py", "import triton\nopen('ran', 'w')\ntriton.testing.do_bench(int)")
    assert cli("run", "-o", "run.json").code != 0
    assert not Path("ran").exists()


@pytest.mark.slow
def test_real_triton_on_the_cpu_gives_the_rows_of_its_saved_table(repo, cli, monkeypatch):
    if not (HELION / "triton").is_dir():
        pytest.skip("run .ci/setup/compilers.sh")
    monkeypatch.setenv("PYTHONPATH", str(HELION))
    script = """
        import os
        os.environ["TRITON_INTERPRET"] = "1"
        import torch, triton, triton.language as tl

        @triton.jit
        def total(x, out, N: tl.constexpr):
            tl.store(out, tl.sum(tl.load(x + tl.arange(0, N))))

        @triton.testing.perf_report(triton.testing.Benchmark(
            ["N"], [16], "provider", ["triton", "torch"], ["Triton", "Torch"], "sum", {}, ylabel="ms"))
        def report(N, provider):
            x, out = torch.ones(N), torch.zeros(1)
            run = x.sum if provider == "torch" else lambda: total[(1,)](x, out, N)
            return triton.testing.do_bench(run, quantiles=[0.5, 0.2, 0.8])

        report.run(print_data=True, show_plots=True)
        """
    repo.write("benchmarks/total.py", textwrap.dedent(script))
    saved = repo.write("sum.csv", "N,Triton (ms),Torch (ms)\n16.000000,0.100000,0.200000\n")
    rows = measured(cli).values()
    assert all(row.values for row in rows)
    assert {row.key for row in rows} == {row.key for row in regress.load(saved).rows}
