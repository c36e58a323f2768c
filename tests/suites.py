"""Suites for tests that measure. Their clock is a counter, so no test depends on how fast this machine is."""

import json
import textwrap
import time
from pathlib import Path

PRELUDE = """\
import os, sys, time, regress

def costing(seconds, **fields):
    now = [0.0]
    def run():
        now[0] += seconds() if callable(seconds) else seconds
    return regress.Case(run, timer=lambda: now[0], **fields)

"""

#: Two trials are enough where the clock has no noise.
QUICK = ("--required-n", "2")


def suite(repo, text, name="benchmarks/suite.py"):
    return repo.write(name, PRELUDE + textwrap.dedent(text))


def kernel_suite(repo, module="kernel"):
    """One case, whose cost is the module's `COST`."""
    return suite(repo, f"import {module}\n@regress.benchmark\ndef case(): return costing({module}.COST)\n")


def checked(cli, *flags):
    """The exit code, the results by id and the whole report."""
    code, out, err = cli("check", *QUICK, "--json", "-", *flags)
    assert out, err
    report = json.loads(out)
    return code, {row["id"]: row for row in report["results"] if row["metric"] == "latency"}, report


def verdicts(rows):
    return {name: row["refusal"]["code"] if row["refusal"] else row["verdict"] for name, row in rows.items()}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def soon(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
