"""Google Benchmark executables, run one case at a time."""

from __future__ import annotations

import json
import mmap
import os
import re
import statistics
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .api import Refuse
from .commands import BUILD_ADVICE, Launch, is_native
from .kind import Candidate, Declared, Measure, Program, Project, SuiteKind, version_for

#: For each run. Many short runs see more than a few of the harness's usual half second.
MIN_TIME_S = 0.02

#: A flag's name where the library is linked in, else what the executable takes from the shared library.
_MARKS = (b"benchmark_list_tests", b"_ZN9benchmark22RunSpecifiedBenchmarks", b"libbenchmark_main.")
_LIBRARY = re.compile(r"\.(so(\.\w+)*|dylib)$")
#: The harness adds these to the name of a case that its own thread's processor time does not describe.
_NEEDS_REAL_TIME = re.compile(r"/(real_time|manual_time|threads:(?!1$)\d+)(/|$)")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class GoogleBenchmark(SuiteKind):
    name = "google-benchmark"
    looks_for = "Google Benchmark executables, which --setup must have built"
    is_built = True
    takes_arguments = True

    def claims(self, candidate: Candidate) -> bool:
        if _LIBRARY.search(candidate.path.name) or not is_native(candidate.path):
            return False
        with candidate.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(mark) >= 0 for mark in _MARKS)

    def load(self, file: Path, project: Project) -> list[Declared]:
        if not file.is_file():
            raise FileNotFoundError(f"this side has no such executable. {BUILD_ADVICE}")
        # Whatever a `main` prints beside the names, it also prints when no name matches.
        own, with_unit = project.arguments, f"--benchmark_min_time={MIN_TIME_S}s"
        nothing = _launch(file, *own, "--benchmark_list_tests=true", "--benchmark_filter=^$")
        status, banner, errors = _launch(file, *nothing.argv[1:], with_unit).start(keeps_output=True)
        is_old = status != 0 or "expected to be a double" in errors  # Before 1.8 the flag takes no unit.
        if is_old:
            banner = nothing.start(keeps_output=True)[1]
        listed = _launch(file, "--benchmark_list_tests=true", "--benchmark_filter=.", *own).run(keeps_output=True)
        names = Counter(filter(None, listed.splitlines())) - Counter(banner.splitlines())
        min_time = with_unit.removesuffix("s") if is_old else with_unit
        return [
            Declared(
                name,
                {},
                partial(_enter, file, own, name, min_time, count),
                suite="",
                metric="latency" if _NEEDS_REAL_TIME.search(name) else "cpu_time",
                version=version_for([each for each in own if not each.startswith("--benchmark_")]),
            )
            for name, count in names.items()
        ]


def _launch(file: Path, *flags: str) -> Launch:
    """Each of the harness's flags can also be set by a variable, which would override what is left unsaid here."""
    settings = ("BENCHMARK_DRY_RUN", "BENCHMARK_LIST_TESTS", "BENCHMARK_OUT", "BENCHMARK_MIN_TIME", "BENCHMARK_FORMAT")
    return Launch([str(file), *flags], Path.cwd(), {k: v for k, v in os.environ.items() if k not in settings})


def _enter(file: Path, own: Sequence[str], name: str, min_time: str, count: int, measure: Measure) -> None:
    if count > 1:
        raise Refuse(f"{count} benchmarks have this name, so none can be run alone. Tell them apart with ->Name(...)")
    clock = "real_time" if _NEEDS_REAL_TIME.search(name) else "cpu_time"
    literal = re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", name)  # POSIX allows no other character to be escaped.
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "results.json")
        launch = _launch(
            file,
            *own,
            f"--benchmark_filter=^{literal}$",
            min_time,
            "--benchmark_repetitions=1",
            f"--benchmark_out={out}",
            "--benchmark_out_format=json",
        )

        def run() -> float:
            out.write_bytes(b"")
            launch.run()
            return _reading(out.read_text(errors="replace"), name, clock)

        measure(Program(run, sliceable=clock == "cpu_time", timer=clock, trace=launch.trace))


def _reading(text: str, name: str, clock: str) -> float:
    """Seconds for one iteration. A case may ask for repetitions of its own, and report only their aggregates."""
    if not text.strip():
        raise ChildProcessError(
            "the executable wrote no result. Its `main` must pass its flags to benchmark::Initialize"
        )
    entries: list[dict[str, Any]] = json.loads(re.sub(r"(?m): -?(nan|inf)(?=,?$)", ": NaN", text))["benchmarks"]
    for entry in entries:
        if entry.get("error_occurred"):
            raise ChildProcessError(entry.get("error_message") or "the benchmark reported an error")
        if entry.get("skipped"):
            raise Refuse(entry.get("skip_message") or "")
    for wanted in (name, f"{name}_median", f"{name}_mean"):
        if times := [each[clock] * _SECONDS[each.get("time_unit", "ns")] for each in entries if each["name"] == wanted]:
            return float(statistics.median(times))
    raise ChildProcessError("the executable lists this benchmark, but reported no time for it")
