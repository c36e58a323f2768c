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
LIMIT_S = 460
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


class Failed(Exception):
    """A step gave no result."""


class Steps:
    """Each step yields lines of the table: what was tried, whether it passed, and what was seen."""

    def __init__(self, folder, device):
        self.folder, self.device, self.deadline = folder, device, time.monotonic() + LIMIT_S
        self.timers = TIMERS if device == "cuda" else TIMERS[:1]
        work = partial(WORK.format, device=device, size=1024 if device == "cuda" else 96)
        suites = {"timed": TIMED.format(timers=self.timers), "compiled": COMPILED, "kernel": TRITON, "bench": DO_BENCH}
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
        return self.results("check", "timed.py", *flags, *words)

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
            ("Profile", steps.profile()),
            ("GPU tests", steps.tests()),
        ):
            try:
                found = list(lines) or [(title, False, "no result")]
            except (Failed, subprocess.TimeoutExpired) as error:
                found = [(title, False, str(error))]
            for step, is_right, seen in found:
                print(f"| {step} | {'passed' if is_right else 'FAILED'} | {seen.replace('|', '/')} |", flush=True)
                passed &= is_right
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
