"""Set the cost of a check for a target beside that of the compiles which it needs.

    python evaluation/targets/cost.py CLONE -- SUITE... --target sm_90 [more flags of regress check]

The ratio is the check's wall time over that of its phase `compiling`. That phase leaves out Triton's front end, so the
ratio is somewhat too high. It needs a quiet machine.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main():
    clone, _, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        file, start = Path(folder, "report.json"), time.monotonic()
        command = [sys.executable, "-m", "regress", "check", *flags, "--json", file]
        done = subprocess.run(command, cwd=clone, capture_output=True, text=True)
        wall, report = time.monotonic() - start, json.loads(file.read_text())
    compiled = sum(int(count.replace(",", "")) for count in re.findall(r"Compiling ([\d,]+) kernel", done.stderr))
    launches = sum(bool(each[side]) for each in report["kernels"] for side in ("base", "head"))
    cpu, spent = sum(os.times()[2:4]), report["time_spent"]
    print(done.stdout[-3000:])
    print(f"Exit {done.returncode}. {compiled} compiles for {launches} launches on both sides.")
    print(f"{wall:.0f} s, of which", ", ".join(f"{name} {seconds:.0f}" for name, seconds in spent.items()))
    print(f"Ratio {wall / spent['compiling']:.2f}. {cpu / wall:.2f} of {len(os.sched_getaffinity(0))} cores were busy.")


if __name__ == "__main__":
    main()
