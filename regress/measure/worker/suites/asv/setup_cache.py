"""asv's `setup_cache`: run once for each side, in a process and a folder of its own, and kept for all trials."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import inspect
import os
import pickle
import re
import shutil
import sys
import traceback
from pathlib import Path
from typing import Any

from ...caveats import warn
from ...compilers import caches
from ...system import forking, imports
from ..api import Refuse
from ..kind import Project
from .suite import Suite, modules_in

#: The unit of a value that was read off a clock.
_CLOCKED = re.compile(r"(?i)sec|flops|\b[mnuµμ]?s\b")


def enter(benchmark: Any, suite: Suite, project: Project, *, is_tracked: bool) -> None:
    """Move to the cache's folder, and give the benchmark the cached result."""
    # A side's own suite and head's suite share the scratch folder, so the suite's source is part of the name.
    # Classes that inherit one `setup_cache` each get their own result, since it may depend on their attributes.
    name = hashlib.sha256(f"{suite.folder}:{benchmark.setup_cache_key}:{_class_of(benchmark)}".encode())
    for file in modules_in(suite.folder):
        name.update(file.read_bytes())
    # A `track_` may only hand on a time that `setup_cache` took. One reading, repeated, would pass for a certain one.
    is_fresh = is_tracked and _CLOCKED.search(str(benchmark.unit)) is not None
    home = project.scratch / "asv" / f"{name.hexdigest()[:16]}{'-fresh' * is_fresh}"
    if is_fresh or not (home / "outcome").exists():
        shutil.rmtree(home, ignore_errors=True)
        (home / "cwd").mkdir(parents=True)
        os.chdir(home / "cwd")
        _make_apart(benchmark, home)
    os.chdir(home / "cwd")
    error, result, modules = pickle.loads((home / "outcome").read_bytes())
    if error:
        raise error
    benchmark.set_cache(result)
    if not is_tracked:
        return
    for module in modules:  # The check that a side runs its own code sees this process alone.
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def _class_of(benchmark: Any) -> str:
    """The name of the class that its `setup_cache` is called on. Empty for a plain function."""
    return str(benchmark.name).rpartition(".")[0] if inspect.ismethod(benchmark._setup_cache) else ""


def _make_apart(benchmark: Any, home: Path) -> None:
    if not forking.is_safe():
        warn("asv_setup_cache", "setup_cache ran in the process of the benchmarks, since a fork is not safe here.")
        _make(benchmark, home)
    elif child := forking.fork():
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            raise RuntimeError(f"the process of setup_cache ended with status {status}")
    else:
        try:
            forking.die_with_parent()
            caches.use(home / "compilers")  # The case's own must stay cold.
            _make(benchmark, home)
            sys.stdout.flush()
            os._exit(0)
        finally:
            os._exit(1)


def _make(benchmark: Any, home: Path) -> None:
    """A failure is kept too, so that the other benchmarks of this cache do not each wait for it."""
    try:
        outcome = pickle.dumps((None, benchmark.do_setup_cache(), list(imports.origins())))
    except Refuse as skip:
        outcome = pickle.dumps((Refuse(str(skip)), None, []))
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"setup_cache failed at {Path(where.filename).name}:{where.lineno}: {type(error).__name__}: {error}"
        outcome = pickle.dumps((RuntimeError(reason), None, []))
    (home / "partial").write_bytes(outcome)
    (home / "partial").rename(home / "outcome")
