"""The fork server: a worker that imports third-party packages and primes compilers, and forks other workers.

It never imports the project. Both sides are forked from one server. Each then takes on its own interpreter's paths, and
checks that it would have found the very same packages there.
"""

from __future__ import annotations

import gc
import os
import site
import socket
import sys
from contextlib import suppress
from importlib import machinery
from pathlib import Path

from ... import wire
from ...shared.packages import INSTALLED, package_of
from ..compilers import caches, known
from ..state import State
from ..system import forking, imports, layout, third_party, versions

#: Modules that `.pth` files imported as the interpreter started, such as the finders of editable installs.
_FROM_SITE = {name for name in sys.modules if INSTALLED.intersection(Path(imports.file_of(name) or "").parts)}
_AT_START = set(sys.modules)

_brought_by: dict[str, str] = {}  #: For each top-level package, the package whose import brought it in.
_variables: dict[str, str | None] = {}  #: The environment variables that the libraries have set or removed.


def preload(state: State, request: wire.Preload) -> str | None:
    layout.settle()
    caches.use(Path(request.toolchain))
    for each in request.imports:
        if not _import(each) or any(name in sys.modules for name in request.unshared):
            return package_of(each["name"])
    for name in sorted(request.compilers, key=list(known.COMPILERS).index):
        priming = wire.PRIMING.format(name)
        try:
            known.prime(name, cold=request.cold)
        except Exception:  # Each worker then primes it, and reports why that fails.
            return priming
        _note_new_packages(priming)
        if not forking.is_safe():
            return priming
    versions.versions(everything=False)  # Otherwise every case would read the installed metadata anew.
    gc.collect()
    gc.freeze()
    return None


def _import(wanted: wire.Import) -> bool:
    """Import as the suite did. False if that fails, finds another file, or makes forking unsafe."""
    package, original = package_of(wanted["name"]), dict(os.environ)
    third_party.apply(wanted["variables"], os.environ)
    before = dict(os.environ)
    try:
        __import__(wanted["name"], fromlist=wanted["fromlist"])
    except BaseException:
        return False
    _variables.update(third_party.changes(before, os.environ))
    third_party.apply({name: original.get(name) for name in wanted["variables"]}, os.environ)
    _note_new_packages(package)
    return imports.file_of(package) == wanted["file"] and forking.is_safe()


def _note_new_packages(asked: str) -> None:
    for name in list(sys.modules):
        if "." not in name and name not in _AT_START and name not in sys.stdlib_module_names:
            _brought_by.setdefault(name, asked)


def fork(state: State, request: wire.Fork) -> int:
    if not forking.is_safe():
        raise RuntimeError("Python has started a thread before any import")
    for pid in request.ended:
        with suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)
    with socket.socket(fileno=os.dup(request.channel)) as channel:
        requests, replies, output = socket.recv_fds(channel, 1, 3)[1]
    if child := forking.fork():
        for fd in (requests, replies, output):
            os.close(fd)
        return child
    try:
        os.setsid()
        state.requests.close()
        state.replies.close()
        for fd in (1, 2):
            os.dup2(output, fd)
        for fd in (output, request.channel):
            os.close(fd)
        _become_side(request)
        state.serve(State(requests, replies, state.serve))
    finally:
        os._exit(1)


def _become_side(request: wire.Fork) -> None:
    forking.copy_shared_memory()
    os.chdir(request.cwd)
    os.environ.clear()
    os.environ.update(request.environ)
    third_party.apply(_variables, os.environ)
    if request.interpreter["executable"] != sys.executable:
        _start_site(request.interpreter)
    sys.path[:] = request.interpreter["path"]
    third_party.inherited.update(_brought_by)


def _start_site(interpreter: wire.Interpreter) -> None:
    """Swap what the server's `.pth` files installed for what those of another virtual environment do."""

    def is_kept(hook: object) -> bool:
        return getattr(hook, "__module__", None) not in _FROM_SITE

    sys.meta_path[:], sys.path_hooks[:] = filter(is_kept, sys.meta_path), filter(is_kept, sys.path_hooks)
    for name in _FROM_SITE:
        sys.modules.pop(name, None)
    sys.executable = interpreter["executable"]
    sys.prefix = sys.exec_prefix = interpreter["prefix"]
    sys.path[:] = [entry for entry in sys.path if not INSTALLED.intersection(Path(entry).parts)]
    sys.path_importer_cache.clear()
    site.PREFIXES[:] = [sys.prefix]
    site.main()


def check_inherited(state: State, request: wire.CheckInherited) -> str | None:
    for package, asked in third_party.inherited.items():
        file = imports.file_of(package)
        spec = next(filter(None, (finder.find_spec(package, None) for finder in sys.meta_path)), None)
        own = spec.origin if spec and spec.has_location else None
        is_in_project = any(imports.in_tree(Path(file or ""), Path(root)) for root in request.roots)
        if is_in_project or (file and own and os.path.realpath(file) != os.path.realpath(own)):
            return asked
        if file is None and _namespace_differs(package):
            return asked
    known.after_fork(state.toolchain)
    return None


def _namespace_differs(namespace: str) -> bool:
    """A namespace such as `google` has no file. Its members may each be installed elsewhere for this side."""
    folders = list(getattr(sys.modules.get(namespace), "__path__", ()))
    for name in [name for name in sys.modules if name.rpartition(".")[0] == namespace]:
        file, spec = imports.file_of(name), machinery.PathFinder.find_spec(name, folders)
        if file and spec and spec.origin and os.path.realpath(file) != os.path.realpath(spec.origin):
            return True
        if file is None and _namespace_differs(name):
            return True
    return False
