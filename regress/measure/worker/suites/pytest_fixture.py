"""The `benchmark` fixture of pytest-benchmark and pytest-codspeed, which hands its function to our own timers."""

from __future__ import annotations

import gc
import inspect
import statistics
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from ..compilers import known
from ..system.imports import in_tree
from ..timing import devices, timers
from . import once
from .api import Case, Incorrect, Refuse
from .kind import Measure

#: How a test ends early without having crashed.
OUTCOMES = (AssertionError, pytest.fail.Exception, pytest.skip.Exception)

#: A test that reads `benchmark.stats` gets a few calls made after the measuring, within these bounds.
STATS_ROUNDS = 5
STATS_S = 0.005

#: The result of the last of some calls, and the seconds of each.
_Calls = tuple[object, list[float]]

_COROUTINE = (
    "the benchmark's function gives a coroutine, so only its creation would be timed. "
    "Time `lambda: loop.run_until_complete(...)`, or put `@pytest.mark.benchmark` on an async test without the fixture"
)


@dataclass(frozen=True)
class FixtureOptions:
    """How a test asks to be timed."""

    root: Path
    timer: Callable[[], float] | None
    disable_gc: bool
    is_codspeed: bool  #: That plugin returns the first call's result, and pytest-benchmark the last's.


def translate_error(error: BaseException, root: Path) -> BaseException:
    """A test's outcome as a case's."""
    if isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)):
        return Refuse(f"skipped: {error.msg}" if error.msg else "skipped")
    if not isinstance(error, OUTCOMES):
        return error
    message = " ".join(str(error).split())[:500]
    if message.startswith("async def functions are not natively supported"):
        return Refuse("no plugin runs this async test. Install the one that it needs, such as pytest-asyncio")
    frames = [each for each in traceback.extract_tb(error.__traceback__) if in_tree(Path(each.filename), root)]
    frames = [each for each in frames if Path(each.filename).parent != Path(__file__).parent]
    places = [f"`{each.line}` at {Path(each.filename).relative_to(root)}:{each.lineno}" for each in frames[-1:]]
    return Incorrect(f"The test failed: {': '.join(filter(None, [*places, message]))}")


class BenchmarkFixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: pytest.Item, options: FixtureOptions, measure: Measure) -> None:
        callspec, marker = getattr(item, "callspec", None), item.get_closest_marker("benchmark")
        self.name, self.fullname = item.name, item.nodeid
        self.param, self.params = getattr(callspec, "id", None), getattr(callspec, "params", None)
        self.group = marker.kwargs.get("group") if marker else None
        self.extra_info: dict[str, object] = {}
        self.stats: Stats | None = None
        self.is_used = False
        self.asked_calls: int | None = None  #: By `pedantic`.
        self._item, self._options, self._measure = item, options, measure
        # GPU suites set these private members of pytest-benchmark's fixture, to time by a device's clock.
        self._timer: Callable[[], float] = options.timer or time.perf_counter
        self._precisions: dict[object, float] = {}
        self._disable_gc = options.disable_gc

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._time(_Rounds(target, args, kwargs))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        if iterations < 1 or rounds < 1 or (iterations > 1 and setup):
            raise ValueError("`rounds` and `iterations` must be positive, and `setup` allows only one iteration")
        self.asked_calls = (rounds + warmup_rounds) * iterations
        return self._time(_Rounds(target, args, kwargs or {}, setup, teardown, iterations))

    def weave(self, target: object, **options: object) -> None:
        """Time `target` when the test calls it."""
        aspectlib = pytest.importorskip("aspectlib", reason="`benchmark.weave` needs aspectlib. Install it")
        woven = aspectlib.weave(target, lambda function: lambda *a, **k: self(function, *a, **k), **options)
        self._item.addfinalizer(woven.rollback)

    patch = weave

    def _time(self, rounds: _Rounds) -> Any:
        if self.is_used:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self.is_used, options, target = True, self._options, rounds.target
        results: list[object] = []

        def run() -> object:
            try:
                result = target(*rounds.args, **rounds.kwargs)
            except OUTCOMES as error:
                raise translate_error(error, options.root) from None
            if not results:
                if inspect.iscoroutine(result):
                    result.close()
                    raise Refuse(_COROUTINE)
                results.append(result if options.is_codspeed else None)
            return result

        def reset() -> None:
            try:
                rounds.advance()
            except OUTCOMES as error:
                raise translate_error(error, options.root) from None

        timer = None if self._timer is time.perf_counter else self._timer
        # A suite's own clock may count on being read around every call, as `pedantic` does.
        is_alone = rounds.setup or rounds.teardown or (timer and self.asked_calls and rounds.iterations == 1)
        case = Case(run, reset=reset if is_alone else None, timer=timer)
        made, collects = None, gc.isenabled()
        if self._disable_gc:
            gc.disable()
        try:
            if self.asked_calls == 1:
                made = self._measure_first_call(case)
            else:
                self._measure(case)
        finally:
            if collects:
                gc.enable()
        result, seconds = made or _last_calls(case, 1 if self.asked_calls == 1 else STATS_ROUNDS)
        rounds.finish()
        self.stats = Stats(self, seconds)
        return results[0] if options.is_codspeed else result

    def _measure_first_call(self, case: Case) -> _Calls | None:
        """None if the trial ended before the call."""
        made: list[_Calls] = []

        def time_call() -> float:
            made.append(_last_calls(replace(case, reset=None), 1))
            return made[0][1][0]

        self._measure(once.first_call(time_call, "first_call", case.reset))
        return made[0] if made else None


@dataclass
class _Rounds:
    """A function, its present arguments, and what surrounds each round of its calls."""

    target: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    setup: Callable[..., Any] | None = None
    teardown: Callable[..., Any] | None = None
    iterations: int = 1

    def __post_init__(self) -> None:
        self._given, self._calls = (self.args, self.kwargs), 0

    def advance(self) -> None:
        """Before every call."""
        if self._calls == self.iterations:
            self.finish()
        self._calls += 1
        if self.setup is None:
            return
        args, kwargs = self._given
        # pytest-codspeed gives `setup` the arguments, and pytest-benchmark does not.
        made = self.setup(*args, **kwargs) if (args or kwargs) and _needs_arguments(self.setup) else self.setup()
        if made and (args or kwargs):
            raise TypeError("`pedantic` cannot have `args` or `kwargs` when `setup` returns the arguments")
        self.args, self.kwargs = made or self._given

    def finish(self) -> None:
        if self._calls and self.teardown is not None:
            self.teardown(*self.args, **self.kwargs)
        self._calls = 0


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError) as error:
        return isinstance(error, TypeError)
    return False


def _last_calls(case: Case, most: int) -> _Calls:
    """The result that the test goes on to check, and the times for its `stats`."""
    timer, end = timers.choose(case), time.perf_counter() + STATS_S
    seconds: list[float] = []
    while True:
        if case.reset is not None:
            case.reset()
        timer.synchronize()
        start = timer.clock()
        result = case.run()
        timer.synchronize()
        seconds.append(timer.clock() - start)
        if timer.name == "wall" and (known.loaded() or devices.waits()):  # The call may have started a device.
            devices.finish(result)
            seconds[-1] = timer.clock() - start
        if len(seconds) == most or time.perf_counter() > end:
            return result, seconds


class Stats(SimpleNamespace):
    """Read as `stats["mean"]`, `stats.get("mean")` or `stats.stats.mean`."""

    def __init__(self, fixture: BenchmarkFixture, data: list[float]) -> None:
        mean, many = statistics.fmean(data), len(data) > 1
        q1, median, q3 = statistics.quantiles(data, method="inclusive") if many else data * 3
        about = ("name", "fullname", "group", "param", "params", "extra_info")
        super().__init__(**{name: getattr(fixture, name) for name in about})
        self.min, self.max, self.mean, self.stddev = min(data), max(data), mean, statistics.stdev(data) if many else 0.0
        self.q1, self.median, self.q3, self.iqr = q1, median, q3, q3 - q1
        self.data, self.sorted_data, self.total, self.ops = data, sorted(data), sum(data), mean and 1 / mean
        self.rounds, self.iterations = len(data), 1

    @property
    def stats(self) -> Stats:
        return self

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)

    def get(self, name: str, default: object = None) -> object:
        return getattr(self, name, default)
