"""Try regress on this machine's GPU, and print one table: python -m evaluation.gpu_check

It needs CUDA, torch, Triton and pytest, and no network. `--device cpu` rehearses the steps that can do without a GPU.
"""

import argparse
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIMIT_S = 580
RESULTS = {True: "passed", False: "FAILED", None: "skipped"}
TIMERS = ("wall", "cuda_events", "cuda_graph")

#: Head makes 21 products for base's 20 in the `slowed` case, which is 5% more work.
WORK = "DEVICE = {device!r}\nSIZE = {size}\nPRODUCTS = {{'unchanged': 20, 'slowed': {slowed}}}\n"
TIMED = """
import regress, torch, work

@regress.benchmark(timer={timers}, change=["unchanged", "slowed"])
def products(timer, change):
    x = torch.randn(work.SIZE, work.SIZE, device=work.DEVICE)
    out = torch.empty_like(x)

    def run():
        for _ in range(work.PRODUCTS[change]):
            torch.mm(x, x, out=out)

    return regress.Case(run, timer=timer)
"""
COMPILED = """
import regress, torch, work

@regress.benchmark
def softmax():
    x, kernel = torch.randn(512, 512, device=work.DEVICE), torch.compile(lambda t: (t * 2).softmax(-1))
    return lambda: kernel(x)
"""
TRITON = """
import regress, torch, triton, triton.language as tl, work
from triton.backends.compiler import GPUTarget

@triton.jit
def double(x, BLOCK: tl.constexpr):
    at = x + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) * 2)

@regress.benchmark
def launch():
    if work.DEVICE == "cuda":
        x = torch.zeros(128, device="cuda")
        return lambda: double[(1,)](x, BLOCK=128)
    source, kernels = triton.compiler.ASTSource(double, {"x": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": 128}), []
    return lambda: kernels or kernels.append(triton.compile(source, target=GPUTarget("cuda", 80, 32)))
"""
DO_BENCH = """
import torch, triton.testing, work

@triton.testing.perf_report(
    triton.testing.Benchmark(
        x_names=["n"], x_vals=[work.SIZE], line_arg="provider", line_vals=["torch"], line_names=["Torch"],
        plot_name="product", args={},
    )
)
def product(n, provider):
    x = torch.randn(n, n, device=work.DEVICE)
    return triton.testing.do_bench(lambda: x @ x)

if __name__ == "__main__":
    product.run(print_data=True)
"""
#: A kernel of a few microseconds. Run by itself, the script prints what Triton's own timer reads.
SHORT = """
import torch, triton.testing, work

x = torch.zeros(256, device=work.DEVICE)
print(triton.testing.do_bench_cudagraph(lambda: x.add_(1)))
"""
#: The last device is not the current one, where there are several.
DEVICES = """
import regress, torch, work

@regress.benchmark(timer={timers})
def last_device(timer):
    place = f"cuda:{{torch.cuda.device_count() - 1}}" if work.DEVICE == "cuda" else "cpu"
    x = torch.randn(4 * work.SIZE, 4 * work.SIZE, device=place)
    return regress.Case(lambda: x @ x, timer=timer)
"""
#: Neither the start-up of cuBLAS nor an earlier case's cache may decide whether a case has a compile time.
UNCACHED = """
import functools, time, regress, torch, work

@regress.benchmark(compiles=[True, False])
def product(compiles):
    x, compile = torch.randn(64, 64, device=work.DEVICE), functools.cache(lambda: time.sleep(0.3 * compiles))
    return lambda: (compile(), x @ x)
"""
CUPY = """
import cupy, regress

@regress.benchmark(n=[1, 2])
def double(n):
    x, kernel = cupy.ones(64 * n, "float32"), cupy.ElementwiseKernel("float32 x", "float32 y", "y = 2 * x", "twice")
    return lambda: kernel(x)
"""
OWN_TIMER = """
import torch, work

def bench(function, *args):
    function(*args)

bench(torch.mm, *torch.randn(2, work.SIZE, work.SIZE, device=work.DEVICE))
"""


class Failed(Exception):
    """A step gave no result."""


class Steps:
    """Each step yields lines of the table: what was tried, whether it passed, and what was seen."""

    def __init__(self, folder, device):
        self.folder, self.device, self.deadline = folder, device, time.monotonic() + LIMIT_S
        self.timers = TIMERS if device == "cuda" else TIMERS[:1]
        work = partial(WORK.format, device=device, size=1024 if device == "cuda" else 96)
        suites = {"timed": TIMED.format(timers=self.timers), "compiled": COMPILED, "kernel": TRITON, "bench": DO_BENCH}
        suites |= {"short": SHORT, "devices": DEVICES.format(timers=self.timers), "uncached": UNCACHED}
        suites |= {"with_cupy": CUPY, "own": OWN_TIMER}
        for name, text in {**suites, "work": work(slowed=20)}.items():
            (folder / f"{name}.py").write_text(text)
        git = ["git", "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Base"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
        (folder / "work.py").write_text(work(slowed=21))

    def python(self, *words, cwd=None):
        """The exit code and the output. It is interrupted at the deadline, so that regress ends its workers."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise Failed("no time was left")
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", *words]
        with subprocess.Popen(command, cwd=cwd or self.folder, env=os.environ | {"PYTHONPATH": path}, **pipes) as child:
            try:
                out, err = child.communicate(timeout=left)
            except subprocess.TimeoutExpired:
                child.send_signal(signal.SIGINT)
                try:
                    child.communicate(timeout=10)
                finally:
                    child.kill()
                raise Failed("the time ran out") from None
        return child.returncode, out, err

    def results(self, *words):
        _, out, err = self.python("regress", *words, "--json", "-")
        if not out:
            raise Failed(last_line(err))
        return json.loads(out)["results"]

    def check(self, *words):
        flags = "--base-ref", "HEAD", "--mode", "paired", "--threshold", "2%", "--python", sys.executable
        return self.results("check", "--all", "timed.py", *flags, *words)

    def run(self, suite, *words):
        flags = "--trials", "2", "--required-n", "2", "--python", sys.executable, "-o", f"{suite}.json"
        _, _, err = self.python("regress", "run", f"{suite}.py", *flags, *words)
        if not (self.folder / f"{suite}.json").exists():
            raise Failed(last_line(err))
        return self.results("show", f"{suite}.json", "--required-n", "2")

    def lockstep(self):
        found = [each for each in self.check() if each["metric"] == "latency"]
        for timer in self.timers:
            for change, label, verdict in (("unchanged", "Unchanged", "unchanged"), ("slowed", "+5%", "regressed")):
                result = next((e for e in found if f"={timer}" in e["id"] and f"={change}" in e["id"]), None)
                if result is None:
                    raise Failed(next(filter(None, map(refusal, found)), "a case is missing"))
                seen = refusal(result) or f"{result['verdict']}, {result['change']:+.2%}"
                yield f"{label}, `{timer}`", result["verdict"] == verdict, seen

    def compile_time(self, suite, title):
        found = {each["metric"]: each for each in self.run(suite, "--measure-compile-time")}
        cold, warm = found.get("compile_time"), found.get("compile_time_warm")
        if cold is None or warm is None or refusal(cold) or refusal(warm):
            raise Failed(next(filter(None, map(refusal, found.values())), "no compile was seen"))
        yield title, warm["value"] < cold["value"], f"cold {cold['value']:.3g} s, warm {warm['value']:.3g} s"

    def do_bench(self):
        for result in self.run("bench"):
            seen = refusal(result) or f"{result['value'] * 1e6:.3g} µs"
            yield f"`do_bench` script: {result['id']}", not refusal(result), seen

    def latencies(self, suite, *words):
        found = [each for each in self.run(suite, *words) if each["metric"] == "latency"]
        if not found or any(map(refusal, found)):
            raise Failed(next(filter(None, map(refusal, found)), "no case was found"))
        return [each["value"] for each in found]

    def short_kernel(self):
        (ours,) = self.latencies("short")
        if self.device == "cuda":
            code, out, err = self.python("short")
            if code:
                raise Failed(last_line(err))
            theirs = float(last_line(out)) / 1000
            yield "Short kernel", abs(ours / theirs - 1) < 0.15, f"{ours * 1e6:.3g} µs, Triton {theirs * 1e6:.3g} µs"
        else:
            yield "Short kernel", True, f"{ours * 1e6:.3g} µs"

    def last_device(self):
        """A timer that waited for another device would read only the launch."""
        values = self.latencies("devices")
        seen = ", ".join(f"{value * 1e3:.3g} ms" for value in values)
        yield "Every timer on the last device", min(values) > 1e-4 and max(values) < 1.5 * min(values), seen

    def compiling_cases(self, suite, title, expected):
        results = self.run(suite, "--measure-compile-time")
        found = sorted(each["id"] for each in results if each["metric"] == "compile_time" and not refusal(each))
        yield title, found == expected, f"compiles in {', '.join(found) or 'no case'}"

    def cupy(self):
        if self.device == "cuda" and importlib.util.find_spec("cupy"):
            yield from self.compiling_cases("with_cupy", "CuPy's caches", ["double[n=1]", "double[n=2]"])
        else:
            yield "CuPy's caches", None, "it needs CuPy and a GPU"

    def own_timer(self):
        (value,) = self.latencies("own", "--timer", "own:bench")
        yield "`--timer`", True, f"{value * 1e6:.3g} µs"

    def profile(self):
        self.check("-k", "timer=wall", "--profile", "profiles")
        files = [file for file in (self.folder / "profiles").rglob("*") if file.is_file() and file.stat().st_size]
        yield "Profile", bool(files), f"{len(files)} files"

    def tests(self):
        """On the CPU, the tests of the scripted device."""
        chosen = ("-m", "gpu", "tests/measure") if self.device == "cuda" else ("tests/measure/compilers/test_gpu.py",)
        code, out, err = self.python("pytest", "-q", "-p", "no:cacheprovider", *chosen, cwd=ROOT)
        yield "GPU tests", code == 0 and " passed" in last_line(out), last_line(out or err)


def refusal(result):
    return result["refusal"] and result["refusal"]["message"]


def last_line(text):
    return text.strip().rpartition("\n")[2]


def gpu_name():
    """Asked in another process, since regress would take this one for a stranger on the device."""
    probe = [sys.executable, "-c", "import torch; print(torch.cuda.get_device_name())"]
    done = subprocess.run(probe, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"No CUDA device was found ({last_line(done.stderr)}). To rehearse without one, add --device cpu.")
    return done.stdout.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    device = parser.parse_args().device
    print(f"On {gpu_name()}." if device == "cuda" else "A rehearsal on the CPU, which shows nothing about a GPU.")
    if importlib.util.find_spec("triton") is None:  # Where .ci/setup/compilers.sh puts it.
        os.environ["PYTHONPATH"] = str(ROOT / ".tools" / "helion")
    print("\n| Step | Result | Seen |\n|---|---|---|", flush=True)
    passed = True
    with tempfile.TemporaryDirectory() as name:
        steps = Steps(Path(name), device)
        for title, lines in (
            ("Lockstep", steps.lockstep()),
            ("Triton compile time", steps.compile_time("kernel", "Triton compile time")),
            ("torch.compile compile time", steps.compile_time("compiled", "torch.compile compile time")),
            ("`do_bench` script", steps.do_bench()),
            ("Short kernel", steps.short_kernel()),
            ("Every timer on the last device", steps.last_device()),
            ("Uncached compile", steps.compiling_cases("uncached", "Uncached compile", ["product[compiles=True]"])),
            ("CuPy's caches", steps.cupy()),
            ("`--timer`", steps.own_timer()),
            ("Profile", steps.profile()),
            ("GPU tests", steps.tests()),
        ):
            try:
                found = list(lines) or [(title, False, "no result")]
            except (Failed, subprocess.TimeoutExpired) as error:
                found = [(title, False, str(error))]
            for step, is_right, seen in found:
                print(f"| {step} | {RESULTS[is_right]} | {seen.replace('|', '/')} |", flush=True)
                passed &= is_right is not False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
