"""Find the files that declare cases by way of other modules, or under another name for `regress`.

Only an import shows what a file declares, and importing a stray script runs it. So a file is tried only if its imports
can lead to `regress`, and only in a fork. The fork ends just before a script changes a file, starts a program or
opens a connection, all of which Python's audit events announce.
"""

from __future__ import annotations

import ast
import inspect
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from . import api
from .kind import Candidate, called_at_import
from .python_files import import_file, run_in_copy
from .saved_files import changed_paths

#: One file gets long enough to import a large library. All together must end before the worker is given up for hung.
FILE_LIMIT_S = 30
LIMIT_S = 75

_IMPORT = re.compile(rb"""\b(?:from +[\w.]+ +)?import\b *(?:\([^)]*|.*)|\(["']regress["']\)""")
_IMPORTS_ANYTHING = re.compile(rb"\b(importlib|runpy|__import__)\b|\bexec\(")
_EFFECTS = frozenset(
    {"os.exec", "os.fork", "os.kill", "os.posix_spawn", "os.system", "socket.connect", "subprocess.Popen"}
    | {"os.link", "os.rmdir", "os.symlink"}
)


def imported_names(source: bytes) -> set[str]:
    """Every word of its import statements. A module is known by its last name alone."""
    return set(re.findall(r"\w+", b" ".join(_IMPORT.findall(source)).decode(errors="replace")))


def suites_among(
    files: Sequence[Candidate], modules: Iterable[Path], suites: Collection[Path], *, may_import: bool
) -> list[Path]:
    """`modules` are all of the project's. Cases that belong to one of the known `suites` do not count."""
    sources = {file: file.read_bytes() for file in modules}
    helpers = [file for file, text in sources.items() if b"regress" in text and "regress" in imported_names(text)]
    if not helpers:
        return []
    # A file that imports by computed names may reach any helper, if it is searched or lies above one.
    near = {each.path for each in files} | {folder / "__init__.py" for file in helpers for folder in file.parents}
    reaching = {*helpers, *(file for file in near if _IMPORTS_ANYTHING.search(sources.get(file, b"")))}
    imports = {file: imported_names(text) for file, text in sources.items()}
    while True:
        names = set(map(_name, reaching))
        if not (more := {file for file, words in imports.items() if words & names} - reaching):
            break
        reaching |= more
    plain = [each.path for each in files if _decorates_with(each, set(map(_name, helpers)))]
    used = {name for file in (*suites, *plain) for name in imports.get(file, ())}
    unsure = [
        each.path
        for each in files
        if each.path in reaching and each.path not in plain
        if _name(each.path) not in used or any(called_at_import(each.tree))  # Else its user has its cases.
    ]
    return plain + (_declaring(unsure, {*suites, *plain}, {str(each.path) for each in files}) if may_import else unsure)


def _name(file: Path) -> str:
    return file.parent.name if file.stem == "__init__" else file.stem


def _decorates_with(file: Candidate, helpers: set[str]) -> bool:
    """It puts a function under a decorator from one of the modules `helpers`, which is the usual way to use one."""
    nodes = list(ast.walk(file.tree or ast.Pass()))
    statements = (ast.unparse(node).encode() for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom)))
    names = {name for words in map(imported_names, statements) if words & helpers for name in words}
    decorators = (each for node in nodes for each in getattr(node, "decorator_list", ()))
    return any(re.split(r"\W", ast.unparse(each))[0] in names for each in decorators)


def _declaring(files: Sequence[Path], suites: Collection[Path], scripts: Collection[str]) -> list[Path]:
    """One fork tries file after file, so that libraries load once. If a file ends it, another takes over."""
    deadline = time.monotonic() + LIMIT_S
    with tempfile.TemporaryDirectory() as folder:
        marks = {file: Path(folder).resolve() / f"{index}.tried" for index, file in enumerate(files)}
        while left := {file: mark for file, mark in marks.items() if not mark.exists()}:
            run_in_copy(partial(_try_imports, left, suites, scripts, deadline))
            next(iter(left.values())).touch()
        return [file for file, mark in marks.items() if mark.read_text()]


def _try_imports(marks: dict[Path, Path], suites: Collection[Path], scripts: Collection[str], deadline: float) -> None:
    """Creates the mark of each file that it tries, and writes into it if the file declares a case."""

    class Declarations(list[api.Decorated]):
        def append(self, case: api.Decorated) -> None:
            home = Path(getattr(sys.modules.get(case.home), "__file__", None) or file).resolve()
            if home not in suites and (home == file or str(home) not in scripts):
                os.write(descriptor, b"declares")
                raise KeyboardInterrupt  # The rest of the file need not run.

    def stop_at_effect(event: str, arguments: tuple[Any, ...]) -> None:
        paths = changed_paths(event, arguments)
        if event == "os.mkdir" and not (made := Path(os.fsdecode(arguments[0])).resolve()).exists():
            paths = [made]
        writes = any(not path.is_relative_to(folder) and path != Path(os.devnull) for path in paths)
        # A library may do what it needs to load, such as building its extension.
        if (writes or event in _EFFECTS) and _loading() in (None, *scripts):
            os._exit(0)

    folder = next(iter(marks.values())).parent
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    api.DECORATED, sys.argv, tempfile.tempdir = Declarations(), sys.argv[:1], str(folder)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    sys.addaudithook(stop_at_effect)
    for file, mark in marks.items():
        descriptor = os.open(mark, os.O_WRONLY | os.O_CREAT)
        if (seconds := min(FILE_LIMIT_S, int(deadline - time.monotonic()))) > 0:
            signal.alarm(seconds)
            with suppress(BaseException):
                import_file(file)


def _loading() -> str | None:
    """The file of the innermost module that is being imported, or of the import system if that is at work itself.

    None in a thread, which any script may have started.
    """
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>" and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else None
