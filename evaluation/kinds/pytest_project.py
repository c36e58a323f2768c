"""A small project with a pytest suite, whose cases can be slowed by a known share."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

CASES: tuple[str, ...] = ("encode", "search", "order", "digest", "count")
FLAGS: tuple[str, ...] = ()

_LIBRARY = """\
import hashlib, json, re

REPETITIONS = {repetitions!r}

def _repeated(name, work):
    def run(words):
        for _ in range(REPETITIONS[name]):
            result = work(words)
        return result
    return run

encode = _repeated("encode", json.dumps)
search = _repeated("search", lambda words: re.findall(r"\\d+7", " ".join(words)))
order = _repeated("order", sorted)
digest = _repeated("digest", lambda words: hashlib.sha256("".join(words).encode() * 8).hexdigest())
count = _repeated("count", lambda words: sum(len(word) for word in words))
"""

_CONFTEST = """\
import pytest

@pytest.fixture(scope="session")
def words():
    return [f"word{index * 7919 % 1000}" for index in range(200)]
"""

#: One case for each way of writing a benchmark.
_TESTS = """\
import pytest
import library

def test_encode(benchmark, words):
    assert benchmark(library.encode, words).startswith("[")

def test_search(benchmark, words):
    @benchmark
    def found():
        return library.search(words)
    assert found

def test_order(benchmark, words):
    benchmark.pedantic(library.order, setup=lambda: ((list(words),), {}), rounds=100)

@pytest.mark.parametrize("size", [100])
def test_digest(codspeed_benchmark, words, size):
    codspeed_benchmark(library.digest, words[:size])

@pytest.mark.benchmark
def test_count(words):
    assert library.count(words) > 0
"""


def write(root: Path, repetitions: Mapping[str, int]) -> None:
    files = {
        "library.py": _LIBRARY.format(repetitions={case: repetitions.get(case, 20) for case in CASES}),
        "pytest.ini": "[pytest]\naddopts = --benchmark-disable\n",
        "tests/conftest.py": _CONFTEST,
        "tests/test_speed.py": _TESTS,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def case_of(result: dict) -> str:
    return result["id"].removeprefix("test_").partition("[")[0]
