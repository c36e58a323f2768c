"""A C++ project with a Google Benchmark executable."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_STEPS = {
    "multiply": "x = x * 6364136223846793005UL + 1",
    "shift": "x ^= x << 13, x ^= x >> 7",
    "divide": "x = x / (i + 3) + 88172645463325252UL",
    "lookup": "x = table[(x + i) % 4096] + x * 3",
    "store": "table[i] = x = x * 5 + table[i]",
}
CASES: tuple[str, ...] = tuple(_STEPS)
FLAGS: tuple[str, ...] = (
    "build/bench",
    "--setup",
    "mkdir -p build && g++ -O1 kernels.cc bench.cc -o build/bench -lbenchmark -pthread",
)

# The count is data, so that a slowed case has the same instructions at the same addresses.
_KERNEL = """
volatile int {case}_repetitions = {count};
unsigned long {case}(unsigned long x) {{
    for (int left = {case}_repetitions; left; --left)
        for (int i = 0; i < 1000; ++i) {step};
    return x;
}}
"""
_BENCHMARK = """
unsigned long {case}(unsigned long);
static void BM_{case}(benchmark::State& state) {{ for (auto _ : state) benchmark::DoNotOptimize({case}(7)); }}
BENCHMARK(BM_{case});
"""


def write(root: Path, repetitions: Mapping[str, int]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    kernels = (_KERNEL.format(case=case, step=step, count=repetitions.get(case, 20)) for case, step in _STEPS.items())
    benchmarks = "".join(_BENCHMARK.format(case=case) for case in CASES)
    (root / "kernels.cc").write_text("unsigned long table[4096];\n" + "".join(kernels))
    (root / "bench.cc").write_text(f"#include <benchmark/benchmark.h>\n{benchmarks}\nBENCHMARK_MAIN();\n")
    (root / ".gitignore").write_text("build/\n")


def case_of(result: dict[str, Any]) -> str:
    return str(result["id"]).removeprefix("BM_")
