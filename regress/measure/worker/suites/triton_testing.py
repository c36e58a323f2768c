"""Scripts that time with `do_bench` or its like: each point of a `perf_report`, and each other such call, is a case.

A script is run to list its cases. To enter a case it is run again up to that case, which is measured right there,
while the script's variables and `with` blocks are as the author meant them. The usual script ends with its reports'
`run`. Nothing can have changed after those, so its points are entered without a second run.
"""

from __future__ import annotations

import ast
import hashlib
import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from types import FrameType
from typing import Any

from ..system import forking
from ..system.imports import in_tree
from . import arguments, call_names, triton_times
from .api import Refuse
from .bench_calls import TIMERS, BenchCall
from .kind import NOMINAL_MS, Candidate, Declared, Measure, Project, SuiteKind, labels, parsed, version_for
from .python_files import run_in_copy, source_hash
from .triton_script import Script, Stop


class TritonTesting(SuiteKind):
    name = "triton.testing"
    looks_for = "scripts with triton.testing's perf_report, or with do_bench or bench_gpu_time if the file is named"
    pattern = re.compile(rb"(?m)^\s*@[\w.]*\bperf_report\b")
    holds_kernels = True
    lives_anywhere = True
    takes_arguments = True

    def claims(self, candidate: Candidate) -> bool:
        has_library = any(module.partition(".")[0].encode() in candidate.source for module in TIMERS)
        if candidate.tree is None or not (has_library or candidate.timers):
            return False
        used, is_test = candidate.used_names, candidate.path.name.startswith("test_")
        if candidate.named:  # A script may reach the project's own timer through a helper.
            return bool(candidate.timers) or not used.isdisjoint(chain(["perf_report"], *TIMERS.values()))
        return not is_test and (candidate.calls_timer or ("perf_report" in used and b"triton" in candidate.source))

    def load(self, file: Path, project: Project) -> list[Declared]:
        if not _times_folder(file, project).exists() and b"perf_report" not in file.read_bytes() and forking.is_safe():
            # Timing the calls compiles their kernels, and this worker may have to measure those compiles.
            run_in_copy(partial(_listing, file, project))
        listing = _listing(file, project)
        # The calls of a tuner that remembers its choice do not come again, and so are no cases.
        again = _listing(file, project).cases() if listing.calls else []
        return again or listing.cases()


def _listing(file: Path, project: Project) -> _Listing:
    listing = _Listing(file, project, makes_calls=False)
    try:
        listing.run()
    except Exception:
        if not listing.calls:
            raise
        listing = _Listing(file, project, makes_calls=True)  # It may check what the timed function computed.
        listing.run()
    return listing


def _times_folder(file: Path, project: Project) -> Path:
    return project.scratch / "do_bench" / hashlib.sha256(bytes(file) + file.read_bytes()).hexdigest()


@dataclass(frozen=True)
class _Point:
    """One x of one line of one plot."""

    function: Any
    plot: str
    line: str
    x: Mapping[str, object]
    line_value: Mapping[str, object]
    fixed: Mapping[str, object]  #: The plot's `args`, and the keywords of `run`.

    @property
    def keywords(self) -> dict[str, object]:
        return {**self.x, **self.line_value, **self.fixed}


def _points(mark: Any, keywords: Mapping[str, object]) -> Iterator[_Point]:
    plots = [mark.benchmarks] if hasattr(mark.benchmarks, "x_vals") else mark.benchmarks
    for plot in plots:
        for x in plot.x_vals:
            values = x if isinstance(x, (list, tuple)) else [x] * len(plot.x_names)
            if len(values) != len(plot.x_names):
                raise ValueError(f"the plot {plot.plot_name!r} has {len(plot.x_names)} x_names, but the value {x}")
            for value, line in zip(plot.line_vals, plot.line_names, strict=True):
                named, fixed = dict(zip(plot.x_names, values, strict=True)), {**plot.args, **keywords}
                yield _Point(mark.fn, plot.plot_name or "", str(line), named, {plot.line_arg: value}, fixed)


class _Replay(Script):
    """Tells the script the side's recorded time for each call that is not being measured."""

    def __init__(self, file: Path, project: Project, *, makes_calls: bool) -> None:
        super().__init__(file, project)
        self.makes_calls = makes_calls
        self._times = _times_folder(file, project)
        self._seen: Counter[str] = Counter()

    def on_bench(self, call: BenchCall) -> object:
        name = repr(_identity(call, self))
        self._seen[name] += 1
        key = name, self._seen[name]
        if self.makes_calls and call.is_own:  # The script needs more than a number, and only its timer knows what.
            answer = triton_times.recorded_answer(self._times, key, call.run_timer)
        elif self.project.target:
            answer = call.answer(NOMINAL_MS)
        else:
            answer = call.answer(triton_times.recorded_ms(self._times, key, call.case))
        if self.makes_calls:
            call.function()
        return answer


class _Listing(_Replay):
    def __init__(self, file: Path, project: Project, *, makes_calls: bool) -> None:
        super().__init__(file, project, makes_calls=makes_calls)
        self.calls: list[tuple[str, dict[str, str]]] = []
        self._arguments: list[str | None] = []  #: For each of `calls`.
        self.points: list[_Point] = []
        self._reported: list[Any] = []

    def on_bench(self, call: BenchCall) -> object:
        self.calls.append(identity := _identity(call, self))
        unnamed = call_names.unnamed_variables(_own_frames(call, self))
        self._arguments.append(arguments.digest(repr(identity), unnamed, self.project.root) if unnamed else None)
        return super().on_bench(call)

    def on_report(self, mark: Any, keywords: Mapping[str, object]) -> None:
        self._reported.append(mark)
        self.points += _points(mark, keywords)

    def cases(self) -> list[Declared]:
        tree = parsed(self.file.read_bytes())
        is_final = tree is not None and _closing_runs(tree.body) == len(self._reported)
        unreported = [mark for mark in self.marks if mark not in self._reported and self._defines(mark)]
        points = [*self.points, *(point for mark in unreported for point in _points(mark, {}))]
        seen: Counter[str] = Counter()

        def numbered(suite: str | None, name: str, params: Mapping[str, str]) -> str:
            """The last resort, for cases that nothing else tells apart."""
            key = repr((suite, name, sorted(params.items())))
            seen[key] += 1
            return name if seen[key] == 1 else f"{name} #{seen[key]}"

        found = []
        for index, (point, params) in enumerate(zip(points, _parameters(points, self.project.root), strict=True)):
            is_ready = is_final or index >= len(self.points)
            enter = partial(self._enter_point, point) if is_ready else partial(self._enter_again, "point", index)
            suite, source = point.plot or None, partial(source_hash, point.function)
            found.append(Declared(numbered(suite, point.line, params), params, enter, source, suite))
        for index, (name, params) in enumerate(self.calls):
            enter = partial(self._enter_again, "call", index)
            found.append(Declared(numbered(None, name, params), params, enter, arguments=self._arguments[index]))
        return [replace(each, version=version_for(self.project.arguments)) for each in found]

    def _defines(self, mark: Any) -> bool:
        return getattr(inspect.unwrap(mark.fn), "__globals__", None) is vars(self.module)

    def _enter_point(self, point: _Point, measure: Measure) -> None:
        script = _Entering(self, "point", 0, measure)
        script.module = self.module
        script.within(partial(script.enter, point))

    def _enter_again(self, kind: str, index: int, measure: Measure) -> None:
        script = _Entering(self, kind, index, measure)
        script.run()
        if not script.is_measured:
            raise LookupError("the script did not reach this case when it ran again; make it the same every time")


class _Entering(_Replay):
    """Measures the `index`th point or call, and stops."""

    def __init__(self, listing: _Listing, kind: str, index: int, measure: Measure) -> None:
        super().__init__(listing.file, listing.project, makes_calls=listing.makes_calls)
        self._listing, self._kind, self._index, self._measure = listing, kind, index, measure
        self._passed = 0
        self._in_point = self.is_measured = False
        self._has_guessed = False  #: The point was told a number, and may fail because it expects something else.

    def on_report(self, mark: Any, keywords: Mapping[str, object]) -> None:
        if self._kind != "point":
            return
        for point in _points(mark, keywords):
            if self._is_next():
                self.enter(point)

    def on_bench(self, call: BenchCall) -> object:
        if self._in_point and self.is_measured:
            raise Stop(Refuse("this point calls do_bench more than once. Give each timed function a line of its own"))
        if self._in_point:
            self._time(call)
            self._has_guessed = call.is_own
            return call.answer(NOMINAL_MS if self.project.target else triton_times.measured_ms(call.case, is_warm=True))
        if self._kind == "call" and self._is_next():
            if _identity(call, self) == self._listing.calls[self._index]:
                self._time(call)
            raise Stop
        return super().on_bench(call)

    def enter(self, point: _Point) -> None:
        try:
            inspect.signature(point.function).bind(**point.keywords)
        except TypeError as error:
            raise Stop(
                Refuse(f"the report's function cannot be called ({error}). Give the value to its `run`")
            ) from None
        self._in_point = True
        try:
            result = point.function(**point.keywords)
        except Exception as error:
            raise (Stop() if self._has_guessed else Stop(error)) from None
        if not self.is_measured:
            raise Stop(Refuse(f"this point gave {result!r:.60} without calling do_bench, so there is nothing to time"))
        raise Stop

    def _is_next(self) -> bool:
        self._passed += 1
        return self._passed == self._index + 1

    def _time(self, call: BenchCall) -> None:
        self.is_measured = True
        try:
            self._measure(call.case())
        except Exception as error:
            raise Stop(error) from None


def _own_frames(call: BenchCall, script: Script) -> list[FrameType]:
    files = ((frame, Path(frame.f_code.co_filename)) for frame in call.frames)
    return [frame for frame, file in files if file == script.file or in_tree(file, script.project.root)]


def _identity(call: BenchCall, script: Script) -> tuple[str, dict[str, str]]:
    own, root = _own_frames(call, script), script.project.root
    name, params = call_names.name_of(call.function), call_names.parameters_of(own)
    return name, labels({key: value for key, value in params.items() if value != name} | call.label, root)


def _parameters(points: Sequence[_Point], root: Path) -> list[dict[str, str]]:
    """The x values, as a saved table has them. Plots that share a name also need the arguments in which they differ."""
    alike: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
    described = []
    for point in points:
        x = labels({k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in point.x.items()}, root)
        group, fixed = alike[repr((point.plot, point.line, x))], labels(point.fixed, root)
        group.append(fixed)
        described.append((x, fixed, group))
    return [
        x | {name: text for name, text in fixed.items() if any(other.get(name) != text for other in group)}
        for x, fixed, group in described
    ]


def _closing_runs(body: Sequence[ast.stmt]) -> int:
    """How many statements like `report.run(...)` end the script."""
    count = 0
    for statement in reversed(body):
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
            return count + _closing_runs(statement.body)
        if not (isinstance(statement, ast.Expr) and re.match(r"\w+\.run\(", ast.unparse(statement))):
            break
        count += 1
    return count
