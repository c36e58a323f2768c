"""A project whose benchmarks are whole programs. Each repeats all of its work, start-up included, so that 21 is +5%."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_STEPS = {
    "start": "env true",
    "hash": "sha256sum numbers.txt",
    "sort": "sort -r numbers.txt",
    "search": "grep -c '1.*7' numbers.txt",
    "count": "wc -w numbers.txt",
}
CASES: tuple[str, ...] = tuple(_STEPS)
FLAGS: tuple[str, ...] = ()

_SUITE = f"""\
import regress


@regress.benchmark(tool={list(CASES)})
def run(tool):
    return regress.Command(["sh", f"tools/{{tool}}.sh"])
"""


def write(root: Path, repetitions: Mapping[str, int]) -> None:
    for folder in ("benchmarks", "tools"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "benchmarks/programs.py").write_text(_SUITE)
    (root / "numbers.txt").write_text("".join(f"{number}\n" for number in range(1000)))
    for case, step in _STEPS.items():
        (root / f"tools/{case}.sh").write_text(f"{step}\n" * repetitions.get(case, 20))


def case_of(result: dict[str, Any]) -> str:
    return str(result["id"]).removeprefix("run[tool=").removesuffix("]")
