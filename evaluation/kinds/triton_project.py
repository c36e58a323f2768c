"""A project with a `perf_report` script over CPU functions. It uses the real Triton that `.ci/setup` installs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

TRITON = Path(__file__).resolve().parents[2] / ".tools" / "helion"

_STEPS = {
    "total": "sum(values)",
    "order": "sorted(values)",
    "squares": "[value * value for value in values]",
    "distinct": "set(values)",
    "text": "repr(values)",
}
CASES: tuple[str, ...] = tuple(_STEPS)
FLAGS: tuple[str, ...] = ()

_SCRIPT = f"""\
import sys

sys.path.append({str(TRITON)!r})

import kernels
import triton

LINES = {list(CASES)}
PLOT = triton.testing.Benchmark(["size"], [400], "line", LINES, LINES, "kernels", {{}}, ylabel="ms")


@triton.testing.perf_report(PLOT)
def report(size, line):
    values, kernel = [index * 7919 % 1009 for index in range(size)], getattr(kernels, line)
    return triton.testing.do_bench(lambda: kernel(values))


if __name__ == "__main__":
    report.run(print_data=True)
"""


def write(root: Path, repetitions: Mapping[str, int]) -> None:
    (root / "benchmarks").mkdir(parents=True, exist_ok=True)
    (root / "benchmarks/report.py").write_text(_SCRIPT)
    kernels = (
        f"def {case}(values):\n    for _ in range({repetitions.get(case, 20)}):\n        {step}\n"
        for case, step in _STEPS.items()
    )
    (root / "kernels.py").write_text("\n\n".join(kernels))


def case_of(result: dict[str, Any]) -> str:
    return str(result["id"]).partition("[")[0]
