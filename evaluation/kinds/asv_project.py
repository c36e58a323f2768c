"""A small project with an asv suite, for `planted`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

CASES = ("add", "sort", "count", "join", "parse")
FLAGS: tuple[str, ...] = ()

_WORK = """\
import json

def add(values): return sum(value * value for value in values)
def sort(values): return sorted(values, key=lambda value: value % 17)
def count(values): return {value % 31: value for value in values}
def join(values): return ",".join(map(str, values))
def parse(values): return json.loads(json.dumps(values))

def run(name, values):
    step = globals()[name]
    for _ in range(REPETITIONS[name]):
        step(values)
"""

_SUITE = """\
import work

VALUES = list(range(300))

def time_add(): work.run("add", VALUES)

class WithSetUp:
    params = [300]
    def setup(self, n): self.values = list(range(n))
    def time_sort(self, n): work.run("sort", self.values)
    def time_count(self, n): work.run("count", self.values)

class WithCache:
    def setup_cache(self): return list(range(300))
    def time_join(self, values): work.run("join", values)
    def time_parse(self, values): work.run("parse", values)
"""


def write(root: Path, repetitions: Mapping[str, int]) -> None:
    (root / "benchmarks").mkdir(parents=True, exist_ok=True)
    (root / "asv.conf.json").write_text('{"version": 1, "project": "work", "repo": "."}\n')
    (root / "work.py").write_text(f"{_WORK}\nREPETITIONS = {dict(repetitions)!r}\n")
    (root / "benchmarks/__init__.py").write_text("")
    (root / "benchmarks/cases.py").write_text(_SUITE)


def case_of(result: dict[str, Any]) -> str:
    return str(result["benchmark"]).partition("time_")[2].partition("(")[0]
