"""On real suites, does a commit that only adds to the README pass, with no row said to have changed its output?

python -m evaluation.kinds.real_docs_commit CHECKOUT... --python EXE [-- FLAGS OF regress check]
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def check_docs_commit(checkout: Path, flags: list[str]) -> tuple[int, list[dict]]:
    """The exit code and the results. The checkout is left alone."""
    with tempfile.TemporaryDirectory() as folder:
        git = ["git", "-C", folder, "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid"]
        subprocess.run([*git, "clone", "-q", "--shared", checkout, "."], check=True)
        with Path(folder, "README.md").open("a") as readme:
            print("\nOne more line.", file=readme)
        for words in (["add", "README.md"], ["commit", "-qm", "Add to the README"]):
            subprocess.run([*git, *words], check=True)
        command = [sys.executable, "-m", "regress", "check", "--all", "--base-ref", "HEAD~", "--json", "-", *flags]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"regress failed in {checkout}:\n{done.stderr}")
    return done.returncode, json.loads(done.stdout)["results"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="has the projects' dependencies")
    end = [*sys.argv, "--"].index("--")
    options = parser.parse_args(sys.argv[1:end])
    print("| Project | Rows compared | With `output_changed` | Exit code |\n|---|--:|--:|--:|")
    for checkout in map(Path.resolve, options.checkouts):
        code, results = check_docs_commit(checkout, ["--python", options.python, *sys.argv[end + 1 :]])
        compared = [each for each in results if each["change"] is not None]
        changed = [each["id"] for each in results if any(note["code"] == "output_changed" for note in each["caveats"])]
        print(f"| {checkout.name} | {len(compared)} | {', '.join(changed) or 0} | {code} |", flush=True)


if __name__ == "__main__":
    main()
