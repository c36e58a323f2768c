"""Import a module of an asv suite, and list its cases under the names that asv gives them.

asv's own library, asv_runner, finds the benchmarks and their attributes. Some of what is used here is private to it,
which is why regress pins its version and never takes the user's copy.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import importlib.util
import inspect
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import machinery
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from ...system.tool_packages import borrow
from .. import arguments
from ..api import Refuse
from ..kind import Declared, Project
from . import running
from .running import Combination
from .suite import Suite, modules_in

if TYPE_CHECKING:
    from importlib.abc import Loader

#: asv can time a slow benchmark with two calls in a process. A trial makes about seven, or fills about two seconds.
TIMEOUT_FACTOR = 4
TIMEOUT_SLACK_S = 2.0
ASV_TIMEOUT_S = 60.0

#: asv numbers the values that have the same text. Those that show only an address are numbered here.
_POSITIONAL = re.compile(r" \(\d+\)$|^<.*>$| at 0x")
_SIZES_AN_OBJECT = re.compile(rb"\b(mem_|Mem[A-Z_])")


def cases_of(file: Path, suite: Suite, project: Project) -> list[Declared]:
    _prepare(suite, project.root)
    found: dict[str, tuple[Any, Callable[[], Any]]] = {}
    for make in _candidates(_import(file, suite)):
        if (benchmark := make()) is not None and not _is_listed_elsewhere(benchmark, file, project):
            found[benchmark.name] = benchmark, make
    if any(running.kind_of(benchmark) == "PeakMem" for benchmark, _ in found.values()):
        # As under asv, the peak includes the whole suite's imports. Else it would depend on -k and on the shard.
        for other in sorted(project.suite_files.intersection(modules_in(suite.folder))):
            with contextlib.suppress(Exception, SystemExit):  # That file's own listing reports it.
                _import(other, suite)
    return [case for benchmark, make in found.values() for case in _cases(benchmark, make, suite, project)]


@cache
def _prepare(suite: Suite, root: Path) -> None:
    mark: Any = borrow("asv_runner.benchmarks.mark")
    if not issubclass(mark.SkipNotImplemented, Refuse):  # So that no handler need be timed along with the call.
        mark.SkipNotImplemented = type("SkipNotImplemented", (mark.SkipNotImplemented, Refuse), {})
    # Pympler imports NumPy, so it is left out unless it is needed. Without it, asv_runner drops `mem_` silently.
    if any(_SIZES_AN_OBJECT.search(file.read_bytes()) for file in modules_in(suite.folder)):
        borrow("pympler")
        types = borrow("asv_runner.benchmarks").benchmark_types
        types += borrow("asv_runner.benchmarks.mem").export_as_benchmark
    os.environ.update(
        ASV="true",
        ASV_PROJECT=str(suite.settings.get("project", root.name)),
        ASV_CONF_DIR=str((suite.config or suite.folder).parent),
        ASV_BUILD_DIR=str(root),
        ASV_ENV_DIR=sys.prefix,
    )


def _import(file: Path, suite: Suite) -> ModuleType:
    name = suite.folder.name
    if name not in sys.modules and (spec := machinery.PathFinder.find_spec(name, [str(suite.folder.parent)])):
        sys.modules[name] = importlib.util.module_from_spec(spec)  # Nothing beside the folder becomes importable.
        try:
            cast("Loader", spec.loader).exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    package = importlib.import_module(name)
    if suite.folder not in [Path(folder).resolve() for folder in getattr(package, "__path__", ())]:
        raise ImportError(
            f"asv imports this suite as `{name}`, and another package has that name. "
            "Check one suite at a time, or rename the folder"
        )
    parts = file.relative_to(suite.folder.parent).with_suffix("").parts
    return importlib.import_module(".".join(part for part in parts if part != "__init__"))


def _candidates(module: ModuleType) -> Iterator[Callable[[], Any]]:
    """For each public function and method, what makes a new benchmark of it, or None if it is no benchmark."""
    make = borrow("asv_runner.discovery")._get_benchmark
    for name, member in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            yield partial(make, name, module, None, member)
        elif inspect.isclass(member) and not inspect.isabstract(member):
            for method_name, method in inspect.getmembers(member):
                if inspect.isfunction(method) or inspect.ismethod(method):
                    yield partial(make, method_name, module, member, method)


def _is_listed_elsewhere(benchmark: Any, file: Path, project: Project) -> bool:
    """An imported benchmark is listed again under the importer's name, unless it has a fixed one."""
    home = Path(getattr(inspect.getmodule(benchmark.func), "__file__", None) or file).resolve()
    return hasattr(benchmark.func, "benchmark_name") and home != file and home in project.suite_files


def _cases(benchmark: Any, make: Callable[[], Any], suite: Suite, project: Project) -> Iterator[Declared]:
    source = hashlib.sha256(benchmark.code.encode()).hexdigest()[:16]
    is_time, seen = running.is_time(benchmark), Counter[str]()
    for labels, values in zip(itertools.product(*benchmark.params), itertools.product(*benchmark._params), strict=True):
        name = f"{benchmark.name}({', '.join(labels)})" if labels else benchmark.name
        name = re.sub(r" at 0x[0-9a-fA-F]+", "", name).replace(f"{project.root}/", "")
        seen[name] += 1
        has_positions = any(_POSITIONAL.search(label) for label in labels)
        yield Declared(
            name if seen[name] == 1 else f"{name} #{seen[name]}",
            {},
            Combination(make, values, suite, project).enter,
            lambda: source,
            suite="",
            metric="latency" if is_time else "",
            unit="s" if is_time else "" if benchmark.unit == "unit" else str(benchmark.unit),
            version=benchmark.version,
            timeout_s=_timeout_s(benchmark, suite),
            protocol={"collector": "off"} if is_time else {},
            arguments=arguments.digest(benchmark.name, dict(enumerate(values)), project.root)
            if has_positions
            else None,
        )


def _timeout_s(benchmark: Any, suite: Suite) -> float | None:
    """None, for `--timeout`, where the suite sets no limit."""
    own = benchmark.timeout or suite.settings.get("default_benchmark_timeout")
    if not (own or benchmark.setup_cache_timeout):
        return None
    own = float(own or ASV_TIMEOUT_S)
    for_cache = float(benchmark.setup_cache_timeout or own) if benchmark.setup_cache_key else 0.0
    return for_cache + (TIMEOUT_FACTOR * own + TIMEOUT_SLACK_S if running.is_time(benchmark) else own)
