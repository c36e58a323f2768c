"""Compile time under JAX and Numba, against compiles timed by hand: python -m evaluation.jit_compilers

Each kernel is a chain of steps, decorated at import, with the user's disk cache on. Head lengthens one of two kernels
by as many steps as make its compile 15% longer, so each check has a real slowdown and an unchanged case.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import median

from evaluation.live.load import bursty

PACKAGES = Path(__file__).resolve().parents[1] / ".tools" / "jit"
SLOWDOWN = 1.15
STEPS = {"jax": 40, "numba": 30}
HEADERS = {
    "jax": "import jax, jax.numpy as xp, numpy\njit = jax.jit\nX = numpy.ones(64, 'float32')\n",
    "numba": "import math as xp, numba\njit = numba.njit(cache=True)\nX = 1.0\n",
}
SUITE = """
import kernels, regress

@regress.benchmark(kernel=["slowed", "unchanged"])
def chain(kernel):
    function = getattr(kernels, kernel)
    return lambda: function(kernels.X)
"""
#: The first kernel primes the process.
BY_HAND = """
import sys, time, kernels
for name in sys.argv[1:]:
    start = time.perf_counter()
    result = getattr(kernels, name)(kernels.X)
    getattr(result, "block_until_ready", int)()
    print(time.perf_counter() - start)
"""


def write_kernels(folder, compiler, steps):
    """`steps` is by the kernel's name. No two kernels have the same constants."""
    text = HEADERS[compiler]
    for number, (name, count) in enumerate(steps.items()):
        body = "".join(f"    x = xp.sin(x) * {1 + number / 64 + step / 8192} + x\n" for step in range(count))
        text += f"\n@jit\ndef {name}(x):\n{body}    return x\n"
    (folder / "kernels.py").write_text(text)


def environ(cache):
    return os.environ | {
        "PYTHONPATH": str(PACKAGES),
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "NUMBA_CACHE_DIR": str(cache),
    }


def by_hand(compiler, sizes):
    """The compile time of a kernel of each size, in one new process, primed, with an empty cache."""
    steps = {"primer": 3} | {f"kernel{index}": size for index, size in enumerate(sizes)}
    with tempfile.TemporaryDirectory() as name:
        write_kernels(Path(name), compiler, steps)
        command = [sys.executable, "-c", BY_HAND, *steps]
        printed = subprocess.check_output(command, cwd=name, env=environ(Path(name, "cache")), text=True)
    return list(map(float, printed.split()))[1:]


def growth(compiler, steps, repeats):
    times = by_hand(compiler, [STEPS[compiler], steps] * repeats)
    return median(long / short for short, long in zip(times[::2], times[1::2], strict=True))


def calibrate(compiler, repeats):
    """Head's number of steps, by two rounds of interpolation, and what it really costs."""
    base = STEPS[compiler]
    steps = base * 3 // 2
    for _ in range(2):
        grown = max(growth(compiler, steps, repeats) - 1, 0.05)
        steps = base + max(1, round((steps - base) * (SLOWDOWN - 1) / grown))
    return {"steps": steps, "growth": growth(compiler, steps, repeats)}


def check(compiler, steps, seed):
    loaded, base = seed % 2 == 1, STEPS[compiler]
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as cache:
        folder = Path(name)
        (folder / "suite.py").write_text(SUITE)
        write_kernels(folder, compiler, {"slowed": base, "unchanged": base})
        git = ["git", "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Base"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
        write_kernels(folder, compiler, {"slowed": steps, "unchanged": base})
        command = [
            sys.executable,
            "-m",
            "regress",
            "check",
            "--all",
            "suite.py",
            "--base-ref",
            "HEAD",
            "--mode",
            "paired",
        ]
        command += ["--measure-compile-time", "--python", sys.executable, "--json", "-"]
        start = time.monotonic()
        with bursty(seed) if loaded else nullcontext():
            done = subprocess.run(command, cwd=folder, env=environ(cache), capture_output=True, text=True, check=False)
        seconds, written = time.monotonic() - start, len(list(Path(cache).iterdir()))
    if not done.stdout:
        raise SystemExit(done.stderr)
    results = (each for each in json.loads(done.stdout)["results"] if each["metric"] == "compile_time")
    found = {"slowed" if "slowed" in each["id"] else "unchanged": each for each in results}
    kept = {case: {key: each[key] for key in ("verdict", "change", "head")} for case, each in found.items()}
    hand = None if loaded else by_hand(compiler, [base])[0]
    return {**kept, "by_hand": hand, "seconds": seconds, "written": written}


def line(compiler, plan, runs):
    quiet = [run for run in runs if run["by_hand"]]
    ours, hand = median(run["unchanged"]["head"] for run in quiet), median(run["by_hand"] for run in quiet)
    caught = sum(run["slowed"]["verdict"] == "regressed" for run in runs)
    flagged = sum(run["unchanged"]["verdict"] in ("regressed", "improved") for run in runs)
    cells = (
        compiler,
        f"{ours * 1e3:.0f} ms / {hand * 1e3:.0f} ms ({ours / hand - 1:+.0%})",
        f"{plan['growth'] - 1:+.1%} / {median(run['slowed']['change'] for run in runs):+.1%}",
        f"{caught} of {len(runs)}",
        f"{flagged} of {len(runs)}",
        str(sum(run["written"] for run in runs)),
        f"{median(run['seconds'] for run in runs):.0f} s",
    )
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", action="append", choices=list(STEPS))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=9, help="pairs of compiles in each round of calibration")
    parser.add_argument("--log", type=Path, default=Path("jit_compilers.jsonl"), help="what it holds is not run again")
    options = parser.parse_args()
    compilers = options.compiler or list(STEPS)
    logged = dict(map(json.loads, options.log.read_text().splitlines())) if options.log.exists() else {}

    def once(key, work, *arguments):
        if key not in logged:
            logged[key] = work(*arguments)
            with options.log.open("a") as log:
                print(json.dumps([key, logged[key]]), file=log)
        return logged[key]

    plans = {compiler: once(compiler, calibrate, compiler, options.repeats) for compiler in compilers}
    runs = {compiler: [] for compiler in compilers}
    for seed in range(options.runs):
        for compiler in compilers:
            runs[compiler].append(once(f"{compiler}/{seed}", check, compiler, plans[compiler]["steps"], seed))
    print(
        "| Compiler | Cold: regress / by hand | Slowdown: by hand / regress | Caught | Unchanged flagged "
        "| Files in the user's cache | A check |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for compiler in compilers:
        print(line(compiler, plans[compiler], runs[compiler]))


if __name__ == "__main__":
    main()
