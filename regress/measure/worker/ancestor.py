"""A worker that imports third-party packages and primes compilers, and from which other workers are forked.

It never imports the project. Both sides are forked from one ancestor, and each then takes on its own interpreter's
paths and checks that it would have found the very same packages there.
"""

from __future__ import annotations

import gc
import os
import site
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from . import compilers
from .compilers import caches, known
from .protocol import Request
from .server import Server, serve
from .system import forking, imports, layout, third_party
from .system.third_party import Import

#: Modules that `.pth` files imported as the interpreter started, such as the finders of editable installs.
_FROM_SITE = {name for name in sys.modules if imports.INSTALLED.intersection(Path(imports.file_of(name) or "").parts)}
_AT_START = set(sys.modules)

_brought_by: dict[str, str] = {}  #: For each top-level package, the one that was asked for.
_variables: dict[str, str | None] = {}  #: What the libraries have set.


class Interpreter(TypedDict):
    """As it starts."""

    installation: str  #: The same for all its virtual environments.
    executable: str
    prefix: str
    path: list[str]


@dataclass(frozen=True)
class DescribeInterpreter(Request[Interpreter]):
    def answer(self, server: Server) -> Interpreter:
        installation = f"{os.path.realpath(sys.base_prefix)} {sys.version}"
        return Interpreter(installation=installation, executable=sys.executable, prefix=sys.prefix, path=list(sys.path))


@dataclass(frozen=True)
class Preload(Request["str | None"]):
    """Gives the package that cannot be shared, if there is one. The ancestor is then of no use."""

    imports: list[Import]
    compilers: list[str]
    toolchain: str
    cold: bool

    def answer(self, server: Server) -> str | None:
        layout.settle()
        caches.use(Path(self.toolchain))
        for each in self.imports:
            if not _import(each):
                return third_party.package_of(each["name"])
        for name in self.compilers:
            try:
                compilers.prime(name, cold=self.cold)
            except Exception:  # Each worker then primes it, and reports why that fails.
                return primed(name)
            if not _settled(primed(name)):
                return primed(name)
        gc.collect()
        gc.freeze()
        return None


def primed(compiler: str) -> str:
    """What stands for a compiler's priming among the packages."""
    return f"{compiler} primed"


def _import(wanted: Import) -> bool:
    package, original = third_party.package_of(wanted["name"]), dict(os.environ)
    third_party.apply(wanted["variables"], os.environ)
    before = dict(os.environ)
    try:
        __import__(wanted["name"], fromlist=wanted["fromlist"])
    except BaseException:
        return False
    _variables.update(third_party.changes(before, os.environ))
    third_party.apply({name: original.get(name) for name in wanted["variables"]}, os.environ)
    return imports.file_of(package) == wanted["file"] and _settled(package)


def _settled(asked: str) -> bool:
    for name in list(sys.modules):
        if "." not in name and name not in _AT_START and name not in sys.stdlib_module_names:
            _brought_by.setdefault(name, asked)
    return forking.is_safe()


@dataclass(frozen=True)
class Fork(Request[int]):
    """Start a worker, and give its process id. Its two pipes and its output come over the socket `channel`."""

    channel: int
    environ: dict[str, str]
    cwd: str
    interpreter: Interpreter
    ended: list[int]  #: Earlier workers, whose exit status is no longer needed.

    def answer(self, server: Server) -> int:
        for pid in self.ended:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        with socket.socket(fileno=os.dup(self.channel)) as channel:
            requests, replies, output = socket.recv_fds(channel, 1, 3)[1]
        child = forking.fork()
        if child:
            for fd in (requests, replies, output):
                os.close(fd)
            return child
        try:
            os.setsid()
            server.close()
            for fd in (1, 2):
                os.dup2(output, fd)
            for fd in (output, self.channel):
                os.close(fd)
            self._become_the_side()
            serve(requests, replies)
        finally:
            os._exit(1)

    def _become_the_side(self) -> None:
        forking.copy_shared_memory()
        os.chdir(self.cwd)
        os.environ.clear()
        os.environ.update(self.environ)
        third_party.apply(_variables, os.environ)
        if self.interpreter["executable"] != sys.executable:
            _start_site(self.interpreter)
        sys.path[:] = self.interpreter["path"]
        third_party.inherited.update(_brought_by)


def _start_site(interpreter: Interpreter) -> None:
    """Swap what the ancestor's `.pth` files installed for what those of another virtual environment do."""

    def is_kept(hook: object) -> bool:
        return getattr(hook, "__module__", None) not in _FROM_SITE

    sys.meta_path[:], sys.path_hooks[:] = filter(is_kept, sys.meta_path), filter(is_kept, sys.path_hooks)
    for name in _FROM_SITE:
        sys.modules.pop(name, None)
    sys.executable = interpreter["executable"]
    sys.prefix = sys.exec_prefix = interpreter["prefix"]
    sys.path[:] = [entry for entry in sys.path if not imports.INSTALLED.intersection(Path(entry).parts)]
    sys.path_importer_cache.clear()
    site.PREFIXES[:] = [sys.prefix]
    site.main()


@dataclass(frozen=True)
class CheckInherited(Request["str | None"]):
    """After `Start`. Gives the package to blame if this side would not have loaded the ancestor's files itself."""

    roots: list[str]  #: Of every checkout of the project.

    def answer(self, server: Server) -> str | None:
        for package, asked in third_party.inherited.items():
            file = imports.file_of(package)
            spec = next(filter(None, (finder.find_spec(package, None) for finder in sys.meta_path)), None)
            own = spec.origin if spec and spec.has_location else None
            is_the_projects = any(imports.in_tree(Path(file or ""), Path(root)) for root in self.roots)
            if is_the_projects or (file and own and os.path.realpath(file) != os.path.realpath(own)):
                return asked
        known.after_fork(server.toolchain)
        return None
