"""Writes seeded `base.json` and `head.json` as pytest-benchmark or pyperf lays them out: KIND ROWS FOLDER."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

VALUES = 10
NOISE = 0.01
SLOWER_EVERY = 100  #: In head, one benchmark in so many is 20% slower.


def name(place: int) -> str:
    return f"test_kernel_{place}"


def samples(rows: int, side: str) -> np.ndarray:
    levels = 10 ** np.random.default_rng(0).uniform(-6, -1, (rows, 1))
    if side == "head":
        levels[::SLOWER_EVERY] *= 1.2
    return levels * np.random.default_rng(1 + (side == "head")).lognormal(0, NOISE, (rows, VALUES))


def pytest_text(times: np.ndarray) -> str:
    low, q1, middle, q3, high = np.percentile(times, [0, 25, 50, 75, 100], axis=1)
    mean = times.mean(axis=1)
    columns = {
        "min": low, "max": high, "mean": mean, "stddev": times.std(axis=1, ddof=1), "median": middle, "iqr": q3 - q1,
        "q1": q1, "q3": q3, "ld15iqr": low, "hd15iqr": high, "ops": 1 / mean, "total": mean * VALUES, "data": times,
    }  # fmt: skip
    fixed = {"rounds": VALUES, "iterations": 1, "iqr_outliers": 0, "stddev_outliers": 0, "outliers": "0;0"}
    options = {"disable_gc": False, "timer": "perf_counter", "min_rounds": 5, "max_time": 1.0, "min_time": 5e-6}
    benchmarks = [
        {
            "group": None,
            "name": name(place),
            "fullname": f"tests/test_kernels.py::{name(place)}",
            "params": None,
            "param": None,
            "extra_info": {},
            "options": {**options, "warmup": False},
            "stats": {**fixed, **{stat: column[place].tolist() for stat, column in columns.items()}},
        }
        for place in range(len(times))
    ]
    machine = {"machine": "x86_64", "system": "Linux", "python_version": "3.11.7", "cpu": {"brand_raw": "A CPU"}}
    about: dict[str, Any] = {"machine_info": machine, "commit_info": {}, "datetime": "2026-01-31T12:00:00+00:00"}
    return json.dumps({**about, "benchmarks": benchmarks, "version": "5.1.0"}, indent=4)


def pyperf_text(times: np.ndarray) -> str:
    benchmarks = [
        {"metadata": {"name": name(place)}, "runs": [{"values": [value]} for value in values]}
        for place, values in enumerate(times.tolist())
    ]
    return json.dumps({"benchmarks": benchmarks, "metadata": {"unit": "second", "loops": 1}, "version": "1.0"})


def main(kind: str, rows: str, folder: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    text = {"pytest": pytest_text, "pyperf": pyperf_text}[kind]
    for side in ("base", "head"):
        Path(folder, f"{side}.json").write_text(text(samples(int(rows), side)))


if __name__ == "__main__":
    main(*sys.argv[1:])
