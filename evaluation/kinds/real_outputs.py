"""Does a commit that changes only documentation get `output_changed` on a real suite?

    python -m evaluation.kinds.real_outputs CHECKOUT [FLAGS OF regress check]

Two trials are the fewest that can raise the caveat, and more can only withdraw it.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from evaluation.kinds.commits import DOCS, check_commit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("checkout", type=Path)
    options, flags = parser.parse_known_args()
    few_trials = ["--trials", "2", "--required-n", "2", "--threshold", "900%"]
    _, report = check_commit(options.checkout.resolve(), DOCS, [*few_trials, *flags])
    compared = [row for row in report["results"] if row["method"]]
    flagged = [row["id"] for row in compared if any(note["code"] == "output_changed" for note in row["caveats"])]
    print(f"{options.checkout.name}: {len(flagged)} of {len(compared)} compared rows have output_changed", *flagged)


if __name__ == "__main__":
    main()
