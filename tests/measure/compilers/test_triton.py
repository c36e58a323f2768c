"""Real Triton and Helion, without a GPU."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import regress
from regress.measure.worker.compilers import kernel_source
from tests.measure.compilers.test_jit import NO_FORK

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("with_triton")]

HELION = """
import os, regress, torch
import helion, helion.language as hl

@helion.kernel(config=helion.Config(block_sizes=[64]), static_shapes=True)
def add(x, y):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size(0)):
        out[tile] = x[tile] + y[tile]
    return out

@helion.kernel(config=helion.Config(block_sizes=[64]))
def no_tile(x):
    for tile in hl.tile(x.size(0)):
        print(undefined)
    return x

@regress.benchmark(shape=[(64,), (128,), (256,)])
def vector_add(shape):
    x = torch.randn(shape)
    return regress.Case(lambda: add(x, x), reference=lambda: x + x)

@regress.benchmark
def tracker_off():
    os.environ["HELION_MEASURE_COMPILE_TIME"] = "0"
    x = torch.randn(64)
    return lambda: add(x, x)

@regress.benchmark
def bound_early():
    x = torch.randn(64)
    add(x, x)
    return lambda: add(x, x)

@regress.benchmark
def broken():
    return lambda: no_tile(torch.randn(64))

@regress.benchmark
def plain():
    return lambda: None
"""


def test_helion_gives_a_time_for_each_shape_and_never_zero(repo, cli, measure, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    repo.write("benchmarks/kernels.py", HELION)
    _, rows = measure("--measure-compile-time", trials=2)
    assert rows["tracker_off", "helion_compile_time"].refusal.message.startswith("Helion's tracker is off")
    assert "before the first call" in rows["bound_early", "helion_compile_time"].refusal.message
    assert rows["broken", "latency"].refusal.code == "crashed"
    assert "interpreted" in dict(rows["vector_add[shape=(64,)]", "latency"].caveats)
    assert "interpreted" not in dict(rows["plain", "latency"].caveats)
    assert rows["vector_add[shape=(64,)]", "helion_compile_time"].environment.info["helion_backend"] == "triton"
    assert ("plain", "helion_compile_time") not in rows
    (kernel,) = rows["vector_add[shape=(64,)]", "latency"].structure.kernels
    assert (kernel.name, kernel.columns["num_load"], kernel.columns["num_store"]) == ("_helion_add", "2", "1")
    assert "Helion binding" in rows["vector_add[shape=(64,)]", "compile_time"].phases

    records = json.loads(cli("convert", "run.json", "--to", "hud", "--required-n", 2).out)
    (record,) = [each for each in records if each["metric"]["name"] == "helion_compile_time_s"]
    assert (record["benchmark"]["name"], record["model"]["name"]) == ("Helion Benchmark", "vector_add")
    assert sorted(record["shape"]) == ["(128,)", "(256,)", "(64,)"]
    read = regress.load(repo.write("helion.json", json.dumps([record]))).rows
    assert len(read) == 3
    for row in read:
        assert 0 < row.values[0] < max(rows[row.key.id, "compile_time"].values)


def test_cases_that_share_a_process_and_a_kernel_both_report_it(repo, measure, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    repo.write("benchmarks/kernels.py", NO_FORK + HELION.replace("(128,), (256,)", "64"))
    _, rows = measure("-k", "vector_add")
    assert [row.values for (_, metric), row in rows.items() if metric == "kernel_count"] == [(1,), (1,)]


def test_helions_own_clock_leaves_out_the_time_for_which_a_sliced_compile_was_frozen(repo, cli, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    untuned = HELION.replace("config=helion.Config(block_sizes=[64]), ", "")
    repo.write("benchmarks/kernels.py", untuned.replace(", (128,), (256,)", ""))
    repo.commit()
    repo.write("notes.py", "")
    repo.commit()
    flags = "--mode", "paired", "--base-ref", "HEAD~", "--trials", 1, "--required-n", 2, "--measure-compile-time"
    # A compile time that seems to have grown would get its phases from further, unsliced compiles.
    outcome = cli("check", *flags, "--threshold", "1000%", "-k", "vector_add", "-o", "run.json")
    assert Path("run.json").exists(), outcome.err
    rows = {row.key.metric: row for row in regress.load("run.json").rows}
    assert rows["compile_time"].phases == {}  # It was sliced.
    assert 0 < rows["helion_compile_time"].trials[0] < rows["compile_time"].trials[0]
    assert "untuned" in dict(rows["latency"].caveats)


TRITON = """
import regress, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def double(x, BLOCK: tl.constexpr):
    at = x + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) * 2)

@regress.benchmark(block=[64, 128])
def ahead_of_time(block):
    source = triton.compiler.ASTSource(double, {"x": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": block})
    kernels = []
    return lambda: kernels or kernels.append(triton.compile(source, target=GPUTarget("cuda", 80, 32)))
"""


def test_triton_compiles_cold_and_then_warm_in_one_process(repo, cli, measure):
    repo.write("benchmarks/kernels.py", NO_FORK + TRITON)
    code, rows = measure("--measure-compile-time")
    assert code == 0
    for case in ("ahead_of_time[block=64]", "ahead_of_time[block=128]"):
        cold, warm = rows[case, "compile_time"], rows[case, "compile_time_warm"]
        assert (cold.extra["caches"], warm.extra["caches"]) == ({"triton_misses": 1}, {"triton_hits": 1})
        assert list(cold.phases) == ["Triton", "native compile"]
        assert rows[case, "kernel_count"].values == (1,)
    table = list(csv.DictReader(io.StringIO(cli("convert", "run.json", "--to", "kernel-table").out)))
    assert [(len(line), line["kernel_name"], line["num_load"]) for line in table] == [(16, "double", "1")] * 2


GENERATE = """
import torch, torch._inductor.config, torch._inductor.utils, torch.utils._triton

torch._inductor.config.cpu_backend = "triton"
torch.utils._triton.triton_hash_with_backend = lambda: "none"

def f(x, w):
    return torch.zeros(8, 256).index_add(0, (x[:, 0] > 0).long(), (x @ w).softmax(-1))

print(torch._inductor.utils.get_code(torch.compile(f), torch.randn(64, 256), torch.randn(256, 256))[0])
"""


def test_the_table_is_built_from_inductors_own_triton_source(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    source = subprocess.run([sys.executable, "-c", GENERATE], check=True, stdout=subprocess.PIPE, text=True).stdout
    zeros, softmax, product = kernel_source.of_wrapper(source)
    assert product["name"] == "extern_kernels.mm"
    assert (zeros["columns"]["kernel_category"], zeros["columns"]["line_of_code"]) == ("pointwise", "8")
    assert "index_add" in softmax["ops"]
    assert softmax["columns"].pop("kernel_path").endswith(".py")
    assert int(softmax["columns"].pop("line_of_code")) > 40
    assert softmax["columns"] == {
        "kernel_category": "reduction",
        "size_hints": "[64, 256]",
        "reduction_hint": "INNER",
        "num_load": "4",
        "num_store": "1",
        "num_for_loop": "3",
        "num_atomic_add": "1",
        "num_args": "7",
        "xnumel": "64",
        "ynumel": "",
        "rnumel": "256",
        "kernel_args_num_gb": f"{4 * (2 * 64 * 256 + 64 * 256 + 8 * 256) / 1e9:.6f}",
    }
