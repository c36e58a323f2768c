"""Set the processor time of a check for a target beside that of the compiles which it needs.

    python -m evaluation.targets.cost CLONE TARGET PYTEST_FILE... [flags of regress check]

The needed compiles are those of each distinct kernel, once. Their front end is timed within the check, by this module
as a pytest plugin. Their back end is timed afterwards, one after the other in one warm process with no card.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

LOG = "FRONT_END_LOG"


def pytest_configure():
    from triton.compiler import ASTSource

    make_ir = ASTSource.make_ir

    def timed(source, *arguments):
        start = time.process_time()
        module = make_ir(source, *arguments)
        spent = time.process_time() - start
        with Path(os.environ[LOG]).open("a") as log:
            print(json.dumps([source.hash() + arguments[-4].hash(), spent]), file=log)
        return module

    ASTSource.make_ir = timed


def time_back_end(folder, target):
    import triton

    from regress.measure.worker.targets.launches import Driver
    from regress.measure.worker.targets.programs import Programs
    from regress.model.targets import TARGETS

    card = TARGETS[target]
    about = {"name": target, "folder": folder, "capability": card.capability, "warp_size": card.warp_size}
    triton.runtime.driver.set_active(Driver({**about, "backend": "hip" if card.is_amd else "cuda"}))
    programs, digests = Programs(about, folder, triton.compile), [file.stem for file in folder.glob("*.code")]
    programs.compile(digests[0])
    return len(digests), sum(map(programs.seconds, digests))


def main():
    from regress.cli.main import run as regress
    from regress.measure import Testbed

    clone, target, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name, chdir(clone):
        folder, close = Path(name), Testbed.close

        def keep_programs(testbed):
            shutil.copytree(testbed.reaper.scratch / "programs", folder / "programs")
            close(testbed)

        shutil.copy(__file__, folder / "front_end_timer.py")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [name, os.environ.get("PYTHONPATH")]))
        os.environ.update({LOG: str(folder / "log"), "PYTEST_PLUGINS": "front_end_timer"})
        start = time.monotonic()
        with patch.object(Testbed, "close", keep_programs):
            regress(["check", *flags, "--target", target, "--json", str(folder / "report.json")])
        wall, cpu = time.monotonic() - start, sum(os.times()[:4])
        report = json.loads((folder / "report.json").read_text())
        parses = sorted(map(json.loads, (folder / "log").read_text().splitlines()), reverse=True)
        front = sum(dict(parses).values())  # The quicker side's.
        count, back = time_back_end(folder / "programs", target)
    cases = sum(each["metric"] == "spill_bytes" for each in report["results"])
    launches = sum(bool(each.get(side)) for each in report["kernels"] for side in ("base", "head"))
    print(f"{cases} cases, {launches} launches on both sides, {count} compiles.")
    print(f"{wall:.0f} s of wall time:", ", ".join(f"{name} {s:.0f}" for name, s in report["time_spent"].items()))
    print(f"{cpu:.1f} s of processor time, on {cpu / wall:.2f} of {len(os.sched_getaffinity(0))} cores.")
    print(f"The compiles need {front:.1f} s in the front end and {back:.1f} s after. Ratio {cpu / (front + back):.2f}.")


if __name__ == "__main__":
    main()
