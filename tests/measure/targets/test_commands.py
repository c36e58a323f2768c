"""What else works with a target: Helion, bisecting, and the demo."""

import json

import pytest

import regress
from regress.cli.templates import demo_kernels
from tests.measure.compilers.conftest import with_triton  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("with_triton")]

HELION_SUITE = """
import helion
import helion.language as hl
import regress
import torch


def add(x, y):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size(0)):
        out[tile] = x[tile] + y[tile]
    return out


@regress.benchmark(given=[0, 1, 2])
def adding(given):
    x = torch.ones(4096, device="cuda")
    kernel = helion.kernel(add, configs=[helion.Config(block_sizes=[256], num_warps=n) for n in (2, 8)][:given])
    return lambda: kernel(x, x)
"""


def test_helions_kernels_take_their_given_or_default_config(repo, cli):
    repo.write("benchmarks/adding.py", HELION_SUITE)
    repo.commit()
    assert cli("run", "--target", "gfx950", "-o", "run.json").code == 0
    rows = [row for row in regress.load("run.json").rows if row.structure]
    assert [launch.figures.warps for row in rows for launch in row.structure.launches] == [4, 2, 2]


def test_a_kernel_that_stopped_compiling_is_bisected(repo, cli):
    for name, text in demo_kernels.FILES.items():
        repo.write(name, text)
    good = repo.commit("Begin")
    repo.write("kernels.py", demo_kernels.FILES["kernels.py"].replace("tl.rsqrt", "tl.no_such_function"))
    culprit = repo.commit("Break a kernel")
    repo.commit("Do nothing")
    cli("bisect", good, "HEAD", "--target", "sm_80", "-k", "1024", "--json", "found.json")
    assert [each["commit"] for each in json.loads(repo.root.joinpath("found.json").read_text())["culprits"]] == [
        culprit
    ]


def test_the_demo_catches_spills_and_its_check_times_the_compile_and_writes_listings(tmp_path, monkeypatch, cli):
    assert cli("demo", "--target", "sm_90", "--dir", tmp_path).code == 0
    assert (tmp_path / "comment.md").read_text().startswith("### 🔴 1 of 2 kernels spills on sm_90")
    monkeypatch.chdir(tmp_path)
    flags = ["--measure-compile-time", "--threshold", "compile_time=9000%", "--trials", "2", "--required-n", "2"]
    cli("check", "--target", "sm_90", "-k", "8192", *flags, "--json", "report.json", "--profile", "out", "--hud", "hud")
    report = json.loads((tmp_path / "report.json").read_text())
    assert [(each["method"], each["n_head"]) for each in report["results"] if each["unit"] == "s"] == [("paired", 2)]
    [kernel] = (each for each in report["kernels"] if each["status"] == "changed")
    assert "STL" in (tmp_path / f"out/kernels/sm_90-rms_norm_kernel-{kernel['head']['code']}.txt").read_text()
    records = [each for file in (tmp_path / "hud").iterdir() for each in json.loads(file.read_text())]
    assert {"registers", "compiles"} <= {each["metric"]["name"].removesuffix("_count") for each in records}


#: It compiles as on a card, with Triton's own cache and listener, and launches nothing.
ON_A_DEVICE = """
import regress, torch, triton
from triton.backends.compiler import GPUTarget

from kernels import rms_norm_kernel, warps


class Driver:
    get_current_target = lambda self: GPUTarget("cuda", 90, 32)
    get_current_device = get_current_stream = lambda self, *_: 0


@regress.benchmark(width=[1040, 1056, 1072])
def norm(width):
    triton.runtime.driver.set_active(Driver())
    x = torch.empty(width)
    return lambda: bool(rms_norm_kernel.warmup(x, x, width, BLOCK=2048, num_warps=warps, grid=(1,)))
"""


def test_without_a_target_compiles_are_counted_and_figures_explain(repo, cli):
    kernels = demo_kernels.FILES["kernels.py"]
    repo.write("benchmarks/norm.py", ON_A_DEVICE)
    repo.write("kernels.py", kernels + "warps = 8")
    repo.commit()
    repo.write("kernels.py", kernels.replace("out, width, BLOCK:", "out, width: tl.constexpr, BLOCK:") + "warps = 2")
    assert cli("check", "--trials", "2", "--required-n", "2", "--json", "report.json").code == 1
    results = json.loads((repo.root / "report.json").read_text())["results"]
    assert [(each["base"], each["head"]) for each in results if each["metric"] == "compiles"] == [(1, 3)]
    said = {note["code"]: note["message"] for each in results for note in each["diagnostics"]}
    assert "each value of width" in said["more_compiles"]
    assert "registers" in said["kernel_figures"] and "warps 8 to 2" in said["kernel_figures"]
