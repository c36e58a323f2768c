"""Tables from the lines of the experiments."""

from __future__ import annotations

import time
import timeit
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import mean, median, stdev
from typing import Any

from regress.measure.worker.timing.loops import time_calls

Line = dict[str, Any]
FLAGGED = ("regressed", "improved", "lost")


def tables(lines: Sequence[Line]) -> Iterator[str]:
    groups = defaultdict(list)
    for line in lines:
        groups[line["experiment"], line["tool"], "loaded" if line["loaded"] else "idle"].append(line)
    yield "| Experiment | Tool | Machine | Runs | Slowed rows | Their median change | Other rows | Runs with a false flag | Median s |"  # noqa: E501
    yield "|---|---|---|--:|---|--:|---|--:|--:|"
    for group, found in sorted(groups.items()):
        yield f"| {' | '.join(group)} | {' | '.join(_cells(found))} |"
    if same := [line for line in lines if line["experiment"] == "unchanged"]:
        yield "\n| Case | Bias, idle | Bias, loaded | Bias, all (standard error) |\n|---|--:|--:|--:|"
        for name in sorted({name for line in same for name in line["rows"]}):
            yield f"| {name} | {' | '.join(_biases([line for line in same if name in line['rows']], name))} |"
    for line in (line for line in lines if line["experiment"] == "compile-shapes"):
        rows = line["rows"].values()
        compiles, cold_s = sum(2 * row["n"] for row in rows), sum(2 * row["n"] * row["seconds"] for row in rows)
        ratio = line["seconds"] / cold_s
        yield f"\n{compiles} cold compiles took {cold_s:.0f} s, and their check {ratio:.2f} times as long."
    yield f"\nTiming overhead a call, as a share of timeit's: {overhead_ratio():.2f}"


def _cells(lines: Sequence[Line]) -> list[str]:
    slowed = [line["rows"][name] for line in lines for name in line["slowed"]]
    others = [[row for name, row in line["rows"].items() if name not in line["slowed"]] for line in lines]
    changes = [row["change"] for row in slowed if row.get("change") is not None]
    return [
        str(len(lines)),
        _verdicts(slowed),
        f"{median(changes):+.1%}" if changes else "",
        _verdicts([row for rows in others for row in rows]),
        str(sum(any(row["verdict"] in FLAGGED for row in rows) for rows in others)),
        f"{median(line['seconds'] for line in lines):.0f}",
    ]


def _verdicts(rows: Sequence[Line]) -> str:
    return ", ".join(f"{n} {verdict}" for verdict, n in Counter(row["verdict"] for row in rows).most_common())


def _biases(lines: Sequence[Line], name: str) -> Iterator[str]:
    for loaded in (False, True):
        changes = [line["rows"][name]["change"] for line in lines if line["loaded"] == loaded]
        yield f"{mean(changes):+.2%}" if changes else ""
    changes = [line["rows"][name]["change"] for line in lines]
    yield f"{mean(changes):+.2%} ({stdev(changes) / len(changes) ** 0.5:.2%})" if len(changes) > 1 else ""


def overhead_ratio(calls: int = 100_000, rounds: int = 101) -> float:
    """What each charges for a function that does nothing, timed in turn."""

    def nothing() -> None:
        pass

    timer = timeit.Timer(nothing)
    return median(time_calls(nothing, calls, time.perf_counter, nothing) / timer.timeit(calls) for _ in range(rounds))
