"""Short kernels, several devices and other makers' devices. All are scripted."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from regress.formats.native import run as native
from regress.model.context import Environment
from regress.model.key import Key
from regress.model.run import Row, Run
from tests.suites import checked

SUITE = """
import regress, torch
from _regress_worker.worker.suites.api import WarmCache

@regress.benchmark(cache=["warm", "cold"])
def short(cache):
    return (WarmCache if cache == "warm" else regress.Case)(lambda: torch.kernel(0.003), timer="cuda_graph")

@regress.benchmark(timer=["cuda_events", "host"])
def second(timer):
    x = torch.Tensor("cuda:1")
    timer = timer if timer != "host" else lambda: torch.host.ms / 1000
    return regress.Case(lambda: torch.kernel(6, 4096, x), timer=timer)

@regress.benchmark
def both():
    x, y = torch.Tensor("cuda:0"), torch.Tensor("cuda:1")
    return regress.Case(lambda: (torch.kernel(1, on=x), torch.kernel(1, on=y)), timer="cuda_events")

@regress.benchmark
def ascend():
    from types import SimpleNamespace
    card = {"get_device_properties": lambda index: SimpleNamespace(name="Ascend910B"), "is_initialized": lambda: True}
    torch.npu = SimpleNamespace(**{**vars(torch.cuda), **card, "device_count": lambda: 1})
    x = torch.Tensor("npu")
    return lambda: x
"""


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", f"{Path(__file__).parent / 'scripted'}{os.pathsep}{tmp_path / 'site'}")
    return tmp_path / "site"


def test_a_launch_is_left_out_and_every_device_is_awaited_and_named(scripted, repo, measure, cli):
    repo.write("benchmarks/kernels.py", SUITE)
    rows = {case: row for (case, metric), row in measure(trials=2)[1].items() if metric == "latency"}
    assert rows["short[cache=warm]"].values[0] == pytest.approx(1.5e-6)
    assert rows["short[cache=cold]"].values[0] == pytest.approx(3e-6)
    assert rows["second[timer=cuda_events]"].values[0] == pytest.approx(6.004e-3)
    assert rows["second[timer=host]"].values[0] == pytest.approx(3e-3, rel=0.01)
    assert rows["second[timer=host]"].structure.peak_memory_bytes == 4096
    assert rows["both"].protocol.fields["timer"] == "wall"
    assert "several_devices" in dict(rows["both"].caveats)

    records = json.loads(cli("convert", "run.json", "--to", "hud", "--required-n", 2).out)
    devices = {each["model"]["name"]: each["benchmark"]["extra_info"] for each in records}
    assert devices["second[timer=host]"] == {"device": "cuda", "arch": "Second card"}
    assert devices["both"] == {"device": "cuda", "arch": "Scripted H100 + Second card"}
    assert devices["ascend"] == {"device": "npu", "arch": "Ascend910B"}


COMPILES = """
import functools, time, cupy, regress, torch

@functools.cache
def in_memory(): time.sleep(0.3)

@functools.cache
def on_disk():
    file = cupy.cuda.compiler._kernel_cache_backend.folder / "kernel.cubin"
    if not file.exists():
        file.write_text("")

@regress.benchmark(compile=[in_memory, on_disk], n=[1, 2])
def case(compile, n):
    x = torch.Tensor("cuda")
    return regress.Case(lambda: (compile(), torch.kernel(0.001, on=x)), timer="cuda_events")
"""

#: As CuPy 14 does, it fixes its cache's place when it is imported.
CUPY = {
    "__init__.py": "from .cuda import compiler",
    "cuda/__init__.py": "",
    "cuda/_compiler_cache.py": """
import os, pathlib
class DiskKernelCacheBackend:
    def __init__(self, cache_dir=None):
        self.folder = pathlib.Path(cache_dir or os.environ["CUPY_CACHE_DIR"])
        self.folder.mkdir(parents=True, exist_ok=True)
""",
    "cuda/compiler.py": """
from ._compiler_cache import DiskKernelCacheBackend
_kernel_cache_backend = DiskKernelCacheBackend()
def _set_kernel_cache_backend(backend): globals()["_kernel_cache_backend"] = backend
""",
}


@pytest.mark.slow
def test_each_case_has_its_own_compile_with_cupy_s_cache_or_with_none(scripted, repo, measure):
    (scripted / "cupy/cuda").mkdir(parents=True)
    for name, text in CUPY.items():
        (scripted / "cupy" / name).write_text(text)
    repo.write("benchmarks/kernels.py", COMPILES)
    _, rows = measure("--measure-compile-time")
    assert len([row for (_, metric), row in rows.items() if metric == "compile_time" and row.values]) == 4


INTERPRETER = "class GridExecutor:\n    def __call__(self): pass\n"
INTERPRETED = """
import lib, regress
from triton.runtime.interpreter import GridExecutor
now = [0.0]
def spend(): now[0] += lib.COST

@regress.benchmark(timed=["kernel", "other"])
def case(timed):
    GridExecutor()()
    return regress.Case((lambda: (GridExecutor()(), spend())) if timed == "kernel" else spend, timer=lambda: now[0])
"""


@pytest.mark.slow
def test_only_a_latency_of_triton_s_interpreter_does_not_gate(scripted, repo, cli):
    (scripted / "triton/runtime").mkdir(parents=True)
    (scripted / "triton/runtime/interpreter.py").write_text(INTERPRETER)
    repo.write("benchmarks/kernels.py", INTERPRETED)
    repo.write("lib.py", "COST = 1")
    repo.commit()
    repo.write("lib.py", "COST = 2")
    code, rows, _ = checked(cli, "--base-ref", "HEAD", "--markdown", "comment.md")
    assert (code, rows["case[timed=kernel]"]["gated"], rows["case[timed=other]"]["gated"]) == (1, False, True)
    assert "Triton's interpreter ran the kernel" in Path("comment.md").read_text().partition("<details>")[0]


def test_helion_s_record_has_the_back_end_that_compiled_it(tmp_path, cli):
    row = Row(Key.of("s", "add", {"shape": "8"}, "helion_compile_time"), "s", values=(1.0,) * 5)
    row = replace(row, environment=Environment(info={"helion_backend": "cute"}))
    (tmp_path / "run.json").write_bytes(native.dumps(Run((row,))))
    (record,) = json.loads(cli("convert", tmp_path / "run.json", "--to", "hud").out)
    assert record["benchmark"]["extra_info"]["backend"] == "cute"
