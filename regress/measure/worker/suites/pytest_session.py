"""The project's own pytest, held open between collecting and running.

`pytest.main` would run every test and end. A worker instead starts a session by pytest's own steps, and keeps it. The
folders and their `conftest.py` are collected once, a file is imported when its cases are first wanted, and a case
runs the set-up, call and teardown of its one test. Calling those three directly also leaves out the plugins that
rerun, fork or distribute tests.
"""

from __future__ import annotations

import argparse
import importlib.util
import inspect
import os
import pkgutil
import re
import sys
import time
import types
from collections.abc import Generator, Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import pytest
from _pytest import mark
from _pytest.config import ConftestImportFailure, _prepareconfig
from _pytest.runner import runtestprotocol

from ..system import clocks
from . import arguments
from .api import Incorrect, Refuse
from .kind import Declared, Measure, Project, version_for
from .pytest import FIXTURES, MARKERS, Home
from .pytest_fixture import BenchmarkFixture, FixtureOptions, translate_error
from .python_files import source_hash

_Wrapper = Generator[None, Any, None]

#: Their options stay known, and their hooks do not run. A timeout would count the other side's turns, and
#: pytest-randomly would give the sides different random inputs.
_SILENCED = frozenset({"pytest_benchmark", "pytest_codspeed", "pytest_timeout", "pytest_randomly"})

#: Options and markers of plugins that have no part in measuring, and so need not be installed.
_DISPENSABLE = re.compile(r"-n|--(benchmark|codspeed|cov|no-cov|numprocesses|maxprocesses|dist|timeout|random|reruns)")
_MARKERS = (*MARKERS, "timeout", "filterwarnings", "no_cover", "xdist_group", "flaky")

#: A `conftest.py` may ask for these, to learn whether benchmarks are wanted.
_SWITCHES = {
    "--benchmark-enable": True,
    "--benchmark-only": True,
    "--codspeed": True,
    "--benchmark-disable": False,
    "--benchmark-skip": False,
}

#: In place of whatever `addopts` says, by argparse's names.
_OPTIONS = {
    **{flag[2:].replace("-", "_"): value for flag, value in _SWITCHES.items()},
    "maxfail": 0,
    "dist": "no",
    "numprocesses": None,
    "verbose": -2,
    **dict.fromkeys(("lf", "stepwise", "doctestmodules", "collectonly", "setuponly", "setupplan", "setupshow"), False),
    "usepdb": False,
    "trace": False,
    "xmlpath": None,
    "htmlpath": None,
    "log_file": os.devnull,
}


class Session:
    def __init__(self, files: Sequence[Path], home: Home, project: Project) -> None:
        self._root, self._plugin = project.root, _Plugin()
        self._choice, others = _split_choice(project.arguments)
        self._runs_every_test = project.target is not None
        self._version = version_for(others)
        clocks.keep_real()
        try:
            self._config = _configured(files, home, project, self._plugin)
        except ConftestImportFailure as error:
            raise translate_error(error.__cause__ or error, self._root) from None
        except pytest.skip.Exception as error:
            raise translate_error(error, self._root) from None
        vars(self._config.option).update(keyword=self._choice.k, markexpr=self._choice.m)
        self._session = pytest.Session.from_config(self._config)
        self._config.hook.pytest_sessionstart(session=self._session)
        self._session.perform_collect(list(map(str, files)))
        self._plugin.defers = False

    def cases(self, file: Path) -> list[Declared]:
        self._plugin.errors.clear()
        modules = [module for module in self._plugin.modules if module.path == file]
        items = [item for module in modules for item in self._session.genitems(module)]
        for error in self._plugin.errors:
            cause = error.__cause__ if isinstance(error, pytest.Collector.CollectError) else None
            raise translate_error(cause or error, self._root)
        if not modules:
            raise LookupError("pytest does not collect this file")
        self._session.items, collected = items, list(items)
        self._config.hook.pytest_collection_modifyitems(session=self._session, config=self._config, items=items)
        imports_codspeed = b"pytest_codspeed" in file.read_bytes()
        kept = set(items)
        left_out = self._asked_for([item for item in collected if item not in kept])
        for item in left_out:  # It stays a case, so that a check notices when it is newly left out.
            item.add_marker(pytest.mark.skip(reason="pytest's settings or a hook deselect it"))
        tests = (item for item in (*items, *left_out) if isinstance(item, pytest.Function))
        cases = (item for item in tests if self._runs_every_test or _fixtures(item) or _is_marked(item))
        return [self._declared(item, imports_codspeed) for item in cases]

    def _asked_for(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Those that `-k`, `-m` and `--deselect` in `--suite-args` do not rule out."""
        mark.pytest_collection_modifyitems(items, self._config)
        return [item for item in items if not item.nodeid.startswith(tuple(self._choice.deselect))]

    def _declared(self, item: pytest.Function, imports_codspeed: bool) -> Declared:
        """Named as the reader of pytest-benchmark's JSON names a row."""
        suite, _, name = re.sub(r" at 0x[0-9a-fA-F]+", "", item.nodeid).partition("::")
        is_codspeed = imports_codspeed or "codspeed_benchmark" in item.fixturenames or not _fixtures(item)
        marker, option = item.get_closest_marker("benchmark"), self._config.option
        asked = {"timer": option.benchmark_timer, "disable_gc": option.benchmark_disable_gc or is_codspeed}
        asked.update(marker.kwargs if marker else {})
        timer = getattr(asked["timer"], "target", asked["timer"])  # pytest-benchmark wraps its option's value.
        timer = pkgutil.resolve_name(timer) if isinstance(timer, str) else timer
        options = FixtureOptions(
            self._root, None if timer is time.perf_counter else timer, bool(asked["disable_gc"]), is_codspeed
        )
        return Declared(
            name.replace(f"{self._root}/", ""),  # The sides have different roots.
            {},
            partial(self._enter, item, options),
            partial(source_hash, getattr(item.function, "__func__", item.function)),
            suite=suite or item.path.name,
            version=self._version,
            arguments=_arguments(item, self._root),
            protocol={"disable_gc": "true"} if options.disable_gc else {},
        )

    def _enter(self, item: pytest.Function, options: FixtureOptions, measure: Measure) -> None:
        fixture = self._plugin.fixture = BenchmarkFixture(item, options, measure)
        self._plugin.errors.clear()
        self._session.items = [item]
        with pytest.MonkeyPatch.context() as patch:
            if not (_fixtures(item) or self._runs_every_test):
                _time_whole(item, fixture, patch)
            reports = runtestprotocol(item, log=False, nextitem=None)
        for report in reports:
            if report.skipped and hasattr(report, "wasxfail"):
                raise Refuse(f"expected to fail: {report.wasxfail}".removesuffix(": "))
        for error in self._plugin.errors:
            raise self._explained(error, fixture, item)
        for report in reports:
            if report.failed:  # A strict `xfail` that passed.
                raise Incorrect(f"The test failed: {report.longreprtext}")
        if not (fixture.is_used or self._runs_every_test):
            raise Refuse("the test never calls the benchmark fixture, or the project has its own fixture of that name")

    def _explained(self, error: BaseException, fixture: BenchmarkFixture, item: pytest.Function) -> BaseException:
        if isinstance(error, pytest.FixtureLookupError):
            return LookupError(f"{item.name} needs the fixture {error.argname!r}. Install the plugin that has it")
        found = translate_error(error, self._root)
        if isinstance(found, Incorrect) and fixture.asked_calls not in (None, 1):
            return Incorrect(f"{found}. Note that regress makes more calls than the {fixture.asked_calls} asked for.")
        return found


def _fixtures(item: pytest.Function) -> frozenset[str]:
    """The benchmark fixtures that it gets, at any remove. A parameter of the same name is none."""
    return FIXTURES.intersection(item.fixturenames).difference(getattr(getattr(item, "callspec", None), "params", ()))


def _arguments(item: pytest.Function, root: Path) -> str | None:
    """pytest numbers a value for which it has no text, as in `config0`, and also ids that would be the same."""
    callspec = getattr(item, "callspec", None)
    if callspec is None or not re.search(r"\d(-|$)", callspec.id):
        return None
    if callspec.id == "-".join(map(str, callspec.params.values())):
        return None
    return arguments.digest(item.nodeid.partition("[")[0], callspec.params, root)


def _is_marked(item: pytest.Item) -> bool:
    return any(map(item.get_closest_marker, MARKERS))


def _time_whole(item: pytest.Function, fixture: BenchmarkFixture, patch: pytest.MonkeyPatch) -> None:
    """A plain test is timed without pytest's hooks around it. Others need them, as to be awaited."""
    if type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj):

        def run() -> None:
            fixture(item.obj, **{name: item.funcargs[name] for name in item._fixtureinfo.argnames})

        patch.setitem(vars(item), "runtest", run)
    else:
        patch.setitem(vars(item), "runtest", partial(fixture, item.runtest))


def _split_choice(words: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """The arguments that only choose among the tests, and the others."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-k", default="")
    parser.add_argument("-m", default="")
    parser.add_argument("--deselect", action="append", default=[])
    return parser.parse_known_args(words)


def _configured(files: Sequence[Path], home: Home, project: Project, plugin: _Plugin) -> pytest.Config:
    scratch = project.scratch / "pytest"
    scratch.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(scratch / "hypothesis"))
    _stand_in_for_missing_plugins()
    words = [
        *("-c", str(home.configuration or os.devnull), f"--rootdir={home.rootdir}", f"--confcutdir={home.rootdir}"),
        *project.arguments,
        # Rewritten assertions would be cached in the tree, and captured output would hide a crash's last words.
        *("--assert=plain", "--capture=no", "--tb=no", "-p", "no:warnings", "-p", "no:faulthandler"),
        *(f"--basetemp={scratch / 'tmp'}", "-o", f"cache_dir={scratch / 'cache'}", "-o", "required_plugins="),
        *map(str, files),
    ]
    config = _prepareconfig(words, [_Arguments()])
    manager = config.pluginmanager
    for each in manager.get_plugins():
        if getattr(each, "__name__", "").partition(".")[0] in _SILENCED:
            manager.unregister(each)
    manager.register(plugin, "benchmark")
    vars(manager)["check_pending"] = lambda: None  # A `conftest.py` may have hooks of plugins that are absent.
    vars(config.option).update(_OPTIONS)
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    config._do_configure()
    return config


def _stand_in_for_missing_plugins() -> None:
    """Suites import the fixture's class for annotations, and often skip themselves if they cannot."""
    for package, parts in {"pytest_benchmark": ("fixture", "plugin"), "pytest_codspeed": ("plugin",)}.items():
        if importlib.util.find_spec(package) is None:
            for name in (package, *(f"{package}.{part}" for part in parts)):
                module = sys.modules[name] = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
                vars(module)["BenchmarkFixture"] = BenchmarkFixture
            vars(sys.modules[package]).update({part: sys.modules[f"{package}.{part}"] for part in parts})


class _Arguments:
    """A plugin that makes the project's `addopts` acceptable, whichever plugins are installed."""

    def pytest_addhooks(self, pluginmanager: pytest.PytestPluginManager) -> None:
        if importlib.util.find_spec("pytest_cov") is None:  # For `-p pytest_cov`.
            pluginmanager.register(types.ModuleType("pytest_cov"), "pytest_cov")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config, parser: pytest.Parser, args: list[str]) -> Any:
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts to trace in this very hook.
        yield

        def unknown(words: list[str]) -> list[str]:
            return parser.parse_known_and_unknown_args(words)[1]

        for flag in unknown([*_SWITCHES, "--benchmark-disable-gc"]):
            parser.addoption(flag, action="store_true")
        if unknown(["--benchmark-timer=time.time"]):
            parser.addoption("--benchmark-timer")
        dropped = {each for each in unknown(args) if _DISPENSABLE.match(each) or not each.startswith("-")}
        args[:] = [each for each in args if each not in dropped]


class _Plugin:
    """Gives tests the fixture, puts off the import of test files, and keeps the errors that pytest would print."""

    fixture: BenchmarkFixture

    def __init__(self) -> None:
        self.defers = True
        self.modules: list[pytest.Module] = []
        self.errors: list[BaseException] = []

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_defer_module(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not (self.defers and isinstance(collector, pytest.Module)) or isinstance(collector, pytest.Package):
            return None
        self.modules.append(collector)
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> _Wrapper:
        call = getattr((yield).get_result(), "call", None)
        if call is not None and call.excinfo is not None:
            self.errors.append(call.excinfo.value)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> _Wrapper:
        yield  # unittest's failures reach `call` only in this hook.
        if call.excinfo is not None:
            self.errors.append(call.excinfo.value)

    @pytest.fixture
    def benchmark(self) -> BenchmarkFixture:
        return self.fixture

    @pytest.fixture
    def codspeed_benchmark(self) -> BenchmarkFixture:
        return self.fixture

    @pytest.fixture
    def benchmark_weave(self) -> object:
        return self.fixture.weave
