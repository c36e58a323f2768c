"""Run a script as `python script.py` would, and take its calls of timers and of `perf_report`."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import math
import os
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...shared import backups
from ..compilers.hooks import AfterImport
from . import saved_files
from .bench_calls import TIMERS, TRITON, BenchCall
from .kind import Project
from .python_files import package_root


class Stop(BaseException):
    """Ends a script, whatever errors it catches. It may carry an error of ours."""


class Script:
    """A subclass says what becomes of the calls."""

    def __init__(self, file: Path, project: Project) -> None:
        self.file, self.project = file, project
        self.marks: list[Any] = []  #: What `perf_report` has made.
        self.module = types.ModuleType("__main__")
        self.has_timed = False

    def on_bench(self, call: BenchCall) -> object:
        """In place of the call. Returns what the script is told."""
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
        vars(self.module)[_DECORATOR] = lambda real: _timer("__main__", real.__name__, real)
        code = _compiled(self.file, self.project.timers)
        try:
            self.within(functools.partial(exec, code, vars(self.module)))
        except SystemExit as ended:
            if ended.code:
                raise

    def within(self, action: Callable[[], object]) -> None:
        """Do `action` as a part of the script."""
        _intercept(self.project.timers)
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

#: The names of the timers to take over, by module, and the functions that have taken their places.
_timers: dict[str, set[str]] = {}
_replacements: list[Callable[..., Any]] = []
_DECORATOR = "__regress_timer__"


def _intercept(own: Sequence[str]) -> None:
    """No module is imported here, since the script may first set variables such as TRITON_INTERPRET."""
    if _timers:
        return
    _timers.update({module: set(names) for module, names in TIMERS.items()})
    for module, _, name in (each.partition(":") for each in own):
        _timers.setdefault(module, set()).add(name)
    sys.meta_path.insert(0, AfterImport(list(_timers), _patch))
    for module in [each for each in _timers if each != "__main__" and sys.modules.get(each)]:
        _patch(module)


def _patch(module: str) -> None:
    """A timer is replaced in every module that has imported it, as a package does to export it."""
    members = vars(sys.modules[module])
    if absent := sorted(_timers[module] - members.keys() - set(TIMERS.get(module, ()))):
        raise LookupError(f"--timer names {module}:{absent[0]}, but that module has no such function")
    names = [name for name in _timers[module] if name in members and members[name] not in _replacements]
    taken = {id(members[name]): _timer(module, name, members[name]) for name in names}
    for other in [vars(each) for each in list(sys.modules.values()) if type(each) is types.ModuleType]:
        other.update({name: taken[id(value)] for name, value in list(other.items()) if id(value) in taken})
    members.update({name: taken.get(id(members[name]), members[name]) for name in names})
    if module == TRITON:
        _patch_reports(sys.modules[module])


def _compiled(file: Path, own: Sequence[str]) -> types.CodeType:
    """A timer that the script itself defines is taken over by a decorator."""
    tree = ast.parse(file.read_bytes(), str(file))
    names = {name for module, _, name in (each.partition(":") for each in own) if _is_name_of(file, module)}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            node.decorator_list.insert(0, ast.copy_location(ast.Name(_DECORATOR, ast.Load()), node))
    return compile(tree, str(file), "exec", dont_inherit=True)


def _is_name_of(file: Path, module: str) -> bool:
    return module == "__main__" or file.match(f"{module.replace('.', '/')}.py")


def _patch_reports(testing: Any) -> None:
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


def _timer(module: str, name: str, real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def timer(*args: Any, **kwargs: Any) -> Any:
        frames = _callers(sys._getframe(1))
        if not _running or any(map(_is_tuner, frames)):
            return real(*args, **kwargs)
        call = BenchCall(module, name, real, inspect.signature(real).bind(*args, **kwargs), frames)
        script = _running.pop()  # Whatever the timed function itself times is its own business.
        try:
            with saved_files.unwatched(), call.on_its_device():
                answer = script.on_bench(call)
        finally:
            _running.append(script)
        script.has_timed = True
        return answer

    _replacements.append(timer)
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
