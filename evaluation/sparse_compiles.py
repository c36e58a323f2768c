"""In pydata/sparse's own suite, whose cases compile in their set-up: is an extra Numba compile red?

python -m evaluation.sparse_compiles CHECKOUT --python ENV/bin/python [--runs N] [FLAGS OF regress check]

The checkout needs the `sparse/_version.py` that an install writes.
"""

import argparse
import time
from pathlib import Path

from evaluation.kinds.commits import check_commit

#: `-k` adds others. Every product is affected.
CASE = "test_gcxs_dot_ndarray[coo-m=200-n=200-p=200]"
FILE = "sparse/numba_backend/_common.py"

#: Every product runs one more kernel, which takes a microsecond once it is compiled.
EXTRA_COMPILE = """

@numba.njit
def _longest(sides):
    return np.sort(sides)[-1]


def _dot(a, b, return_type=None, product=_dot):
    _longest(np.array(a.shape))
    return product(a, b, return_type)
"""
COMMITS = {"extra compile": EXTRA_COMPILE, "unchanged": "\n_UNUSED = None\n"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    options, flags = parser.parse_known_args()
    flags += ["benchmarks/test_benchmark_coo.py", "--measure-compile-time", "-k", CASE]
    for _ in range(options.runs):
        for name, text in COMMITS.items():
            start = time.monotonic()
            code, report = check_commit(options.checkout.resolve(), {FILE: text}, flags)
            rows = [row for row in report["results"] if row["metric"] == "compile_time"]
            verdicts = ", ".join(f"{row['verdict']} {row['change'] or 0:+.1%}" for row in rows)
            print(f"{name}: exit {code} in {time.monotonic() - start:.0f} s; compile times {verdicts}", flush=True)


if __name__ == "__main__":
    main()
