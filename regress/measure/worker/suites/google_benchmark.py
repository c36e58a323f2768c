"""Google Benchmark executables, run one case at a time."""

from __future__ import annotations

import hashlib
import json
import mmap
import os
import random
import re
import statistics
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..caveats import warn
from .api import Refuse
from .commands import BUILD_ADVICE, Launch, is_native
from .kind import Candidate, Declared, Measure, Program, Project, SuiteKind, version_for

#: For each run. Many short runs see more than a few of the harness's usual half second.
MIN_TIME_S = 0.02
USUAL_TIME_S = 0.5

#: Other threads may take this share of a run's processor time, and `cpu_time` still describes it.
NEGLIGIBLE = 0.02
_OTHER_THREADS = "It works on other threads or processes, which cpu_time leaves out, so these values are its real_time."

#: A flag's name where the library is linked in, else what the executable takes from the shared library.
_MARKS = (b"benchmark_list_tests", b"_ZN9benchmark22RunSpecifiedBenchmarks", b"libbenchmark_main.")
_LIBRARY = re.compile(r"\.(so(\.\w+)*|dylib)$")
#: The harness adds these to the name of a case that its own thread's processor time does not describe.
_NEEDS_REAL_TIME = re.compile(r"/(real_time|manual_time|threads:(?!1$)\d+)(/|$)")
_SETS_ITS_LENGTH = re.compile(r"/(iterations|min_time):")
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
        return [
            Declared(
                name,
                {},
                _Benchmark(file, name, count, "" if is_old else "s", project).enter,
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


@dataclass
class _Benchmark:
    file: Path
    name: str
    namesakes: int
    unit: str  #: That of `--benchmark_min_time`.
    project: Project

    def enter(self, measure: Measure) -> None:
        if self.namesakes > 1:
            advice = "Tell them apart with ->Name(...)"
            raise Refuse(f"{self.namesakes} benchmarks have this name, so none can be run alone. {advice}")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            min_time_s, uses_threads = self._plan(folder)

            def run(clock: str) -> float:
                # Where addresses are not randomised, the length of the arguments decides where the heap's blocks lie.
                out = folder / f"{'r' * random.SystemRandom().randrange(1, 200)}.json"
                out.write_bytes(b"")
                self._launch(min_time_s, out).run()
                return _reading(out, self.name, clock).seconds

            trace = self._launch(min_time_s, folder / "traced.json").trace
            whole = Program(partial(run, "real_time"), sliceable=False, timer="real_time", trace=trace)
            if uses_threads:
                warn("other_threads", _OTHER_THREADS)
            if uses_threads or _NEEDS_REAL_TIME.search(self.name):
                measure(whole)
            else:
                measure(Program(partial(run, "cpu_time"), timer="cpu_time", trace=trace, by_wall_clock=whole))

    def _plan(self, folder: Path) -> tuple[float, bool]:
        """The least time for a run, and whether `cpu_time` would miss some work. Both hold for all trials."""
        key = hashlib.sha256(f"{self.file} {self.file.stat().st_mtime_ns} {self.name}".encode()).hexdigest()
        kept = self.project.scratch / f"google-benchmark-{key}"
        if not kept.exists():
            kept.write_text(json.dumps(self._try_out(folder / "tried.json")))
        min_time_s, uses_threads = json.loads(kept.read_text())
        return min_time_s, uses_threads

    def _try_out(self, out: Path) -> tuple[float, bool]:
        """The harness reports its first iteration if that alone fills the time, and with it any one-off start-up."""
        out.write_bytes(b"")
        others = self._launch(MIN_TIME_S, out).share_of_other_threads()
        first = _reading(out, self.name, "real_time")
        is_long = first.iterations == 1 and not _SETS_ITS_LENGTH.search(self.name)
        min_time_s = min(USUAL_TIME_S, max(MIN_TIME_S, 2 * first.seconds)) if is_long else MIN_TIME_S
        is_counted = _NEEDS_REAL_TIME.search(self.name) or "/process_time" in self.name
        return min_time_s, others > NEGLIGIBLE and not is_counted

    def _launch(self, min_time_s: float, out: Path) -> Launch:
        literal = re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", self.name)  # POSIX allows no other character to be escaped.
        return _launch(
            self.file,
            *self.project.arguments,
            f"--benchmark_filter=^{literal}$",
            f"--benchmark_min_time={min_time_s:.3f}{self.unit}",
            "--benchmark_repetitions=1",
            f"--benchmark_out={out}",
            "--benchmark_out_format=json",
        )


class _Reading(NamedTuple):
    seconds: float  #: Of one iteration.
    iterations: int


def _reading(out: Path, name: str, clock: str) -> _Reading:
    """A case may ask for repetitions of its own, and report only their aggregates."""
    text = out.read_text(errors="replace")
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
            return _Reading(float(statistics.median(times)), entries[0].get("iterations", 0))
    raise ChildProcessError("the executable lists this benchmark, but reported no time for it")
