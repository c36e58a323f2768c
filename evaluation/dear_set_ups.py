"""In pydata/sparse's own suite, whose cases compile in their set-up: what do repeated set-ups save on unchanged code?

python -m evaluation.dear_set_ups CHECKOUT --python ENV/bin/python [--runs N] [FLAGS OF regress check]

`--trials 5` gives every trial fresh processes. The checkout needs the `sparse/_version.py` that an install writes.
"""

import argparse
import time
from pathlib import Path

from evaluation.kinds.commits import check_commit
from evaluation.sparse_compiles import CASE, COMMITS, FILE

WAYS = {"repeated": [], "all fresh": ["--trials", "5"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    options, flags = parser.parse_known_args()
    flags += ["benchmarks/test_benchmark_coo.py", "--all", f"-k{CASE}"]
    for _ in range(options.runs):
        for name, way in WAYS.items():
            start = time.monotonic()
            code, report = check_commit(options.checkout.resolve(), {FILE: COMMITS["unchanged"]}, [*flags, *way])
            rows = ", ".join(f"{row['verdict']} after {row['n_head']} trials" for row in report["results"])
            spent = ", ".join(f"{activity} {seconds:.0f} s" for activity, seconds in report["time_spent"].items())
            print(f"{name}: exit {code} in {time.monotonic() - start:.0f} s; {rows}; {spent}", flush=True)


if __name__ == "__main__":
    main()
