"""python -m evaluation.trial_cost: where the processor time of a lockstep trial of a trivial case goes, on Linux."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from evaluation.live.repository import Repository
from evaluation.many_cases import SUITE
from regress.cli.main import run
from regress.measure.shared import proc
from regress.measure.workers.connection import Connection, Pending


def cpu_s(pid: int) -> float:
    return int((proc.read(f"/proc/{pid}/schedstat").split() or [0])[0]) / 1e9


def requests_of(arguments: list[str]) -> tuple[Counter[str], Counter[str]]:
    """How often a check sends each request, and the seconds that workers compute for it."""
    counts, seconds, latest = Counter(), Counter(), {}
    send = Connection.send

    def send_and_count(connection: Connection, request: object) -> Pending:
        """A process's time goes to its latest request. Of requests that are sent together, the last gets it all."""
        name, now_s = type(request).__name__, cpu_s(connection.pid)
        earlier, before_s = latest.get(connection.pid, ("Enter", 0.0))
        seconds[earlier] += max(0.0, now_s - before_s)
        counts[name] += 1
        latest[connection.pid] = name, now_s
        return send(connection, request)

    with patch.object(Connection, "send", send_and_count), contextlib.redirect_stdout(sys.stderr):
        run(arguments)
    return counts, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=40)
    cases, trials = parser.parse_args().cases, 5
    with tempfile.TemporaryDirectory() as scratch:
        repository = Repository(Path(scratch) / "project")
        (repository.root / "benchmarks/cases.py").write_text(SUITE.format(size=cases))
        repository.commit({})
        os.chdir(repository.root)
        counts, seconds = requests_of(["check", "--all", "--base-ref", "HEAD", "--trials", str(trials)])
    print("| Request | Sent | Workers' processor time |\n|---|--:|--:|")
    for name, spent in seconds.most_common():
        print(f"| {name} | {counts[name] / cases / trials:.1f} | {1000 * spent / cases / trials:.1f} ms |")


if __name__ == "__main__":
    main()
