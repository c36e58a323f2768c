"""FlashInfer's and TileLang's timers, and those that `--timer` names. The device is scripted."""

import os
from pathlib import Path

import pytest

from tests.measure.suites.test_triton_testing import measured

#: Each has the real one's place, exports and parameters, as far as they bear on how a call is timed.
LIBRARIES = {
    "flashinfer/__init__.py": "",
    "flashinfer/testing/__init__.py": "from .utils import bench_gpu_time",
    "flashinfer/testing/utils.py": """
def bench_gpu_time(fn, l2_flush=None, use_cuda_graph=False, input_args=(), input_kwargs=None, cold_l2_cache=True):
    raise NotImplementedError
""",
    "tilelang/__init__.py": "from . import profiler",
    "tilelang/profiler/__init__.py": """
from .bench import do_bench
class Profiler:
    def do_bench(self, func, backend="event"): return do_bench(func, backend=backend)
""",
    "tilelang/profiler/bench.py": "def do_bench(fn, quantiles=None, backend='event'): raise NotImplementedError",
}

SCRIPT = """
import sys, tilelang, torch
from flashinfer.testing import bench_gpu_time

def warm(): torch.kernel(1.0)
def tiled(): torch.kernel(float(sys.argv[1]))

assert sorted(bench_gpu_time(torch.kernel, input_args=(2.0,)))[0] > 0
bench_gpu_time(torch.kernel, input_kwargs={"ms": 4.0}, use_cuda_graph=True)
bench_gpu_time(warm, cold_l2_cache=False)
bench_gpu_time(warm, use_cuda_graph=True)
assert tilelang.profiler.Profiler().do_bench(tiled) > 0
tilelang.profiler.do_bench(tiled, backend="cudagraph")
"""

OWN = """
import torch
def time_it(label, fn, *args, repeats=3):
    for _ in range(repeats): fn(*args)
    return {"mean": 1.0}
"""
USE = """
def scale(x, ms): torch.kernel(ms)
for ms in (1, 3):
    print(time_it("scale", scale, torch.Tensor("cuda"), ms, repeats=5)["mean"])
time_it("host", lambda: sum(range(9)))
"""


@pytest.fixture(autouse=True)
def scripted(tmp_path, monkeypatch):
    for name, text in LIBRARIES.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text)
    device = Path(__file__).parents[1] / "compilers" / "scripted"
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'site'}{os.pathsep}{device}")


def timed(row):
    fields = row.protocol.fields
    return round(row.values[0] * 1000, 1), fields["timer"], fields.get("l2_cache")


def test_the_timers_of_flashinfer_and_tilelang_need_no_flag(repo, cli):
    repo.write("speed.py", SCRIPT)
    assert {name: timed(row) for name, row in measured(cli, "speed.py", "--suite-args", "6").items()} == {
        "kernel": (2, "cuda_events", "flushed"),
        "kernel[timer=cuda_graph]": (4, "cuda_graph", "flushed"),
        "warm": (0.5, "cuda_events", "warm"),
        "warm[timer=cuda_graph]": (0.5, "cuda_graph", "warm"),
        "tiled": (6, "cuda_events", "flushed"),
        "tiled[timer=cuda_graph]": (3, "cuda_graph", "warm"),
    }


@pytest.mark.parametrize("timer", ["lib:time_it", "speed:time_it"])
def test_an_own_timer_passes_its_arguments_and_gives_its_own_kind_of_answer(repo, cli, timer):
    repo.write("lib/__init__.py", "from .timing import time_it")
    repo.write("lib/timing.py", OWN)
    definition = OWN if timer.startswith("speed") else "import torch\nfrom lib.timing import time_it\n"
    repo.write("benchmarks/speed.py", definition + USE)
    assert {name: timed(row) for name, row in measured(cli, "--timer", timer).items()} == {
        "scale[ms=1]": (1, "cuda_events", "flushed"),
        "scale[ms=3]": (3, "cuda_events", "flushed"),
        "sum(range(9))": (pytest.approx(0, abs=1), "wall", None),
    }


def test_a_misspelt_timer_is_named(repo, cli):
    repo.write("lib.py", OWN)
    repo.write("speed.py", "import lib\nlib.time_it('host', int)")
    outcome = cli("run", "speed.py", "--timer", "lib:timeit", "-o", "run.json")
    assert outcome.code == 3
    assert "lib:timeit, but that module has no such function" in " ".join((outcome.out + outcome.err).split())
