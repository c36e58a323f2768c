"""Set an asv benchmark up as asv does, and hand over what is to be measured."""

from __future__ import annotations

import ast
import contextlib
import gc
import importlib.util
import math
import os
import re
import statistics
import tempfile
import textwrap
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ....shared.packages import INSTALLED
from ...caveats import warn
from ...timing import timers
from .. import once
from ..api import Case, Refuse
from ..kind import Measure, Project, Quantity, Subject
from . import setup_cache
from .suite import Suite


def kind_of(benchmark: Any) -> str:
    """`Time`, `Timeraw`, `Mem`, `PeakMem`, `Track`, or a plugin's. Its `type` will not do: `track_` may set that."""
    return type(benchmark).__name__.removesuffix("Benchmark")


def is_time(benchmark: Any) -> bool:
    return kind_of(benchmark) in ("Time", "Timeraw")


@dataclass(frozen=True)
class Combination:
    """A benchmark at one choice of its parameters."""

    make: Callable[[], Any]  #: Gives asv_runner's benchmark, on a new instance of its class.
    values: tuple[object, ...]
    suite: Suite
    project: Project
    worker: int = field(default_factory=os.getpid)

    def enter(self, measure: Measure) -> None:
        benchmark = self.make()
        benchmark._current_params = self.values
        if self.values in benchmark._skip_tuples:
            raise Refuse("the suite skips these parameters")
        if unset := self.suite.unset_variables():
            warn("asv_matrix", f"asv's matrix sets {', '.join(unset)}, and regress does not. Export what you need.")
        with _surroundings(self.project), contextlib.ExitStack() as stack:
            if benchmark.setup_cache_key is None:
                os.chdir(stack.enter_context(tempfile.TemporaryDirectory(dir=self.project.scratch)))
            else:
                setup_cache.enter(benchmark, self.suite, self.project, is_tracked=kind_of(benchmark) == "Track")
            own_peak = _own_peak() if kind_of(benchmark) == "PeakMem" and os.getpid() == self.worker else None
            _set_up(benchmark)
            try:
                measure(self._subject(benchmark, own_peak))
            finally:
                gc.enable()
                benchmark.do_teardown()

    def _subject(self, benchmark: Any, own_peak: Callable[[], float] | None) -> Subject:
        kind = kind_of(benchmark)
        if kind == "Time":
            return _timed(benchmark)
        if kind == "Timeraw":
            return _timed_in_new_interpreters(benchmark, self.project)
        if kind not in ("Mem", "PeakMem", "Track"):
            raise Refuse(f"it is of a kind that a plugin adds to asv ({kind}), which regress cannot measure")

        def read() -> float:
            value = benchmark.do_run()
            return own_peak() if own_peak else _number(value)

        return Quantity(read)


@contextlib.contextmanager
def _surroundings(project: Project) -> Iterator[None]:
    """asv installs the project, so a Python process that a benchmark starts can import it from any folder."""
    cwd, environ = Path.cwd(), dict(os.environ)
    sources = [str(folder) for folder in (project.root / "src", project.root) if _is_imported_from(folder)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*sources, environ.get("PYTHONPATH")]))
    try:
        yield
    finally:
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(environ)


def _is_imported_from(folder: Path) -> bool:
    """False where this worker prefers an installed copy of a package, because only that copy is built."""
    for package in (file.parent.name for file in folder.glob("*/__init__.py") if file.parent.name.isidentifier()):
        with contextlib.suppress(ValueError):
            spec = importlib.util.find_spec(package)
            if spec and spec.origin and not INSTALLED.isdisjoint(Path(spec.origin).parts):
                return False
    return folder.is_dir()


def _set_up(benchmark: Any) -> None:
    """asv_runner's `do_setup` would only print the reason for a skip."""
    try:
        for set_up in benchmark._setups:
            set_up(*benchmark._build_params())
    except NotImplementedError as skip:
        with contextlib.suppress(Exception):
            benchmark.do_teardown()
        raise Refuse(f"its setup skips it: {skip}" if str(skip) else "its setup skips it") from None
    if is_time(benchmark):
        benchmark._load_vars()  # A set-up may change `number`, `repeat` and `timer`.


def _timed(benchmark: Any) -> Subject:
    arguments = benchmark._build_params()
    run = benchmark._param_bound_func(*arguments)
    timer = None if benchmark.timer is timeit.default_timer else benchmark.timer
    most_samples = benchmark.repeat[1] if isinstance(benchmark.repeat, (tuple, list)) else benchmark.repeat
    calls = benchmark.number or (1 if benchmark._setups else 0)
    if calls and most_samples == 1 and benchmark.warmup_time == 0:
        sample = (benchmark._get_interleaved_timer if benchmark._setups else benchmark._get_timer)(*arguments)
        clock = "custom" if timer else "wall"
        return once.first_call(lambda: sample.timeit(calls) / calls, clock)

    def reset() -> None:
        timers.collect_due_garbage()
        benchmark.redo_setup()

    gc.disable()
    return Case(run, reset=reset if benchmark._setups or benchmark._teardowns else None, timer=timer)


def _timed_in_new_interpreters(benchmark: Any, project: Project) -> Case:
    """Each call starts an interpreter, and moves the case's clock on by that interpreter's own reading."""
    arguments, calls, clock = benchmark._build_params(), max(1, benchmark.number), 0.0
    code = benchmark.func(*arguments)
    parts = code if isinstance(code, tuple) else [code]
    for part in parts:
        _import_as(textwrap.dedent(part))
    # Both sides get fresh bytecode, and the user's tree gets none.
    os.environ["PYTHONPYCACHEPREFIX"] = str(project.scratch / "asv-bytecode")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sample = partial(benchmark._get_timer(*arguments).timeit, calls)

    def run() -> None:
        nonlocal clock
        clock += sample() / calls

    return Case(run, timer=lambda: clock)


def _import_as(code: str) -> None:
    """Import here what `code` imports, since the check that a side runs its own code sees this process alone."""
    with contextlib.suppress(SyntaxError):  # The new interpreter reports any error.
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                with contextlib.suppress(Exception):
                    exec(ast.unparse(node), {})


def _own_peak() -> Callable[[], float]:
    """For a worker that cannot fork, whose peak so far belongs to other cases."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        raise Refuse("peakmem_ needs a process of its own or a peak that can be reset, and has neither here") from None
    return lambda: 1024.0 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _number(value: Any) -> float:
    if isinstance(value, dict) and value.get("samples"):
        value = statistics.median(value["samples"])
    if not hasattr(value, "__float__"):
        raise TypeError(f"a track_ benchmark must return a number, not {type(value).__name__}")
    if math.isnan(value):
        raise Refuse("it returned NaN, which asv takes for a skip")
    return float(value)
