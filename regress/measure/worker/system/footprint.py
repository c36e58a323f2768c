"""Write down what this process and its forks use. The hooks cannot be removed, so such a worker never times anything.

Nothing is traced. Each changed function is compiled with one more statement, which tells that it was entered. That
works in every thread and fork, and leaves all other code as it is.
"""

from __future__ import annotations

import ast
import builtins
import functools
import importlib.util
import json
import linecache
import os
import pathlib
import shutil
import sys
import threading
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import machinery
from pathlib import Path
from typing import Any, Literal

from ...shared.functions import body_start, outer_functions
from . import imports

_TELL, _ENTERED = "__regress_enter__", "regress.entered"
_MEASURE = f"{Path(__file__).parents[2]}/"
_STANDARD = f"{Path(os.__file__).parent}/"
#: These look through folders only to find modules, distributions and tests. What they then load is seen.
_SEARCHERS = (
    "<frozen importlib._bootstrap",
    "<frozen zipimport",
    "/importlib/metadata",
    "/importlib_metadata/",
    "/_pytest/",
)
_QUOTERS = (f"{_STANDARD}traceback.py", f"{_STANDARD}warnings.py", f"{_STANDARD}_py_warnings.py")
#: These start an interpreter with no audit event.
_SPAWNERS = ("popen_spawn_posix", "popen_forkserver", "popen_loky_posix")


class Recording:
    """Each event is a line of JSON in the log: whether this very worker had it, its kind, and its details."""

    def __init__(self, root: Path, log: str, edited: Mapping[str, Sequence[str]]) -> None:
        """`edited` has the names of the changed functions, for each edited Python file."""
        self._root, self._pid = f"{root}/", os.getpid()
        self._log = os.open(log, os.O_WRONLY | os.O_APPEND)
        self._seen: set[tuple[object, ...]] = set()
        self._busy = threading.local()
        self._edited = {file: (Path(file).read_bytes(), names) for file, names in edited.items()}
        self._hooks: dict[str, Callable[..., None]] = {
            _ENTERED: self._on_enter,
            "object.__getattr__": self._on_attribute,
            "open": self._on_open,
            "sqlite3.connect": lambda path: self._on_open(path, None, os.O_RDWR),
            "os.listdir": self._on_list,
            "os.scandir": self._on_list,
            "subprocess.Popen": self._on_child,
            "os.posix_spawn": self._on_child,
            "os.exec": self._on_child,
            "os.system": lambda *_: self._tell("hidden"),
            "socket.connect": lambda *_: self._tell("hidden"),
        }

    def begin(self) -> None:
        vars(builtins)[_TELL] = functools.partial(sys.audit, _ENTERED)
        self._watch_imports()
        self._spare_tracebacks()
        for name in ("stat", "lstat", "access"):
            self._watch_lookups(name)
        sys.addaudithook(self._audit)

    def use_of_change(self) -> Literal["none", "loaded", "entered"]:
        if any(event[0] == "entered" for event in list(self._seen)):
            return "entered"
        is_loaded = any(names and ("watched", file) in self._seen for file, (_, names) in self._edited.items())
        return "loaded" if is_loaded else "none"

    def note_loaded(self) -> None:
        for module, file in imports.origins().items():
            self._tell("module", module, file)
        for file in imports.libraries():
            self._tell("library", file)
        if any(name.endswith(_SPAWNERS) for name in list(sys.modules)):
            self._tell("hidden")

    def _tell(self, *event: object) -> None:
        if event not in self._seen:
            os.write(self._log, json.dumps([os.getpid() == self._pid, *event]).encode() + b"\n")
            if event[0] != "searched":  # Each search must account for the opening that the kernel sees.
                self._seen.add(event)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._hooks:
            self._quietly(self._hooks[event], *arguments)

    def _quietly(self, hook: Callable[..., object], *arguments: object) -> None:
        """What a hook does is not the case's doing."""
        if not getattr(self._busy, "now", False):
            self._busy.now = True
            try:
                hook(*arguments)
            finally:
                self._busy.now = False

    def _on_enter(self, mark: str) -> None:
        self._tell("entered", *mark.split("\0")[1:])

    def _on_attribute(self, owner: object, name: str) -> None:
        """A JIT compiler reads a function's bytecode, and never enters it."""
        if name == "__code__" and isinstance(owner, types.FunctionType) and _TELL in owner.__code__.co_names:
            for constant in owner.__code__.co_consts:
                if isinstance(constant, str) and constant.startswith(f"{_ENTERED}\0"):
                    self._on_enter(constant)

    def _on_open(self, path: object, mode: object, flags: int) -> None:
        if (file := _absolute(path)) is None or (file.startswith(_STANDARD) and "-packages/" not in file):
            return
        if flags & (os.O_WRONLY | os.O_RDWR) and ".pyc" not in file and not file.startswith("/dev/"):
            self._tell("wrote")
        if flags & (os.O_WRONLY | os.O_TRUNC):
            self._tell("emptied" if flags & os.O_TRUNC else "appended", file)
        else:
            with suppress(OSError):
                self._tell("opened", file, os.stat(file).st_mtime_ns)  # noqa: PTH116

    def _on_list(self, path: object) -> None:
        if (folder := _absolute("." if path is None else path)) is not None:
            self._tell("searched" if _is_search() else "listed", folder)

    def _on_child(self, program: object, arguments: object, *_: object) -> None:
        """A tool that is given only plain words, as in `uname -p`, uses nothing of the project's outside its tree."""
        name = os.fsdecode(program) if isinstance(program, (str, bytes, os.PathLike)) else ""
        words = list(map(str, arguments))[1:] if isinstance(arguments, (list, tuple)) else ["/"]
        file = os.path.abspath(shutil.which(name) or name)  # noqa: PTH100
        self._tell("library", file)
        is_tool = file.startswith(("/usr/bin/", "/bin/", "/usr/sbin/", "/sbin/"))
        is_plain = all(word.startswith("-") and "/" not in word and word not in ("-c", "-m") for word in words)
        if not (is_tool and is_plain and words):
            self._tell("hidden")

    def _on_lookup(self, path: object) -> None:
        file = _absolute(path)
        if file and not _is_search():
            self._tell("looked", file)

    def _watch_lookups(self, name: str) -> None:
        """Asking whether a file exists raises no audit event."""
        usual = getattr(os, name)

        @functools.wraps(usual)
        def watched(path: object, *arguments: object, **keywords: object) -> object:
            self._quietly(self._on_lookup, path)
            return usual(path, *arguments, **keywords)

        setattr(os, name, watched)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            able.update([watched] if usual in able else [])
        if accessor := getattr(pathlib, "_normal_accessor", None):  # Python 3.10 has kept the usual function.
            setattr(accessor, name, watched)

    def _spare_tracebacks(self) -> None:
        """To quote the line that is running is no use of the whole file. torch does so as it is imported."""
        usual = linecache.getlines

        def getlines(filename: str, module_globals: Any = None) -> list[str]:
            if filename in self._edited and _is_for_a_traceback():
                return importlib.util.decode_source(self._edited[filename][0]).splitlines(keepends=True)
            return usual(filename, module_globals)

        linecache.getlines = getlines

    def _watch_imports(self) -> None:
        loader, finder = machinery.SourceFileLoader, machinery.FileFinder
        get_code, to_code, find_spec = loader.get_code, loader.source_to_code, finder.find_spec

        def watched_code(own: machinery.SourceFileLoader, name: str) -> types.CodeType | None:
            """A loader that rewrites code opens the file itself, and so all of the file counts as used."""
            is_plain = type(own).__module__ in (loader.__module__, imports.__name__)
            file = os.path.realpath(own.path)
            if file in self._edited and is_plain and type(own).source_to_code is to_code:
                self._tell("watched", file)
                return _compile(own.path, file, *self._edited[file])
            return get_code(own, name)

        def watched_spec(own: machinery.FileFinder, name: str, target: Any = None) -> machinery.ModuleSpec | None:
            spec = find_spec(own, name, target)
            places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
            for place in filter(None, places):
                if place.startswith(self._root):
                    self._tell("looked", place)
            return spec

        for owner, name, method in ((loader, "get_code", watched_code), (finder, "find_spec", watched_spec)):
            setattr(owner, name, method)


def _compile(path: str, file: str, source: bytes, changed: Sequence[str]) -> types.CodeType:
    module = ast.parse(source, path)
    for name, function in outer_functions(module):
        if name in changed:
            mark = ast.Constant("\0".join([_ENTERED, file, name]))
            tell = ast.Expr(ast.Call(ast.Name(_TELL, ast.Load()), [mark], []))
            function.body.insert(body_start(function), ast.copy_location(tell, function.body[0]))
    return compile(ast.fix_missing_locations(module), path, "exec", dont_inherit=True)


def _absolute(path: object) -> str | None:
    """None for a file descriptor."""
    with suppress(OSError, TypeError):
        return os.path.abspath(os.fsdecode(path))  # type: ignore[arg-type]  # noqa: PTH100
    return None


def _is_search() -> bool:
    """Whether the nearest caller outside the standard library is regress, pytest or Python's own import."""
    files = [code.co_filename for code in _callers()]
    is_own = files[-1].startswith(_MEASURE) and files[-1] != __file__
    return is_own or any(part in file for file in files for part in _SEARCHERS)


def _is_for_a_traceback() -> bool:
    standard = (code for code in _callers() if code.co_filename.startswith(_STANDARD))
    return any(code.co_name == "getframeinfo" or code.co_filename in _QUOTERS for code in standard)


def _callers() -> Iterator[types.CodeType]:
    """From the innermost, up to the first that is not in the standard library."""
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        code, frame = frame.f_code, frame.f_back
        yield code
        file = code.co_filename
        is_standard = file.startswith(("<frozen ", _STANDARD)) and "-packages/" not in file
        if not is_standard and file != __file__:
            return
