"""Run a script as `python script.py` would, and take its calls of `triton.testing` in Triton's place."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import inspect
import math
import os
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ...shared import backups
from . import saved_files
from .kind import Project
from .python_files import package_root

MODULE = "triton.testing"
TIMERS = ("do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton")


@dataclass(frozen=True)
class BenchCall:
    """One call of one of `TIMERS`."""

    timer: str
    arguments: Mapping[str, Any]
    frames: list[types.FrameType]  #: Its callers, from the script's top level inwards.

    @property
    def function(self) -> Callable[[], object]:
        function: Callable[[], object] = next(iter(self.arguments.values()))
        return function


class Stop(BaseException):
    """Ends a script, whatever errors it catches. It may carry an error of ours."""


class Script:
    """A subclass says what becomes of the calls."""

    def __init__(self, file: Path, project: Project) -> None:
        self.file, self.project = file, project
        self.marks: list[Any] = []  #: What `perf_report` has made.
        self.module = types.ModuleType("__main__")
        self.has_timed = False

    def on_bench(self, call: BenchCall) -> float:
        """In place of the call. Returns the milliseconds that the script is told."""
        raise NotImplementedError

    def on_report(self, mark: Any, keywords: Mapping[str, object]) -> None:
        """In place of `mark.run(**keywords)`."""
        raise NotImplementedError

    def run(self) -> None:
        backups.restore(self.project.root, self.project.scratch)  # Every run finds the same files.
        top = package_root(self.file)
        package = ".".join(self.file.parent.relative_to(top).parts)
        vars(self.module).update(__file__=str(self.file), __package__=package or None)
        if package and str(top) not in sys.path:
            sys.path.append(str(top))
        code = compile(self.file.read_bytes(), str(self.file), "exec", dont_inherit=True)
        try:
            self.within(functools.partial(exec, code, vars(self.module)))
        except SystemExit as ended:
            if ended.code:
                raise

    def within(self, action: Callable[[], object]) -> None:
        """Do `action` as a part of the script."""
        _intercept()
        os.environ["MPLBACKEND"] = "Agg"  # No window waits to be closed.
        before = sys.argv, sys.modules["__main__"], _running[:]
        sys.argv, sys.modules["__main__"], _running[:] = [str(self.file), *self.project.arguments], self.module, [self]
        sys.path.insert(0, str(self.file.parent))
        try:
            with saved_files.kept(self.project, lambda: self.has_timed):
                action()
        except Stop as stop:
            if stop.args:
                raise stop.args[0] from None
        finally:
            sys.argv, sys.modules["__main__"], _running[:] = before
            with contextlib.suppress(ValueError):
                sys.path.remove(str(self.file.parent))


#: The script that takes the calls now, if any.
_running: list[Script] = []


def _intercept() -> None:
    """Triton is not imported here, since the script may first set variables such as TRITON_INTERPRET."""
    if MODULE in sys.modules:
        _patch(sys.modules[MODULE])
    elif _PatchOnImport not in sys.meta_path:
        sys.meta_path.insert(0, _PatchOnImport)


class _PatchOnImport:
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != MODULE:
            return None
        sys.meta_path.remove(cls)
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def exec_module(module: types.ModuleType) -> None:
                execute(module)
                _patch(module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec


def _patch(testing: Any) -> None:
    if vars(testing).setdefault("_regress_patched", False):
        return
    testing._regress_patched = True
    for name in TIMERS:
        if hasattr(testing, name):
            setattr(testing, name, _timer(name, getattr(testing, name)))
    create, run = testing.Mark.__init__, testing.Mark.run

    def created(mark: Any, *args: Any, **kwargs: Any) -> None:
        create(mark, *args, **kwargs)
        for script in _running:
            script.marks.append(mark)

    def ran(mark: Any, *args: Any, **kwargs: Any) -> Any:
        if not _running:
            return run(mark, *args, **kwargs)
        given = inspect.signature(run).bind(mark, *args, **kwargs)
        script, keywords = _running[0], given.arguments.get("kwargs", {})
        script.on_report(mark, {k: v for k, v in keywords.items() if k not in ("diff_col", "save_precision")})
        script.has_timed = True
        return _empty_table() if given.arguments.get("return_df") else None

    testing.Mark.__init__, testing.Mark.run = created, ran


def _empty_table() -> object:
    """A stand-in for a report's table, which takes whatever the script does to it and holds no number."""
    from unittest.mock import MagicMock

    class NoTable(MagicMock):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self.__float__ = lambda _: math.nan

    return NoTable()


def _timer(name: str, real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def timer(*args: Any, **kwargs: Any) -> Any:
        frames = _callers(sys._getframe(1))
        if not _running or any(map(_is_tuner, frames)):
            return real(*args, **kwargs)
        given = inspect.signature(real).bind(*args, **kwargs).arguments
        script = _running.pop()  # Whatever the timed function itself times is its own business.
        try:
            with saved_files.unwatched():
                ms = script.on_bench(BenchCall(name, given, frames))
        finally:
            _running.append(script)
        script.has_timed = True
        if (quantiles := given.get("quantiles")) is not None:
            return [ms] * len(quantiles) if len(quantiles) > 1 else ms
        return [ms] * 10 if given.get("return_mode") == "all" else ms

    return timer


def _callers(frame: types.FrameType | None) -> list[types.FrameType]:
    frames = []
    while frame is not None and frame.f_code is not Script.within.__code__:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _is_tuner(frame: types.FrameType) -> bool:
    """Triton's, Helion's and Inductor's, and a project's own if a module or function of it is named so."""
    module = str(frame.f_globals.get("__name__"))
    if module == "__main__":
        return False
    return module.startswith("torch._inductor") or "autotun" in f"{module} {frame.f_code.co_name}".lower()
