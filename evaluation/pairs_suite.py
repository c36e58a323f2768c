"""The benchmarks that `evaluation.pairs` has pytest-benchmark time. They take from microseconds to milliseconds."""

import json
import random
import re
import zlib

import pytest

NUMBERS = random.Random(0).sample(range(10**6), 5000)
RECORDS = [{"id": number, "name": f"item {number}"} for number in NUMBERS[:300]]
TEXT = json.dumps(RECORDS)
MEMORY = bytearray(8 << 20)

WORK = {
    "sum": lambda: sum(range(200)),
    "loop": lambda: [number * number % 7 for number in NUMBERS],
    "sort": lambda: sorted(NUMBERS),
    "dict": lambda: {str(number): number for number in NUMBERS},
    "dumps": lambda: json.dumps(RECORDS),
    "loads": lambda: json.loads(TEXT),
    "regex": lambda: re.findall(r"item (\d+)", TEXT),
    "compress": lambda: zlib.compress(TEXT.encode() * 8),
    "copy": MEMORY.copy,
    "power": lambda: 7**20000,
}


@pytest.mark.parametrize("name", WORK)
def test_work(benchmark, name):
    benchmark(WORK[name])
